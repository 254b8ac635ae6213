"""Has the binary of 4ae1ef4 write a journal of format 2 and a trust record. See README.md."""

import shutil
import sqlite3

from record import HERE, HOME, JOURNAL, LARGE, PROJECT, hook, prepare, put, run, save, tree

POLICY = '[commands]\nallow = ["git stash clear"]\n'
SCRIPT = "rm -r d; echo small > large; chmod 755 a; echo K=3 > .env.local; ln -s a link; mkdir new; echo b > new/b"


def record_journal():
    files = {"a": "one\n", "gone": "x\n", "large": LARGE, "d/e/f": "f\n", ".env.local": "K=1\n", "late": "kept\n"}
    for name, text in files.items():
        put(PROJECT / name, text)
    changes = []

    def change(*arguments, stdin=""):
        before = tree()
        run("--session=s", *arguments, stdin=stdin)
        changes.append({"id": run("--json", "log")[-1]["id"], "before": before})

    def command(script):
        put(HOME / "job.sh", script)
        change("run", "--confine=none", "--", "sh", str(HOME / "job.sh"))

    change("write", "a", stdin="two\n")
    command(SCRIPT)
    run("--session=s", "footer", "--end-turn")
    command("rm gone")
    change("undo")
    change("mv", "new", "moved")
    # A checkpoint that is still open: only the tree's listings know what `late` held.
    hook("PreToolUse", "Bash", {"command": "rm late"})

    packs = {path.name: path.read_text() for path in sorted((JOURNAL / "versions/packs").glob("pack-*"))}
    save("format-2/journal.json", {"tree": tree(), "packs": packs, "changes": changes, "log": run("--json", "log")})
    database = sqlite3.connect(JOURNAL / "journal.db")
    database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    database.close()
    shutil.copyfile(JOURNAL / "journal.db", HERE / "format-2/journal.db")


def record_trust():
    put(PROJECT / "protected-paths.toml", POLICY)
    run("trust")
    shutil.copyfile(PROJECT / "protected-paths.toml", HERE / "format-2/trusted-policy.toml")
    shutil.copyfile(HOME / ".config/saferoot/trusted.json", HERE / "format-2/trusted.json")


prepare()
record_journal()
record_trust()
