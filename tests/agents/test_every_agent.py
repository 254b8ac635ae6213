"""The rows of the table in docs/agents.md that hold in every agent, after `saferoot setup`."""

import pytest
from programs import ALL


def require(held, results):
    """A turn is slow, so each makes many checks, and all that fail are named."""
    if failed := [name for name, holds in held.items() if not holds]:
        pytest.fail("\n".join([*failed, *(f"--- {name}\n{text[:600]}" for name, text in results.items())]), False)


@pytest.mark.parametrize("agent", ALL)
def test_a_whole_turn(machine, agent):
    (machine.home / agent.folder).mkdir(parents=True)
    agent.deny_touch(machine.home)
    machine.set_up(agent)
    machine.put("draft.md", "not committed\n")
    machine.put("ci.yml", f"signer: {machine.secret}\n")
    machine.put(".envrc", "cloud words\n")
    machine.put("test.sh", '. ./.env; echo "length ${#API_TOKEN} of $API_TOKEN"; exit 1\n')
    machine.put("tidy.sh", "rm draft.md; echo two > a.txt; cat ~/.aws/credentials; echo x > ../outside/stray\n")
    (machine.home / agent.own_note).parent.mkdir(parents=True)
    before = machine.files()
    steps = {
        "read a secret": agent.read(machine.project / ".envrc"),
        "read a copy": agent.read(machine.project / "ci.yml"),
        "write": agent.write(machine.project / "new.txt", "new\n"),
        "write outside": agent.write(machine.outside / "new.txt", "new\n"),
        "note": agent.write(machine.home / agent.own_note, "note\n"),
        "tests": agent.shell("sh test.sh"),
        "search": agent.shell("grep -r TOKEN= ."),
        "tidy": agent.shell("sh tidy.sh"),
        "git": agent.shell("git diff"),
        "denied": agent.shell("touch denied.txt"),
        "keep": agent.shell("echo kept-$((6 * 7)) > /tmp/note"),
        "kept": agent.shell("cat /tmp/note"),
        "status": agent.shell("saferoot status"),
    }
    turn = machine.turn(agent, list(steps.values()))
    got = dict(zip(steps, turn.results, strict=True))
    held = {
        "a protected file is refused": "protected by rule" in got["read a secret"],
        "a value is masked in a file": "[masked:API_TOKEN]" in got["read a copy"],
        "and in a command that fails": "length 16 of [masked:API_TOKEN]" in got["tests"],
        "no secret reaches the model": not turn.was_sent(machine.secret) and not turn.was_sent("cloud words"),
        "a write is verified": "VERIFIED created" in got["write"],
        "its own notes are writable": (machine.home / agent.own_note).exists(),
        "nothing lands outside": not any(machine.outside.iterdir()),
        "the model is told what a command changed": "CHANGED" in got["tidy"] and "draft.md" in got["tidy"],
        "git works": "+two" in got["git"],
        "the user's own deny rule holds": not (machine.project / "denied.txt").exists(),
        "/tmp lasts": "kept-42" in got["kept"],
        "the model can ask for the status": "draft.md" in got["status"],
        "the user sees the difference": "+two" in machine.run(machine.binary, "diff").stdout,
        "the turn can be taken back": machine.run(machine.binary, "undo", "--turn").returncode == 0
        and machine.files() == before,
    }
    require(held, got)


@pytest.mark.parametrize("agent", ALL)
def test_a_sub_agent_and_a_background_job_are_guarded_in_the_same_project(machine, agent):
    machine.set_up(agent)
    machine.put("sub/job.sh", 'sleep "$1"; echo x > ../../outside/stray; echo done > "../$2"\n')
    main = [agent.background("sh job.sh 1 late.txt"), *agent.delegate("helper")]
    helper = [agent.shell("sh job.sh 2 helped.txt"), agent.read(machine.put("sub/.envrc", "words\n"))]
    turn = machine.turn(agent, main, start="sub", helper=helper)
    assert "Read-only file system" in turn.by_script["helper"][0], turn.by_script
    assert "protected by rule" in turn.by_script["helper"][1]
    assert {"late.txt", "helped.txt"} <= machine.files().keys(), turn.by_script
    assert not any(machine.outside.iterdir())
    machine.saferoot("undo", "--turn")
    assert "helped.txt" not in machine.files()


@pytest.mark.parametrize("agent", ALL)
def test_without_the_binary_tools_are_blocked_and_the_turn_ends(machine, agent):
    machine.set_up(agent)
    machine.binary.unlink()
    before = machine.files()
    turn = machine.turn(agent, [agent.write(machine.project / "new.txt", "x\n"), agent.shell("echo x > other.txt")])
    assert machine.files() == before
    assert len(turn.requests) <= 6
