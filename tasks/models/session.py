"""All the models of one run, under one budget and one stop switch."""

import threading
from typing import Self

from evalmill.schemas.models import ModelSpec
from evalmill.tasks.models.batches.intents import reserved_by
from evalmill.tasks.models.client import Client
from evalmill.tasks.models.dispatcher import dispatcher
from evalmill.tasks.models.ledger import Ledger
from evalmill.tasks.models.targets import open_target
from evalmill.tasks.store.answers import spent_by
from evalmill.tasks.store.workspace import Workspace

_GRACE_S = 5


class Session:
    def __init__(self, workspace: Workspace, owner: str, budget_usd: float | None = None) -> None:
        """`owner` is who pays, such as a run's id. Earlier attempts count against the budget."""
        self.workspace = workspace
        self.owner = owner
        spent = 0.0 if budget_usd is None else spent_by(workspace, owner) or 0.0
        reserved = 0.0 if budget_usd is None else reserved_by(workspace, owner)
        self.ledger = Ledger(budget_usd, spent + reserved)
        self._clients: dict[str, Client] = {}
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for client in self._clients.values():
            client.close()
        self._clients.clear()

    def client(self, spec: ModelSpec) -> Client:
        described = spec.model_dump_json()
        with self._lock:
            if described not in self._clients:
                target = open_target(spec, self.workspace.media)
                self._clients[described] = Client(target, self.workspace, self.owner, self.ledger)
            return self._clients[described]

    def halt(self, reason: str) -> None:
        """Send nothing more. Answers on their way are paid for, so they get a moment to arrive."""
        self.ledger.halted = self.ledger.halted or reason
        dispatcher().drop_stopped(in_flight_too=False)
        timer = threading.Timer(_GRACE_S, dispatcher().drop_stopped, kwargs={"in_flight_too": True})
        timer.daemon = True
        timer.start()
