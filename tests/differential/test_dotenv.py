"""`env set` and `env unset`, as python-dotenv, Node's dotenv and bash see the file before and after."""

import io
import json
import logging
import os
import subprocess
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from random import Random

from dotenv import dotenv_values

Values = dict[str, str | None]

KEYS = ["K_A", "K_AB", "K_B", "K_C", "K_D", "K_E"]
# bash runs these files, so no word here names a command and nothing redirects.
SOUND_VALUES = [
    *["", "plain", "8080", "https://u:p@example.com/a?b=c", "abc==", "a#b", "zz # remark", "caf\u00e9"],
    *["'two zz'", '"two zz"', "''", '""', '"it\'s"', "'a \"b\"'", '"a # b" # remark', '"a\\nb"', '"a\\"b"'],
    *['"one\ntwo"', "'one\n\ntwo'", '"-----BEGIN KEY-----\nQUJD\nQQ==\n-----END KEY-----"', "${UNSET}", "'$x'"],
]
DOUBTFUL_VALUES = [
    *['"half', "'half", "`half", 'half"', "it's", '"C:\\out\\"', "'C:\\out\\'", '"C:\\\\"', "C:\\out\\", "two zz"],
    *['"a"b', "'a' 'zz'", "`zz`", '"one\nK_B=inner\ntwo"', "1 K_C=2", "1;K_C=2", " spaced", '{"a": 1}', "'a\\'b'"],
]
OTHER_LINES = ["", "# remark", "# K_A=old", "# it's", '  # "half']
NEW_VALUES = [
    *["", "new", "two zz", "it's", 'a "b"', "a#b", " # c", "$HOME", "${UNSET}", "`zz`", "a\\b", "a\\\\b", "C:\\out\\"],
    *["one\ntwo", "one\nK_B=inner", "'", '"', "'a' \"b\"", "a;b", "caf\u00e9", " padded ", "a\\'b", "it's\nK_C=1"],
]
NODE_READER = """
const texts = JSON.parse(require("fs").readFileSync(0, "utf8"));
console.log(JSON.stringify(texts.map(text => require("dotenv").parse(text))));
"""
BASH_READER = 'PATH=/nonexistent; . "$1" >&2; for key in ${!K_@}; do printf "%s=%s\\0" "$key" "${!key}"; done'


@dataclass
class Change:
    seed: int
    name: str
    key: str
    value: str | None
    before: str
    after: str
    is_noted: bool
    is_sound: bool


def generate(random: Random, is_sound: bool) -> str:
    lines = []
    for key in random.choices(KEYS, k=random.randint(1, 6)):
        is_odd = not is_sound and random.random() < 0.3
        value = random.choice(DOUBTFUL_VALUES if is_odd else SOUND_VALUES)
        form = "{}={}" if is_sound or random.random() < 0.9 else random.choice(["{} = {}", "{}: {}"])
        lines.append(random.choice(["", "", "", "export ", "  "]) + form.format(key, value))
        if random.random() < 0.25:
            lines.append(random.choice(OTHER_LINES))
    text = "\n".join(lines) + random.choice(["\n", "\n", ""])
    return text.replace("\n", "\r\n") if not is_sound and random.random() < 0.15 else text


def read_by_python(texts: list[str]) -> list[Values]:
    logging.getLogger("dotenv.main").disabled = True
    return [dict(dotenv_values(stream=io.StringIO(text, newline=None), interpolate=False)) for text in texts]


def read_by_node(texts: list[str]) -> list[Values]:
    done = subprocess.run(["node", "-e", NODE_READER], input=json.dumps(texts).encode(), stdout=subprocess.PIPE)
    done.check_returncode()
    return list(json.loads(done.stdout))


def read_by_bash(text: str, folder: Path) -> tuple[Values, bool]:
    """The values, and whether bash read the file without complaint."""
    (folder / "sourced").write_bytes(text.encode())
    command = ["bash", "--norc", "-c", BASH_READER, "bash", "./sourced"]
    done = subprocess.run(command, cwd=folder, env={"PATH": os.defpath}, stdin=subprocess.DEVNULL, capture_output=True)
    pairs = (pair.partition("=") for pair in done.stdout.decode().split("\0") if pair)
    # bash keeps the CR of a CRLF, which a last line gains when another is added.
    return {key: value.removesuffix("\r") for key, _, value in pairs}, not done.stderr


def faults(change: Change, before: Values, after: Values) -> list[str]:
    found = [key for key in {*before, *after} - {change.key} if before.get(key) != after.get(key)]
    if change.is_sound and not change.is_noted and after.get(change.key) != change.value:
        found.append(change.key)
    return found


def test_every_other_key_reads_as_before(tmp_path: Path, environment: dict[str, str], seeds: range) -> None:
    tally: Counter[str] = Counter()
    changes = []
    for seed in range(seeds.start, seeds.start + 3 * len(seeds)):
        random = Random(seed)
        is_sound, name = random.random() < 0.35, random.choice([".env.local", ".env.local", ".envrc"])
        before, key = generate(random, is_sound), random.choice(KEYS)
        value = random.choice(NEW_VALUES) if random.random() < 0.7 else None
        (tmp_path / name).write_bytes(before.encode())
        command = [os.environ["SAFEROOT"], "--json", "env", "unset" if value is None else "set", name, key]
        done = subprocess.run(command, input=(value or "").encode(), cwd=tmp_path, env=environment, capture_output=True)
        receipt, after = json.loads(done.stdout), (tmp_path / name).read_bytes().decode()
        tally[receipt["status"]] += 1
        if receipt["status"] == "verified":
            is_noted = any("its value" in note for note in receipt["notes"])
            changes.append(Change(seed, name, key, value, before, after, is_noted, is_sound))
        else:
            assert after == before, seed
            assert not is_sound or (value or "").endswith("\\"), (seed, before, receipt["footer"])

    wrong = []
    libraries = [change for change in changes if change.name != ".envrc"]
    for reader, read in [("python-dotenv", read_by_python), ("Node", read_by_node)]:
        readings = zip(read([it.before for it in libraries]), read([it.after for it in libraries]), strict=True)
        for change, (old, new) in zip(libraries, readings, strict=True):
            tally[f"read by {reader}"] += 1
            if keys := faults(change, old, new):
                wrong.append((reader, keys, change))
    for change in changes:
        old, is_a_script = read_by_bash(change.before, tmp_path)
        # A file that bash already stumbles over is not one that bash is used on.
        if is_a_script:
            tally["read by bash"] += 1
            if keys := faults(change, old, read_by_bash(change.after, tmp_path)[0]):
                wrong.append(("bash", keys, change))
    print(dict(tally))
    assert not wrong, "\n".join(map(repr, wrong))
    assert tally["verified"] > tally["failed"] > 0
