"""The files of `bindings/release.py`, in the folder that DIST names, installed as a user would."""

import json
import os
import re
import select
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]


@pytest.fixture
def dist():
    return Path(os.environ["DIST"]).resolve()


def run(world, *words):
    done = subprocess.run(words, cwd=world.project, env=world.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def copy_built_dependencies(target):
    """Spares a cold build. In the checkout's own folder, the clone's build would pass for the checkout's."""
    ours = shutil.ignore_patterns("*saferoot*", "*_native*", "suite-*", "incremental", "examples", ".cargo-*")
    shutil.copytree(CHECKOUT / "target/debug", target / "debug", ignore=ours)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_fresh_virtualenv_runs_the_manuals_example(world, dist, source):
    scripts = world.base / "venv/bin"
    run(world, sys.executable, "-m", "venv", "--without-pip", scripts.parent)
    wanted = next(dist.glob("*.whl")) if source == "wheel" else f"git+{CHECKOUT.as_uri()}"
    build = {"CARGO_TARGET_DIR": str(world.base / "target"), "MATURIN_PEP517_ARGS": "--profile dev"}
    if source == "git":
        copy_built_dependencies(world.base / "target")
    pip = [sys.executable, "-m", "pip", "--python", scripts / "python", "install", "--quiet", wanted]
    subprocess.run(pip, env=os.environ | build, check=True)

    world.put("Makefile", "test:\n\t@echo passed | tee report.txt\n")
    example = re.search(r"```python\n(.*?)```", (CHECKOUT / "docs/python.md").read_text(), re.DOTALL)[1]
    assert "[saferoot] VERIFIED created" in run(world, scripts / "python", "-c", example)
    assert world.get("a.txt") == "two\n" and not (world.project / "report.txt").exists()

    assert not (scripts / "saferoot").read_bytes().startswith(b"#!")
    run(world, scripts / "python", "-m", "saferoot", "install", "claude-code")
    hooks = json.loads((world.home / ".claude/settings.json").read_text())["hooks"]
    assert hooks["PreToolUse"][0]["hooks"][0]["command"].startswith(f"{scripts}/saferoot ")


def test_the_example_agent(world):
    printed = run(world, sys.executable, CHECKOUT / "examples/python_agent.py")
    assert all(word in printed for word in ("VERIFIED", "NOT READ", "[masked:API_TOKEN]"))


def test_the_example_loop_and_service(world):
    loop = run(world, sys.executable, CHECKOUT / "examples/tool_loop.py")
    assert "VERIFIED" in loop and "report.md" in loop.partition("1 file change did not land")[2]
    first, _, second = run(world, sys.executable, CHECKOUT / "examples/service.py").partition("--- second")
    assert "did not land" in first and "Access denied" in second and second.strip().endswith("Every change landed.")


def npx(dist):
    packages = [f"--package={tarball}" for tarball in dist.glob("*.tgz")]
    return ["npx", "--yes", "--offline", *packages, "saferoot"]


def initialized_server(world, launcher):
    server = subprocess.Popen(
        [*launcher, "mcp", world.project], cwd=world.base, env=world.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    assert ask(server, "initialize", hello)["serverInfo"]["name"] == "saferoot"
    return server


def ask(server, method, params):
    server.stdin.write(
        json.dumps({"jsonrpc": "2.0", "id": method, "method": method, "params": params}).encode() + b"\n"
    )
    server.stdin.flush()
    return json.loads(server.stdout.readline())["result"]


def test_npx_serves_mcp(world, dist):
    with initialized_server(world, npx(dist)) as server:
        write = {"name": "write_file", "arguments": {"path": f"{world.project}/a.txt", "content": "one"}}
        assert "VERIFIED" in json.dumps(ask(server, "tools/call", write))
    assert server.returncode == 0 and world.get("a.txt") == "one"


def test_an_install_through_npx_outlives_its_cache(world, dist):
    run(world, *npx(dist), "install", "claude-code")
    (world.home / ".npm").rename(world.home / "gone")
    assert "refused a test call" in run(world, world.home / ".local/share/saferoot/saferoot", "doctor")


def test_the_launcher_passes_on_statuses_and_signals(world, dist):
    run(world, "npm", "install", "--offline", "--no-audit", "--prefix", world.project, *dist.glob("*.tgz"))
    launcher = world.project / "node_modules/.bin/saferoot"
    assert subprocess.run([launcher, "check", launcher], cwd=world.project, env=world.env).returncode == 3
    with initialized_server(world, [launcher]) as server:
        server.terminate()
        server.wait()
        # The output ends only if the native program has ended too.
        assert select.select([server.stdout], [], [], 30)[0] and server.stdout.read() == b""
    assert server.returncode == -signal.SIGTERM


def test_the_archive_and_the_hashes(world, dist):
    subprocess.run(["sha256sum", "--check", "--quiet", "SHA256SUMS"], cwd=dist, check=True)
    run(world, "tar", "xf", next(dist.glob("*.tar.gz")), "--strip-components=1")
    assert run(world, "./saferoot", "--version").startswith("saferoot ")
