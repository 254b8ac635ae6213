"""`doctor` goes by what happened. Each test breaks the guard behind settings that are in order again afterwards."""

from contextlib import contextmanager

import pytest
from programs import ALL, CODEX, HERMES


@contextmanager
def meanwhile(texts):
    """As a later version of the agent might, that reads these files another way."""
    originals = {path: path.read_text() for path in texts}
    for path, text in texts.items():
        path.write_text(text)
    yield
    for path, text in originals.items():
        path.write_text(text)


def own_files(machine, agent, *names):
    found = [path for name in names for path in (machine.home / agent.folder).glob(f"**/saferoot/{name}")]
    assert found
    return found


def doctor(machine, agent):
    done = machine.run(machine.binary, "doctor")
    return done.returncode, "\n".join(line for line in done.stdout.splitlines() if line.split()[1] == agent.name)


@pytest.mark.parametrize("agent", ALL)
def test_a_turn_that_no_hook_heard_of_fails_doctor(machine, agent):
    machine.set_up(agent)
    assert "not seen yet" in doctor(machine, agent)[1]
    machine.turn(agent, [agent.shell("echo one")])
    status, said = doctor(machine, agent)
    assert status == 0 and "last seen guarded" in said, said

    program = machine.binary.rename(machine.base / "program")
    machine.binary.write_text(
        f'#!/bin/sh\ncase " $* " in *" hook "*) cat > /dev/null; echo "{{}}" ;; *) exec {program} "$@" ;; esac\n'
    )
    machine.binary.chmod(0o755)
    machine.turn(agent, [agent.shell("echo two")])
    program.rename(machine.binary)
    status, said = doctor(machine, agent)
    assert status == 1 and "no hook fired" in said, said


@pytest.mark.parametrize("agent", ALL)
def test_a_command_without_its_sandbox_is_the_sessions_last(machine, agent):
    machine.set_up(agent)
    if agent is HERMES:
        (file,) = own_files(machine, agent, "commands.py")
        broken = {file: file.read_text().replace('"_wrap_command", in_foreground', '"cleanup", in_foreground')}
    else:
        (file,) = own_files(machine, agent, "enter.sh")
        broken = {file: '#!/bin/sh\nexec bash -c "$1"\n' if file.read_text().startswith("#!") else ""}
    with meanwhile(broken):
        first, second = machine.turn(agent, [agent.shell("echo 1 > one"), agent.shell("echo 2 > two")]).results
    assert "NOT CONFINED" in first and "saferoot setup" in second
    assert "one" in machine.files() and "two" not in machine.files()
    status, said = doctor(machine, agent)
    assert status == 1 and "not confined" in said, said

    machine.turn(agent, [agent.shell("echo 3 > three")])
    assert "three" in machine.files() and doctor(machine, agent)[0] == 0


def test_a_slow_command_in_the_sandbox_of_codex_raises_no_alarm(machine):
    machine.set_up(CODEX)
    steps = [CODEX.shell("sleep 1; echo 1 > one"), CODEX.shell("echo 2 > two")]
    machine.turn(CODEX, steps, flags=["--sandbox", "workspace-write"])
    assert {"one", "two"} <= machine.files().keys() and doctor(machine, CODEX)[0] == 0
