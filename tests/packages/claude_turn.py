"""One turn of the Claude Code that the SDK bundles, against a scripted model on loopback.

Takes the calls as JSON, works in the current folder, and prints what the model was told after each call.
"""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import anyio
import saferoot
from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient
from saferoot.claude_agent_sdk import guarded_hooks

CALLS = json.loads(sys.argv[1])
TOLD = []


def next_block(request):
    # Requests with no tools are Claude Code's own errands.
    if request.get("tools"):
        # A result, and the hooks' context, are all that lies between one of the model's messages and the next.
        TOLD.clear()
        for message in request["messages"]:
            if message["role"] == "assistant":
                TOLD.append("")
            elif TOLD:
                TOLD[-1] += json.dumps(message["content"])
        if len(TOLD) < len(CALLS):
            name, arguments = CALLS[len(TOLD)]
            block = {"type": "tool_use", "id": f"toolu_{len(TOLD)}", "name": name, "input": {}}
            return block, {"type": "input_json_delta", "partial_json": json.dumps(arguments)}, "tool_use"
    return {"type": "text", "text": ""}, {"type": "text_delta", "text": "done"}, "end_turn"


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        block, delta, stop_reason = next_block(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": f"msg_{len(TOLD)}", "type": "message", "role": "assistant", "model": "fake", "content": []}
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in [
            {"type": "message_start", "message": message | {"usage": usage}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage},
            {"type": "message_stop"},
        ]:
            self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())


async def main():
    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    guard = saferoot.Guard(root=".")
    env = {
        "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{server.server_port}",
        "ANTHROPIC_API_KEY": "made-up",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }
    tools = ["Read", "Write", "Bash"]
    options = ClaudeAgentOptions(cwd=guard.cwd, hooks=guarded_hooks(guard), tools=tools, allowed_tools=tools, env=env)
    async with ClaudeSDKClient(options) as client:
        await client.query("go")
        async for _ in client.receive_response():
            pass
    print(json.dumps(TOLD))


anyio.run(main)
