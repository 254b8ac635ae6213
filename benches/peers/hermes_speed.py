"""saferoot beside Hermes' own checks and its own write_file. Runs on Hermes' interpreter."""

import json
import os
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from servers import medians_ms, print_heading, print_row

SAFEROOT = os.environ["SAFEROOT"]


def through_stdin(lines: list[str], *arguments: str) -> None:
    command = [SAFEROOT, *arguments, "--json", "--stdin"]
    answers = subprocess.run(command, input="\n".join(lines).encode(), capture_output=True, check=False).stdout
    assert answers.count(b"\n") == len(lines)


def main(base: Path, commands: list[str]) -> None:
    project = base / "project"
    project.mkdir()
    os.chdir(project)
    os.environ.update(HOME=str(base), HERMES_HOME=str(base / ".hermes"), HERMES_WRITE_SAFE_ROOT=str(project))
    subprocess.run([SAFEROOT, "install", "hermes"], check=True, capture_output=True)
    sys.path.insert(0, str(base / ".hermes/plugins"))
    safety, approval, file_tools, plugin = map(
        import_module, ["agent.file_safety", "tools.approval", "tools.file_tools", "saferoot"]
    )

    def report(label: str, count: int, times: list[float]) -> None:
        print_row(label, *(round(time * 1000 / count, 1) for time in times), f"{times[1] / times[0]:.1f}×")

    print_heading("µs each", "saferoot", "Hermes", "Hermes takes")
    paths = [str(project / f"src/part{number % 20}/file{number}.rs") for number in range(5000)]
    works = [lambda: through_stdin(paths, "check"), lambda: [safety.is_write_denied(path) for path in paths]]
    report("Path verdict, through `check --stdin`", len(paths), medians_ms(3, works))

    def hermes_judges() -> object:
        return [
            approval.detect_hardline_command(line)[0] or approval.detect_dangerous_command(line) for line in commands
        ]

    report(
        "Command verdict",
        len(commands),
        medians_ms(1, [lambda: through_stdin(commands, "approvals", "test"), hermes_judges]),
    )

    bridge, content = plugin.Bridge(), "x" * 4096

    def with_plugin() -> None:
        result = bridge.around_tool(None, tool_name="write_file", args={"path": "a.txt", "content": content})
        assert "VERIFIED" in json.loads(result)["footer"]

    report("`write_file`, 4 KB", 1, medians_ms(40, [with_plugin, lambda: file_tools.write_file_tool("b.txt", content)]))


if __name__ == "__main__":
    lines = Path(sys.argv[1]).read_text().splitlines()
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        main(Path(folder), lines * max(1, 5000 // len(lines)))
