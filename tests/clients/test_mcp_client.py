"""Drives every tool with the official MCP client."""

import asyncio
import hashlib
import json
import os

import jsonschema
from mcp.client.stdio import stdio_client

from mcp import ClientSession, StdioServerParameters

PATCH = "*** Begin Patch\n*** Add File: p/one\n+1\n*** Add File: p/two\n+2\n*** End Patch"
HASH = hashlib.sha256(b"one\r\ntwo\r\n").hexdigest()

# Tool, arguments, whether it is an error, and part of its answer. They run in order.
CALLS = [
    ("list_allowed_directories", {}, False, "Allowed directories:\n/"),
    ("create_directory", {"path": "d/e"}, False, "Successfully created directory d/e"),
    ("write_file", {"path": "d/a.txt", "content": "one\r\ntwo\r\n"}, False, "VERIFIED created"),
    ("read_text_file", {"path": "d/a.txt"}, False, HASH),
    ("read_file", {"path": "d/a.txt", "tail": 2}, False, '"two\r\n"'),
    ("read_file_page", {"path": "d/a.txt", "limit": 1}, False, "byte_offset=5"),
    ("edit_file", {"path": "d/a.txt", "edits": [{"oldText": "one\ntwo", "newText": "1\n2"}]}, False, "+2\r\n```"),
    ("edit_file", {"path": "d/a.txt", "edits": [{"oldText": "\n", "newText": ""}]}, True, "more than once"),
    ("write_file", {"path": "d/a.txt", "content": "", "expected_sha256": HASH}, True, "changed since it was read"),
    ("append_file", {"path": "d/a.txt", "content": "3"}, False, "VERIFIED appended"),
    ("read_multiple_files", {"paths": ["d/a.txt", ".env"]}, False, "1\r\n2\r\n3\n\n---\n.env: Error - Access denied"),
    ("read_media_file", {"path": "dot.png"}, False, '"image/png"'),
    ("read_media_file", {"path": "d/a.txt"}, False, '"application/octet-stream"'),
    ("apply_patch", {"patch": PATCH}, False, '"receipts"'),
    ("set_env", {"path": ".env.local", "key": "PORT", "value": "80"}, False, "[set PORT]"),
    ("env_keys", {"path": ".env.local"}, False, "PORT"),
    ("move_file", {"source": "p/one", "destination": "p/two"}, True, "already exists"),
    ("move_file", {"source": "p/one", "destination": "p/uno"}, False, "Successfully moved p/one to p/uno"),
    ("copy_file", {"source": "p/uno", "destination": "uno"}, False, "VERIFIED copied"),
    ("diff", {}, False, "+1"),
    ("status", {}, False, "uno"),
    ("delete_file", {"path": "p", "recursive": True}, False, "VERIFIED deleted"),
    ("undo", {}, False, "VERIFIED restored"),
    ("list_directory", {"path": "d"}, False, "[FILE] a.txt\n[DIR] e"),
    ("list_directory_with_sizes", {"path": "p", "sortBy": "size"}, False, "2 B\n\nTotal: 2 files, 0 directories"),
    ("directory_tree", {"path": "d", "excludePatterns": ["a.txt"]}, False, '"children": []'),
    ("search_files", {"path": ".", "pattern": "**/*.txt"}, False, "d/a.txt"),
    ("search_files_content", {"path": ".", "query": "^2", "is_regex": True}, False, "2 protected files skipped"),
    ("get_file_info", {"path": "d/a.txt"}, False, "size: 7\n"),
    ("check_access", {"path": ".env"}, False, '"verdict": "protected"'),
    ("write_file", {"path": ".env", "content": ""}, True, '"rule": "dotenv"'),
    # Later changes superseded every failure but the one at .env.
    ("turn_footer", {"end_turn": True}, False, "1 file change did not land"),
]


async def drive(project, home):
    server = StdioServerParameters(command=os.environ["SAFEROOT"], args=["mcp", str(project)], env={"HOME": str(home)})
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        await session.initialize()
        tools = (await session.list_tools()).model_dump(by_alias=True)["tools"]
        results = [await session.call_tool(name, arguments) for name, arguments, _, _ in CALLS]
    return {tool["name"]: tool for tool in tools}, [result.model_dump(by_alias=True, mode="json") for result in results]


def test_every_tool_answers_within_its_schema(tmp_path):
    project = tmp_path / "project"
    project.mkdir()
    (project / ".env").write_text("2=secret\n")
    (project / "dot.png").write_bytes(b"\x89PNG\0")

    tools, results = asyncio.run(drive(project, tmp_path))

    assert set(tools) == {call[0] for call in CALLS}
    for (name, arguments, is_error, expected), result in zip(CALLS, results, strict=True):
        jsonschema.validate(arguments, tools[name]["inputSchema"])
        jsonschema.validate(result["structuredContent"], tools[name]["outputSchema"])
        text = result["content"][0].get("text", "")
        assert bool(result["isError"]) == is_error, result
        assert expected in f'"{text}" {json.dumps(result["structuredContent"])}', result
