"""The chat formats that files come in, turned into our own messages."""

import base64
import binascii
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

Message = dict[str, Any]
ImageKeeper = Callable[[bytes], str]

_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human", "prompter", "customer", "client"), "user"),
    **dict.fromkeys(
        ("assistant", "gpt", "chatgpt", "bot", "chatbot", "model", "ai", "agent", "bard", "bing"),
        "assistant",
    ),
}
_ROLE_KEYS = ("role", "from", "speaker", "author", "sender", "type")
_CONTENT_KEYS = ("content", "value", "text", "parts", "message", "utterance")
_IMAGE_STARTS = {
    "image/png": rb"\x89PNG",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8",
    "image/webp": rb"(?s)RIFF....WEBP",
}


class BadRowError(Exception):
    """A row cannot become a case."""


def is_conversation(value: Any) -> bool:
    if not (isinstance(value, list) and value and isinstance(first := value[0], dict)):
        return False
    if _role(first) in _ROLES:
        return any(key in first for key in _CONTENT_KEYS)
    return {_ROLES.get(key.lower()) for key in first} >= {"user", "assistant"}


def texts_of(value: Any) -> list[str]:
    """Every text in a value, however it is nested."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return [text for item in value for text in texts_of(item)]
    return [value] if isinstance(value, str) and value else []


def as_exchange(key: str, value: Any) -> Any:
    """Bare texts called a conversation are both sides of it, and not the user's turns."""
    is_bare = isinstance(value, list) and all(isinstance(text, str) for text in value)
    if not (is_bare and "conversation" in key.lower()):
        return value
    return [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(value)]


def ends_with_a_reply(value: Any) -> bool:
    if not is_conversation(value) or not isinstance(last := value[-1], dict):
        return False
    return _ROLES.get(_role(last), "assistant") == "assistant"


def text_of(message: Message) -> str:
    content = message["content"]
    if isinstance(content, list):
        return "\n".join(part["text"] for part in content if part["type"] == "text")
    return content or ""


class ConversationReader:
    def __init__(self, keep_image: ImageKeeper, *, as_written: bool = False) -> None:
        """`as_written` leaves parts apart, and believes what they say of their media."""
        self._keep_image = keep_image
        self._as_written = as_written

    def __call__(self, value: Any, file: str) -> list[Message]:
        if isinstance(value, str):
            value = [value]
        if not isinstance(value, list):
            raise BadRowError("the messages are not a list")
        if all(isinstance(turn, str) for turn in value):
            # The model's own reply to each turn is put where the content is null.
            pairs = [(("user", turn), ("assistant", None)) for turn in value]
            return [{"role": role, "content": text} for pair in pairs for role, text in pair][:-1]
        return [
            {"role": role, "content": self._content(content, role, file)}
            for item in value
            for role, content in _turns(item)
        ]

    def _content(self, content: Any, role: str, file: str) -> Any:
        if isinstance(content, str) or (content is None and role == "assistant"):
            return content
        if not content or not isinstance(content, list | dict):
            raise BadRowError(f"a {role} message has no text")
        given = content if isinstance(content, list) else [content]
        parts = [self._part(part, file) for part in given]
        if not self._as_written and all(part["type"] == "text" for part in parts):
            return text_of({"content": parts})
        return parts

    def _part(self, part: Any, file: str) -> dict[str, str]:
        if isinstance(part, str):
            return {"type": "text", "text": part}
        if isinstance(part, dict) and isinstance(part.get("text"), str):
            return {"type": "text", "text": part["text"]}
        if isinstance(part, dict) and "image" in str(part.get("type")):
            for key in ("image_url", "source", "image", "url", "path", "media"):
                place = part.get(key)
                if isinstance(place, dict):
                    place = f"data:,{place['data']}" if place.get("data") else place.get("url")
                if isinstance(place, str):
                    kept = ("media_type", "detail") if self._as_written else ()
                    stated = {name: str(part[name]) for name in kept if part.get(name)}
                    return self._image(place, Path(file).parent, stated)
        raise BadRowError("a part of a message is neither text nor an image")

    def _image(self, place: str, folder: Path, stated: dict[str, str]) -> dict[str, str]:
        if place.startswith(("http://", "https://", "gs://")):
            return {"type": "image", "url": place, **stated}
        try:
            if place.startswith("data:"):
                data = base64.b64decode(place.partition(",")[2])
            # A file from elsewhere must not be able to send any picture on this disk to a model.
            elif (path := (folder / place).resolve()).is_relative_to(folder.resolve()):
                data = path.read_bytes()
            else:
                raise BadRowError(f"the image {place!r} is outside the folder of this file")
        except (OSError, ValueError, binascii.Error) as error:
            cause = getattr(error, "strerror", None) or error
            raise BadRowError(f"cannot read the image {place[:80]!r}: {cause}") from None
        found = (kind for kind, start in _IMAGE_STARTS.items() if re.match(start, data))
        if not (media_type := stated.get("media_type") or next(found, None)):
            raise BadRowError(f"{place[:80]!r} is no PNG, JPEG, GIF or WebP image")
        digest = self._keep_image(data)
        return {"type": "image", "media_type": media_type, "digest": digest, **stated}


def _role(message: dict[str, Any]) -> str:
    role = next((message[key] for key in _ROLE_KEYS if message.get(key)), "")
    return str(role).strip().lower()


def _turns(item: Any) -> list[tuple[str, Any]]:
    if isinstance(item, list) and len(item) == 2:
        return [("user", item[0]), ("assistant", item[1])]
    if not isinstance(item, dict):
        raise BadRowError("a message is not an object with a role and content")
    role = _role(item)
    if item.get("tool_calls") or item.get("function_call"):
        raise BadRowError("a message calls a tool, and only text and images can be sent")
    if role in _ROLES:
        return [(_ROLES[role], next((item[key] for key in _CONTENT_KEYS if key in item), None))]
    by_role = {_ROLES[key.lower()]: text for key, text in item.items() if key.lower() in _ROLES}
    if role or not by_role:
        raise BadRowError(f"a message has the role {role!r}, not system, user or assistant")
    return [(role, by_role[role]) for role in ("system", "user", "assistant") if role in by_role]
