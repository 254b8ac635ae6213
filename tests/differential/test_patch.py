"""Diffs from git and GNU diff, applied by saferoot, `git apply` and GNU patch."""

import json
import os
import shutil
import subprocess
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

Tree = dict[str, bytes]

NAMES = ["main.c", "src/main.c", "src/lib/util.py", "a/b.txt", "two words.md", "caf\u00e9.txt"]
# Few, so that a hunk's old text often occurs twice. Some look like a diff's own lines.
COMMON_LINES = ["", "", "}", "    return 0;", "\treturn 0;", "x = 1", "x = 1 ", "-- a", "++ b", "@@ -1 +1 @@", "\\ no"]
SAFEROOT = [os.environ["SAFEROOT"], "--json", "patch"]
GIT_DIFF = """
export GIT_DIR="$PWD/repository"
[ -d repository ] || git init -q --bare
tree() { rm -f repository/index; git --work-tree="$1" add -A; git write-tree; }
git diff --no-renames "$1" "$(tree a)" "$(tree b)"
"""
GIT_APPLY = ["git", "apply", "--unidiff-zero", "--whitespace=nowarn"]
GNU_PATCH = ["patch", "-p1", "--force", "--fuzz=0", "--binary", "--no-backup-if-mismatch", "--reject-file=-"]


@dataclass
class Case:
    """A change from `old` to `new`, and the same change after someone else has added lines."""

    old: Tree = field(default_factory=dict)
    new: Tree = field(default_factory=dict)
    drifted_old: Tree = field(default_factory=dict)
    drifted_new: Tree = field(default_factory=dict)

    def add_file(self, random: Random, name: str) -> None:
        ending = random.choice(["\n", "\n", "\n", "\r\n"])
        repetition = random.choice([0.2, 0.6, 1.0])
        # Each line is kept (=), removed (-), added (+) or someone else's (~).
        lines = []
        for fate in ["=", *random.choices("=-+~", [30, 2, 2, 1], k=random.randrange(50)), random.choice("-+")]:
            is_common = random.random() < repetition
            lines.append((fate, random.choice(COMMON_LINES) if is_common else f"line {random.randrange(1000)}"))
        random.shuffle(lines)
        old_is_cut, new_is_cut = random.random() < 0.15, random.random() < 0.15

        def text(fates: str, is_cut: bool) -> bytes:
            whole = "".join(line + ending for fate, line in lines if fate in fates)
            return ((is_cut and whole.removesuffix(ending)) or whole).encode()

        kind = random.choices(["changed", "created", "deleted"], [8, 1, 1])[0]
        if kind != "created":
            self.old[name] = text("=-", old_is_cut)
            self.drifted_old[name] = text("=-~" if kind == "changed" else "=-", old_is_cut)
        if kind != "deleted":
            self.new[name] = text("=+", new_is_cut)
            self.drifted_new[name] = text("=+~" if kind == "changed" else "=+", new_is_cut)


def plant(folder: Path, tree: Tree) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for name, content in tree.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def generate(seed: int, folder: Path, environment: dict[str, str], *, will_drift: bool) -> tuple[Case, bytes]:
    random, case = Random(seed), Case()
    # With one file, a program that gives up on it hides no verdict on another.
    for name in random.sample(NAMES, 1 if will_drift else random.randint(1, 3)):
        case.add_file(random, name)
    plant(folder / "a", case.old)
    plant(folder / "b", case.new)
    # Without context nothing shows where lines have moved to.
    context = f"-U{random.choice([1, 2, 3] if will_drift else [0, 1, 2, 3, 3])}"
    script = random.choice([GIT_DIFF, 'diff -rN "$1" a b || [ $? = 1 ]'])
    done = subprocess.run(["sh", "-ec", script, "sh", context], cwd=folder, env=environment, stdout=subprocess.PIPE)
    done.check_returncode()
    return case, done.stdout


@dataclass
class Outcome:
    applied: bool
    tree: Tree
    output: bytes


def apply(command: list[str], diff: bytes, tree: Tree, folder: Path, environment: dict[str, str]) -> Outcome:
    plant(folder, tree)
    done = subprocess.run(command, input=diff, cwd=folder, env=environment, capture_output=True)
    files = {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    return Outcome(done.returncode == 0, files, done.stdout + done.stderr)


def test_a_diff_gives_the_tree_it_was_made_from(tmp_path: Path, environment: dict[str, str], seeds: range) -> None:
    tally: Counter[str] = Counter()
    wrong = []
    for seed in seeds:
        case, diff = generate(seed, tmp_path, environment, will_drift=False)
        if not diff:
            continue
        tally["diffs"] += 1
        for name, command in [("saferoot", SAFEROOT), ("git apply", GIT_APPLY), ("GNU patch", GNU_PATCH)]:
            outcome = apply(command, diff, case.old, tmp_path / "work", environment)
            is_right = outcome.applied and outcome.tree == case.new
            tally[f"right by {name}"] += is_right
            if name == "saferoot" and not is_right:
                wrong.append((seed, outcome.output))
    print(dict(tally))
    assert not wrong
    # The comparison means little unless the others can read these diffs too.
    assert min(tally.values()) > 0.8 * len(seeds)


def test_in_a_changed_file_a_hunk_lands_where_it_belongs_or_nowhere(
    tmp_path: Path, environment: dict[str, str], seeds: range
) -> None:
    tally: Counter[str] = Counter()
    wrong = []
    for seed in seeds:
        case, diff = generate(seed, tmp_path, environment, will_drift=True)
        if not diff or case.drifted_old == case.old:
            continue
        ours, git, gnu = (
            apply(command, diff, case.drifted_old, tmp_path / "work", environment)
            for command in [SAFEROOT, GIT_APPLY, GNU_PATCH]
        )
        theirs = [outcome.tree for outcome in (git, gnu) if outcome.applied]
        if ours.applied and ours.tree == case.drifted_new:
            verdict = "as intended"
        elif ours.applied and ours.tree in theirs:
            # A diff has many ways to say one change, and they part once lines are added among them.
            verdict = "as git apply or GNU patch"
        elif ours.applied:
            is_loose = not theirs and b"despite different blanks" in ours.output
            verdict = "with a note" if is_loose or b"a hunk was to " in ours.output else "wrong"
        elif ours.tree != case.drifted_old:
            verdict = "wrong"
        elif "ambiguous" in [json.loads(line).get("code") for line in ours.output.splitlines()]:
            verdict = "refused as ambiguous"
        else:
            verdict = "wrong" if theirs == [case.drifted_new] * 2 else "refused otherwise"
        tally[verdict] += 1
        if verdict == "wrong":
            wrong.append((seed, ours.output))
    print(dict(tally))
    assert not wrong
    assert tally["as intended"] > len(seeds) / 10
