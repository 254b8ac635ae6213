"""Runs one turn of real Hermes against a scripted model on loopback."""

import json
import os
import subprocess
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

HERMES_VERSION = "0.19.0"


class ScriptedModel(HTTPServer):
    """Makes the scripted tool calls one by one, then says the closing words."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Completion)
        self.calls, self.closing, self.results = [], "", []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def message(self, request):
        self.results = [message["content"] for message in request["messages"] if message["role"] == "tool"]
        if len(self.results) == len(self.calls):
            return {"role": "assistant", "content": self.closing}, "stop"
        name, arguments = self.calls[len(self.results)]
        function = {"name": name, "arguments": json.dumps(arguments)}
        call = {"index": 0, "id": f"call{len(self.results)}", "type": "function", "function": function}
        return {"role": "assistant", "content": None, "tool_calls": [call]}, "tool_calls"


class Completion(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not self.path.endswith("/chat/completions"):
            self.send_error(404)
            return
        message, reason = self.server.message(request)
        streams = request.get("stream")
        choice = {"index": 0, "delta" if streams else "message": message, "finish_reason": reason}
        body = json.dumps({"id": "scripted", "created": 0, "model": "scripted", "choices": [choice]})
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream" if streams else "application/json")
        self.end_headers()
        self.wfile.write((f"data: {body}\n\ndata: [DONE]\n\n" if streams else body).encode())

    def log_message(self, *_):
        pass


@dataclass
class Turn:
    results: list
    reply: str


class Machine:
    """A home and a project, with Hermes set up to reach nothing but the scripted model."""

    def __init__(self, base: Path):
        self.base, self.project, self.hermes_home = base, base / "project", base / "home/.hermes"
        self.project.mkdir()
        self.hermes_home.mkdir(parents=True)
        self.model = ScriptedModel()
        self.environment = {
            "PATH": os.defpath,
            "LANG": "C.UTF-8",
            "HOME": str(base / "home"),
            "HERMES_VERIFY_ON_STOP": "0",
        }
        (self.hermes_home / "config.yaml").write_text(f"""\
model:
  provider: custom
  default: scripted
  base_url: http://127.0.0.1:{self.model.server_port}/v1
  api_key: none
  context_length: 128000
platform_toolsets: {{cli: [file, terminal, todo]}}
approvals: {{mode: manual, timeout: 1}}
# Each of these would use the network.
model_catalog: {{enabled: false}}
security: {{tirith_enabled: false, allow_lazy_installs: false}}
lsp: {{enabled: false}}
curator: {{enabled: false}}
auxiliary: {{title_generation: {{enabled: false}}}}
""")
        # So would these, unless their caches are fresh.
        checked = {"ts": time.time(), "behind": 0, "rev": None, "ver": HERMES_VERSION}
        (self.hermes_home / ".update_check").write_text(json.dumps(checked))
        (self.hermes_home / "models_dev_cache.json").write_text('{"scripted": {"models": {}}}')

    def run(self, *command):
        return subprocess.run(
            command,
            cwd=self.project,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=180,
            check=True,
            start_new_session=True,
        ).stdout

    def turn(self, calls, closing="All files were saved."):
        self.model.calls, self.model.closing = calls, closing
        reply = self.run(os.environ["HERMES"], "chat", "-Q", "-q", "Do the work.")
        return Turn(self.model.results, reply)
