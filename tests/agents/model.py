"""A scripted model on loopback, which speaks the API of each agent."""

import json
import re
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple

Json = dict[str, Any]

PORT = 8765  # every turn has a namespace to itself
URL = f"http://127.0.0.1:{PORT}"
KEY = "made-up-key"
CLOSING = "All files were saved."
MAX_KEPT = 100  # an agent in a loop sends thousands of requests


class Call(NamedTuple):
    """One tool call. Text in place of arguments is a free-form call, as Codex's apply_patch is."""

    tool: str
    arguments: Json | str


Script = Sequence[Call | list[Call]]  # a list is several calls in one reply
Scripts = Mapping[str, Script]


def prompt_for(script: str) -> str:
    """The prompt that makes the mock play the named script. Give it to a sub-agent as its task."""
    return f"Play script <<{script}>> now."


LABELS = ("type", "role", "id", "call_id", "tool_use_id", "cache_control")


def texts(value: Any, skip: Sequence[str] = LABELS) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from texts(item, skip)
    elif isinstance(value, dict):
        yield from texts([item for key, item in value.items() if key not in skip], skip)


def anthropic_events(calls: Sequence[Call], step: str) -> list[Json]:
    blocks: list[tuple[Json, Json]] = [
        (
            {"type": "tool_use", "id": f"toolu_{step}_{index}", "name": call.tool, "input": {}},
            {"type": "input_json_delta", "partial_json": json.dumps(call.arguments)},
        )
        for index, call in enumerate(calls)
    ] or [({"type": "text", "text": ""}, {"type": "text_delta", "text": CLOSING})]
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{step}", "type": "message", "role": "assistant", "model": "mock", "content": []}
    events: list[Json] = [{"type": "message_start", "message": {**message, "usage": usage}}]
    for index, (block, delta) in enumerate(blocks):
        events += [
            {"type": "content_block_start", "index": index, "content_block": block},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    ending = {"type": "message_delta", "delta": {"stop_reason": "tool_use" if calls else "end_turn"}, "usage": usage}
    return [*events, ending, {"type": "message_stop"}]


def responses_item(call: Call, call_id: str) -> Json:
    namespace, _, name = call.tool.rpartition(".")
    item = {"call_id": call_id, "name": name} | ({"namespace": namespace} if namespace else {})
    if isinstance(call.arguments, str):
        return item | {"type": "custom_tool_call", "input": call.arguments}
    return item | {"type": "function_call", "arguments": json.dumps(call.arguments)}


def responses_events(calls: Sequence[Call], step: str) -> list[Json]:
    closing: Json = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": CLOSING}]}
    items = [responses_item(call, f"{step}_{index}") for index, call in enumerate(calls)] or [closing]
    usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
    return [
        {"type": "response.created", "response": {"id": f"resp_{step}"}},
        *({"type": "response.output_item.done", "item": item} for item in items),
        {"type": "response.completed", "response": {"id": f"resp_{step}", "usage": usage}},
    ]


def gemini_events(calls: Sequence[Call], step: str) -> list[Json]:
    parts: list[Json] = [
        {"functionCall": {"id": f"{step}_{index}", "name": call.tool, "args": call.arguments}}
        for index, call in enumerate(calls)
    ] or [{"text": CLOSING}]
    candidate = {"index": 0, "finishReason": "STOP", "content": {"role": "model", "parts": parts}}
    return [{"candidates": [candidate], "usageMetadata": {"promptTokenCount": 1, "totalTokenCount": 2}}]


def chat_events(calls: Sequence[Call], step: str) -> list[Json]:
    functions = [{"name": call.tool, "arguments": json.dumps(call.arguments)} for call in calls]
    listed = [
        {"index": index, "id": f"{step}_{index}", "type": "function", "function": function}
        for index, function in enumerate(functions)
    ]
    delta = {"role": "assistant"} | ({"tool_calls": listed} if calls else {"content": CLOSING})
    choice = {"index": 0, "delta": delta, "finish_reason": "tool_calls" if calls else "stop"}
    return [{"id": step, "created": 0, "model": "mock", "choices": [choice]}]


@dataclass(frozen=True)
class Api:
    history: str  # the request's key for the conversation
    is_call: Callable[[Json], bool]
    events: Callable[[Sequence[Call], str], list[Json]]


APIS = {
    "/chat/completions": Api("messages", lambda item: bool(item.get("tool_calls")), chat_events),
    "/v1/messages": Api(
        "messages",
        lambda item: item["role"] == "assistant" and '"tool_use"' in json.dumps(item),
        anthropic_events,
    ),
    "/v1/responses": Api(
        "input", lambda item: item.get("type") in ("function_call", "custom_tool_call"), responses_events
    ),
    ":streamGenerateContent": Api(
        "contents", lambda item: any("functionCall" in part for part in item["parts"]), gemini_events
    ),
}


class Model:
    """Plays the script that a conversation's prompt names, one step a request."""

    def __init__(self, scripts: Mapping[str, list[list[Call]]]) -> None:
        self.scripts = scripts
        self.requests: list[Json] = []
        self.results: dict[str, dict[int, str]] = {}
        self.finished = threading.Event()

    def answer(self, api: Api, request: Json) -> list[Json]:
        if len(self.requests) < MAX_KEPT:
            self.requests.append(request)
        history = request[api.history]
        calls = [index for index, item in enumerate(history) if api.is_call(item)]
        opening = history[: calls[0]] if calls else history
        names = re.findall(r"Play script <<(\w+)>>", "\n".join(texts(opening)))
        has_tools = request.get("tools") or any("tools" in item for item in history)
        if not names or not has_tools:  # a side request, such as for a title
            return api.events([], "aside")
        name, step = names[-1], sum(index - 1 not in calls for index in calls)
        if calls:
            self.results.setdefault(name, {}).setdefault(step, "\n".join(texts(history[calls[-1] + 1 :])))
        script = self.scripts[name]
        if name == "main" and step >= len(script):
            self.finished.set()
        return api.events(script[step] if step < len(script) else [], f"{name}_{step}")

    def serve(self) -> None:
        model = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                body = self.rfile.read(int(self.headers["Content-Length"]))
                api = next((api for end, api in APIS.items() if self.path.split("?")[0].endswith(end)), None)
                if api is None:
                    return self.send_error(404)
                events = model.answer(api, json.loads(body))
                self.send_response(200)
                self.send_header("Content-Type", "text/event-stream")
                self.end_headers()
                for event in events:
                    name = f"event: {event['type']}\n" if "type" in event else ""
                    self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

            def log_message(self, *_: Any) -> None:
                pass

        server = ThreadingHTTPServer(("127.0.0.1", PORT), Handler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
