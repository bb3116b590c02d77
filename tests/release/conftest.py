import shutil
from pathlib import Path

import pytest

RELEASES = sorted(Path(__file__).with_name("workspaces").iterdir())


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def released_workspace(request, workspace):
    """A copy of what a release wrote, as the default workspace."""
    shutil.copytree(request.param, workspace.root.parent, dirs_exist_ok=True)
    return workspace
