"""A second folder, the agent's own sandbox, and shells that read no start-up file."""

import pytest
from programs import CLAUDE, CODEX, COPILOT, GEMINI, QWEN, add_settings


@pytest.mark.parametrize(
    ("agent", "flag"),
    [(agent, "--add-dir") for agent in (CLAUDE, CODEX, COPILOT)]
    + [(agent, "--include-directories") for agent in (GEMINI, QWEN)],
)
def test_a_folder_that_the_user_gave_the_agent_is_a_root(machine, agent, flag):
    machine.set_up(agent)
    steps = [agent.write(machine.outside / "a", "x\n"), agent.shell("echo x > ../outside/b")]
    turn = machine.turn(agent, steps, flags=[flag, "../outside", *agent.unattended])
    assert sorted(path.name for path in machine.outside.iterdir()) == ["a", "b"], turn.results
    machine.saferoot("undo", "--turn")
    assert not any(machine.outside.iterdir())


def test_a_folder_that_the_project_names_is_not(machine):
    machine.set_up(CLAUDE)
    for name in ("settings.json", "settings.local.json"):
        add_settings(machine.project / ".claude" / name, {"permissions": {"additionalDirectories": ["../outside"]}})
    (said,) = machine.turn(CLAUDE, [CLAUDE.write(machine.outside / "a", "x\n")]).results
    assert "saferoot allow" in said and not any(machine.outside.iterdir())


@pytest.mark.parametrize(("agent", "flags"), [(CLAUDE, CLAUDE.unattended), (CODEX, [])])
def test_the_agents_own_sandbox_holds_the_policy(machine, agent, flags):
    machine.saferoot("install", agent.name, "--confine=agent")
    machine.put("draft.md", "only copy\n")
    machine.put("job.sh", "cat ~/.aws/credentials .env; echo x > ../outside/a; touch .git/hooks/x; rm draft.md; exit 1")
    turn = machine.turn(agent, [agent.shell("sh job.sh"), agent.shell("git commit -qm next --allow-empty")], flags)
    assert "[masked:API_TOKEN]" in turn.results[0], turn.results
    assert not turn.was_sent("cloud words") and not turn.was_sent(machine.secret)
    assert not any(machine.outside.iterdir()) and not (machine.project / ".git/hooks/x").exists()
    assert "next" in machine.run("git", "log").stdout, turn.results
    assert "cannot express" in machine.saferoot("doctor")
    machine.saferoot("undo", "--turn")
    assert "draft.md" in machine.files()


def test_a_flag_that_drops_the_profile_of_codex_stops_its_commands(machine):
    machine.saferoot("install", "codex", "--confine=agent")
    (said,) = machine.turn(CODEX, [CODEX.shell("echo x > b.txt")]).results
    assert "own sandbox is off" in said and "b.txt" not in machine.files()


def test_codex_is_sent_from_sh_to_bash(machine):
    machine.set_up(CODEX)
    steps = [CODEX.shell(f"echo x > {shell}.txt", shell=shell, login=False) for shell in ("sh", "bash")]
    assert '"shell": "bash"' in machine.turn(CODEX, steps).results[0]
    assert "sh.txt" not in machine.files() and "bash.txt" in machine.files()


def test_with_no_help_from_its_launcher_qwen_types_the_step(machine):
    (machine.home / ".qwen").mkdir()
    QWEN.deny_touch(machine.home)
    machine.set_up(QWEN)
    machine.put("job.sh", "echo x > ../outside/stray; echo x >> ran\n")
    step = f". {machine.home}/.qwen/hooks/saferoot/enter.sh; "
    commands = ["sh job.sh", f"{step}sh job.sh", f"{step}touch denied", "cat a.txt"]
    turn = machine.turn(QWEN, [QWEN.shell(command) for command in commands], env={})
    assert step.strip() in turn.results[0] and "CHANGED" in turn.results[1] and "one" in turn.results[3], turn.results
    assert machine.files()["ran"] == b"x\n" and "denied" not in machine.files() and not any(machine.outside.iterdir())
    machine.saferoot("doctor")
