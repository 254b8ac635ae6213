"""saferoot beside Hermes' own checks. Runs on Hermes' interpreter."""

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
    safety, approval = map(import_module, ["agent.file_safety", "tools.approval"])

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
        medians_ms(3, [lambda: through_stdin(commands, "approvals", "test"), hermes_judges]),
    )


if __name__ == "__main__":
    lines = Path(sys.argv[1]).read_text().splitlines()
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        main(Path(folder), lines * max(1, 5000 // len(lines)))
