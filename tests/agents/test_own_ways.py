"""What differs from one agent to the next."""

import json
import shutil

import pytest
from model import Call
from programs import CLAUDE, CODEX, COPILOT, GEMINI, HERMES, OPENCODE, QWEN, add_settings

POLICY = '[[rule]]\nid = "live"\npaths = ["deploy/live"]\ndeny = ["read", "write"]\nreason = "Reviewed only."\n'


def test_claude_keeps_its_allow_rules_and_prompts(machine):
    add_settings(machine.home / ".claude/settings.json", {"permissions": {"allow": ["Bash(sh build.sh)"]}})
    machine.set_up(CLAUDE)
    machine.put("build.sh", "echo x > built.txt")
    machine.put("other.sh", "echo x > other.txt")
    machine.turn(CLAUDE, [CLAUDE.shell("sh build.sh"), CLAUDE.shell("sh other.sh")], ["--permission-mode", "default"])
    assert machine.files().keys() & {"built.txt", "other.txt"} == {"built.txt"}


def test_gemini_keeps_its_allow_rules_and_prompts(machine):
    rule = 'toolName = "run_shell_command"\ncommandPrefix = "sh build.sh"\ndecision = "allow"\npriority = 100\n'
    machine.put("../home/.gemini/policies/mine.toml", f"[[rule]]\n{rule}")
    machine.set_up(GEMINI)
    machine.put("build.sh", "echo x > built.txt")
    machine.put("other.sh", "echo x > other.txt")
    machine.turn(
        GEMINI, [GEMINI.shell("sh build.sh"), GEMINI.shell("sh other.sh"), GEMINI.shell("> other.txt")], flags=[]
    )
    assert machine.files().keys() & {"built.txt", "other.txt"} == {"built.txt"}


def test_copilot_keeps_its_allow_rules_and_prompts_once_the_step_is_allowed(machine):
    machine.set_up(COPILOT)
    machine.put("build.sh", "echo x > built.txt; cat ~/.aws/credentials")
    script = [COPILOT.shell("sh build.sh"), COPILOT.shell("bash build.sh"), COPILOT.shell("git status --short")]
    built, other, safe = machine.turn(
        COPILOT, script, ["--allow-tool", "shell(sh)", "--allow-tool", "shell(.)"]
    ).results
    assert "credentials: Permission denied" in built and "no interactive user" in other and "built.txt" in safe


@pytest.mark.parametrize(("agent", "answers"), [(GEMINI, []), (COPILOT, None)])
def test_a_plain_look_needs_no_prompt(machine, agent, answers):
    machine.set_up(agent)
    machine.put("ci.yml", f"signer: {machine.secret}\n")
    (machine.project / "link").symlink_to(machine.home / ".aws/credentials")
    turn = machine.turn(agent, [agent.shell("cat link"), agent.shell("head -n 1 ci.yml")], flags=[], answers=answers)
    assert "protected by rule" in turn.results[0] and not turn.was_sent(machine.secret)
    assert "signer: [masked:API_TOKEN]" in turn.results[1]


def test_claude_keeps_its_folder_and_jobs_and_tells_of_a_failed_edit(machine):
    machine.set_up(CLAUDE)
    machine.put("sub/job.sh", "echo x > ../../outside/stray; echo done > job.txt")
    edit = {"file_path": str(machine.project / "a.txt"), "old_string": "absent", "new_string": "x"}
    script = [
        CLAUDE.shell("cd sub"),
        CLAUDE.shell("false"),
        CLAUDE.shell("saferoot log"),
        CLAUDE.shell("sh job.sh", run_in_background=True),
        CLAUDE.shell("sleep 1; pwd; echo x > ../top.txt"),
        Call("Edit", edit),
    ]
    turn = machine.turn(CLAUDE, script)
    assert f"{machine.project}/sub" in turn.results[4], turn.results
    assert {"top.txt", "sub/job.txt"} <= machine.files().keys()
    assert not any(machine.outside.iterdir())
    assert "1 file change did not land" in turn.stdout


@pytest.mark.parametrize(("agent", "words"), [(CLAUDE, "proceed"), (GEMINI, "Allow once"), (COPILOT, "Do you want")])
def test_a_persons_yes_opens_the_path_for_that_command_alone(machine, agent, words):
    machine.set_up(agent)
    hook = machine.put(".git/hooks/pre-commit", "# mine\n")
    machine.put("again.sh", "echo unasked >> .git/hooks/pre-commit")
    flags = ["--permission-mode", "default", "--allowedTools", "Bash"] if agent is CLAUDE else None
    script = [agent.shell("echo asked >> .git/hooks/pre-commit"), agent.shell("sh again.sh")]
    turn = machine.turn(agent, script, flags, answers=[(words, "\r")])
    assert hook.read_text() == "# mine\nasked\n", turn.results


@pytest.mark.parametrize("agent", [CODEX, GEMINI, OPENCODE, COPILOT, QWEN])
def test_with_nobody_to_ask_it_is_refused_unless_the_policy_grants_it(machine, agent):
    machine.set_up(agent)
    machine.put("../home/.config/saferoot/protected-paths.toml", f'[run]\nwrite = ["{machine.outside}"]\n')
    machine.put("a.txt", "not committed\n")
    machine.turn(agent, [agent.shell("git reset --hard; git push -f"), agent.shell("echo x > ../outside/granted")])
    assert machine.files()["a.txt"] == b"not committed\n"
    assert (machine.outside / "granted").exists()


@pytest.mark.parametrize("agent", [CLAUDE, HERMES])
def test_file_tools_are_led_to_the_tmp_that_commands_have(machine, agent):
    machine.set_up(agent)
    name = f"/tmp/{machine.base.name}"
    first = [agent.shell(f"echo made > {name}.out"), agent.read(f"{name}.out"), agent.write(f"{name}.sh", "echo ran\n")]
    turn = machine.turn(agent, first)
    assert all("Commands have a /tmp of their own" in result for result in turn.results[1:]), turn.results


def test_parallel_sub_agents_are_taken_back_together(machine):
    machine.set_up(CLAUDE)
    before = machine.files()
    first = [CLAUDE.shell("echo 1 > x1; sleep 2; echo 2 > x2")]
    second = [CLAUDE.shell("sleep 0.7; echo 1 > y1"), CLAUDE.shell("echo y >> a.txt; sleep 2; echo 2 > y2")]
    machine.turn(CLAUDE, [CLAUDE.delegate("first") + CLAUDE.delegate("second")], first=first, second=second)
    assert "5 files" in machine.saferoot("diff", "--turn", "--stat")
    machine.saferoot("undo", "--turn")
    assert machine.files() == before
    assert machine.saferoot("status").splitlines()[0].endswith("undone")


@pytest.mark.parametrize("agent", [CLAUDE, OPENCODE])
def test_zsh_is_confined_too(machine, agent):
    machine.env["SHELL"] = shutil.which("zsh")
    machine.set_up(agent)
    machine.put("look.sh", "cat ~/.aws/credentials")
    (result,) = machine.turn(agent, [agent.shell("echo zsh-${ZSH_VERSION:+yes}; sh look.sh")]).results
    assert "zsh-yes" in result and "Permission denied" in result


def test_codex_has_no_terminal_to_type_into_and_keeps_its_own_sandbox(machine):
    machine.set_up(CODEX)
    machine.put("look.sh", "echo x > inside.txt; cat ~/.aws/credentials")
    here_document = "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: patched.txt\n+x\n*** End Patch\nEOF"
    script = [CODEX.shell("sh look.sh"), CODEX.shell(here_document), CODEX.shell("sh", tty=True, yield_time_ms=500)]
    turn = machine.turn(CODEX, script, ["--sandbox", "workspace-write"])
    assert {"inside.txt", "patched.txt"} <= machine.files().keys(), turn.results
    assert not turn.was_sent("cloud words")
    assert "Process running" not in turn.results[2]


def test_commands_work_in_the_read_only_sandbox_of_codex(machine):
    machine.set_up(CODEX)
    machine.put("look.sh", "cat a.txt ~/.aws/credentials")
    (result,) = machine.turn(CODEX, [CODEX.shell("sh look.sh")], ["--sandbox", "read-only"]).results
    assert "one\n" in result and "Permission denied" in result


def test_gemini_repairs_no_path_behind_the_guards_back(machine):
    machine.set_up(GEMINI)
    machine.put("protected-paths.toml", POLICY)
    live = machine.put("deploy/live/values.yaml", "replicas: 3\n")
    machine.put(".envrc", "plain words\n")
    machine.put("build.bat", b"old\r\n")
    bare = {"file_path": "values.yaml", "old_string": "3", "new_string": "0", "instruction": "Change it."}
    script = [
        Call("replace", bare),
        GEMINI.read("@.envrc"),
        GEMINI.read("%2Eenvrc"),
        GEMINI.write("build.bat", "new\n"),
    ]
    turn = machine.turn(GEMINI, script)
    assert live.read_text() == "replicas: 3\n" and not turn.was_sent("plain words")
    assert "VERIFIED" in turn.results[3]


def test_gemini_is_guarded_in_a_folder_that_it_does_not_trust(machine):
    machine.set_up(GEMINI)
    machine.put("../home/.gemini/trustedFolders.json", json.dumps({str(machine.project): "DO_NOT_TRUST"}))
    machine.put(".envrc", "plain words\n")
    assert "protected by rule" in machine.turn(GEMINI, [GEMINI.read(".envrc")], flags=[], answers=[]).results[0]


def test_hermes_root_stays_where_the_session_started(machine):
    machine.set_up(HERMES)
    script = [HERMES.shell("cd ../outside"), HERMES.write("stray", "x"), *HERMES.delegate("helper")]
    turn = machine.turn(HERMES, script, helper=[HERMES.write(machine.outside / "stray", "x")])
    assert "NOT WRITTEN" in turn.by_script["helper"][0]
    assert not any(machine.outside.iterdir())
    assert "1 file change did not land" in turn.stdout
