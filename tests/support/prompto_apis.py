"""One loopback server in the place of every api that prompto has."""

from types import SimpleNamespace

from stand_in import completion


def reply(seen):
    """Each answer says how many messages it follows."""
    body, path = seen.body, seen.path.partition("?")[0]
    said = f"reply to {len(body.get('messages') or body.get('contents') or [None])}"
    if path.endswith(":generateContent"):
        return {"candidates": [{"content": {"parts": [{"text": said}]}, "finishReason": "STOP"}]}
    if path.endswith("/v1/messages"):
        return {"content": [{"type": "text", "text": said}], "stop_reason": "end_turn"}
    if path.endswith("/api/chat"):
        return {"message": {"content": said}, "done_reason": "stop"}
    if path.endswith("/generate"):
        return {"response": [{"generated_text": said}], "model": body["model"]}
    if path.endswith("/chat/completions"):
        return completion(said)
    choice = {"index": 0, "text": said, "finish_reason": "stop"}
    return {**completion(""), "object": "text_completion", "choices": [choice]}


def stand_in_for_all(server, monkeypatch):
    server.reply = reply
    addresses = (
        *("AZURE_OPENAI_API_ENDPOINT", "OLLAMA_API_ENDPOINT", "QUART_API_ENDPOINT"),
        *("HUGGINGFACE_TGI_API_ENDPOINT", "ANTHROPIC_BASE_URL"),
        *("GOOGLE_GEMINI_BASE_URL", "GOOGLE_VERTEX_BASE_URL"),
    )
    for name in addresses:
        monkeypatch.setenv(name, server.origin)
    for name in ("OPENAI", "AZURE_OPENAI", "ANTHROPIC", "GEMINI"):
        monkeypatch.setenv(f"{name}_API_KEY", f"key-of-{name.lower()}")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("VERTEXAI_PROJECT_ID", "project")
    monkeypatch.setenv("VERTEXAI_LOCATION_ID", "europe-west2")
    signed_in = SimpleNamespace(
        valid=True, token="vertex-token", quota_project_id=None, refresh=lambda request: None
    )
    monkeypatch.setattr("google.auth.default", lambda scopes: (signed_in, None))
    return server
