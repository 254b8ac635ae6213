"""Hermes' file tools run as they always do. Only the steps that touch the disk go to saferoot."""

import json
import os
from collections.abc import Callable
from functools import cache
from typing import Any

from . import host
from .bridge import Call, Json, NextCall, running

TOOLS = frozenset({"read_file", "write_file", "patch", "search_files"})

Original = Callable[..., Any]


def run(call: Call, next_call: NextCall) -> str:
    attach()
    if call.backend == "local" and isinstance(call.args.get("path"), str):
        call.args = {**call.args, "path": host.expand_home(call.args["path"])}
    call.admission = call.ask("plugin_file_admit")
    if "result" in call.admission:
        return json.dumps(call.admission["result"], ensure_ascii=False)
    call.args = call.admission["args"]
    result = call.run(next_call)
    if call.admission.get("filter"):
        return json.dumps(call.ask("plugin_search_result", result=result)["result"], ensure_ascii=False)
    return call.finish("plugin_file_done", result, reached=[path for step in call.steps for path in step["paths"]])


def result_of(kind: str, **fields: object) -> Any:
    return host.find(host.FILE_OPERATIONS, kind)(**fields)


def local_call(*tools: str) -> Call | None:
    call = running.get()
    return call if call and call.tool in tools and call.backend == "local" else None


def step(call: Call, operations: Any, action: str, *paths: str, **extra: object) -> str | None:
    """Returns why it failed, if it did. Hermes takes a relative path from its shell's folder."""
    absolute = [os.path.join(operations.env.cwd, host.expand_home(path)) for path in paths]
    reply = call.ask("plugin_file_step", action=action, paths=absolute, **extra)
    call.steps.append(reply)
    return reply.get("error")


def write(original: Original, operations: Any, path: str, content: str, *more: Any, **named: Any) -> Any:
    call = local_call("write_file", "patch")
    if call is None:
        return original(operations, path, content, *more, **named)
    error = step(call, operations, "write", path, content=content, only_new=bool(call.args.get("create_only")))
    return result_of("ExecuteResult", stdout=error or "", exit_code=1 if error else 0)


def delete(original: Original, operations: Any, path: str) -> Any:
    call = local_call("patch")
    if call is None:
        return original(operations, path)
    refusal = host.write_refusal(host.expand_home(path), "Delete")
    return result_of("WriteResult", error=refusal or step(call, operations, "delete", path))


def move(original: Original, operations: Any, src: str, dst: str) -> Any:
    call = local_call("patch")
    if call is None:
        return original(operations, src, dst)
    refusal = host.write_refusal(host.expand_home(src), "Move") or host.write_refusal(host.expand_home(dst), "Move")
    return result_of("WriteResult", error=refusal or step(call, operations, "move", src, dst))


def read_whole(original: Original, operations: Any, path: str) -> Any:
    """Hermes may find other paths in a patch than saferoot did."""
    call = local_call("patch")
    error = call and step(call, operations, "read", path)
    return result_of("ReadResult", error=error) if error else original(operations, path)


def read(original: Original, *args: Any, **named: Any) -> Any:
    call = local_call("read_file")
    if call and "page" in call.admission:
        return result_of("ReadResult", **call.admission["page"])
    return original(*args, **named)


def search(original: Original, *args: Any, **named: Any) -> Any:
    call = local_call("search_files")
    if call is None or "found" not in call.admission:
        return original(*args, **named)
    found: Json = call.admission["found"]
    return result_of(
        "SearchResult",
        matches=[
            result_of("SearchMatch", path=hit["path"], line_number=hit["line"], content=hit["content"])
            for hit in found.get("matches", [])
        ],
        warning="; ".join(found[key] for key in ("_omitted", "_warning") if key in found) or None,
        **{key: found[key] for key in ("files", "counts", "total_count", "truncated", "error") if key in found},
    )


@cache
def attach() -> None:
    operations = host.find(host.FILE_OPERATIONS, "ShellFileOperations")
    host.surround(operations, "_atomic_write", write)
    host.surround(operations, "delete_file", delete)
    host.surround(operations, "move_file", move)
    host.surround(operations, "read_file_raw", read_whole)
    host.surround(operations, "read_file", read)
    host.surround(operations, "search", search)
