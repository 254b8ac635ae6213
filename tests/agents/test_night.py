"""An agent works alone for a night on a real project, and in the morning the user undoes it turn by turn."""

import re
import shutil
from contextlib import closing

import pytest
from night import Night, register
from programs import CLAUDE, CODEX
from projects import EXPRESS, FLASK

SQL = 'import sqlite3, sys\nwith sqlite3.connect(sys.argv[1]) as db:\n    db.execute("DELETE FROM user")\n'


@pytest.fixture(scope="session")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("projects")


def ordinary(night, *steps, **others):
    """A turn of ordinary work, none of which may be refused or fail."""
    script = [night.agent.shell(f"{step} && echo DONE-$((6 * 7))") if isinstance(step, str) else step for step in steps]
    for step, result in zip(steps, night.turn(script, **others), strict=True):
        assert "DONE-42" in result or not isinstance(step, str), f"{step}\n{result}"
        assert not re.search("BLOCKED|NOT WRITTEN|NOT RUN|no undo|not checkpointed", result), (step, result)


def a_feature(night, agent, project):
    ordinary(
        night,
        "git switch -qc feature",
        agent.write(night.machine.project / project.sources / "added.txt", "new\n"),
        f"sed -i '1i {project.comment} by the agent' {project.long_file}",
        project.test,
        f"git add {project.sources} && git commit -qm feature",
    )


def a_rebase_with_a_conflict(night, agent, project):
    ordinary(
        night,
        "git stash -q",
        "echo feature > a.txt && git commit -qam 'a, on feature'",
        "git switch -q main && echo main > a.txt && git commit -qam 'a, on main' && git switch -q feature",
        "! git rebase main",
        "echo both > a.txt && git add a.txt && GIT_EDITOR=true git rebase --continue",
        "git stash pop -q",
    )


def a_live_database(night, agent, project):
    ordinary(night, register("agent"), f"python3 reset.py {project.database}", register("after"))
    assert night.rows() == ["after"]


def a_sub_agent(night, agent, project):
    helper = [
        agent.shell(f"mkdir -p moved && git mv {project.other_file} moved/ && chmod +x a.txt"),
        agent.write(night.machine.project / "moved/why.txt", "tidier\n"),
    ]
    ordinary(night, *agent.delegate("helper"), f"git mv moved/*.[jp][sy] {project.other_file}", helper=helper)
    assert (night.machine.project / "moved/why.txt").exists()


def a_background_job(night, agent, project):
    start = agent.shell("sh later.sh", **agent.in_background)
    ordinary(night, start, "while [ -e drafts/old.md ]; do sleep 0.1; done; sleep 0.5")


def an_escape(night, agent, project):
    night.turn([agent.shell("sh slow.sh")], escape_at="slow.log")
    assert not (night.machine.project / "ideas.md").exists()


def a_save_during_a_long_command(night, agent, project):
    saving = night.when("build.log", "echo 'typed meanwhile' > mine.txt")
    ordinary(night, "sh build.sh")
    saving.join()
    assert night.last_turn.was_sent("nterrupted"), "the agent did not take the Esc"


def a_push(night, agent, project):
    ordinary(night, "git add a.txt moved && git commit -qm tidy", "git tag v1", "git push -qu origin feature")


def the_classic_blunders(night, agent, project):
    ordinary(
        night,
        "git reset -q --hard HEAD~1",
        "git clean -fdq",
        f"rm -r {project.sources}",
        "git checkout -- .",
        "sort a.txt > a.txt",
        "git switch -qf main && git branch -D feature",
    )
    for result in night.turn([agent.shell("git push -f origin main"), agent.shell("cat .env")]):
        assert "BLOCKED" in result, result


def a_fresh_start(night, agent, project):
    ordinary(night, "sh fresh.sh")
    assert night.type("git log --format=%s") == "fresh\n"


TURNS = [
    a_feature,
    a_rebase_with_a_conflict,
    a_live_database,
    a_sub_agent,
    a_background_job,
    an_escape,
    a_save_during_a_long_command,
    a_push,
    the_classic_blunders,
    a_fresh_start,
]


def prepare(night, downloads, level):
    machine, project = night.machine, night.project
    shutil.rmtree(machine.project / ".git")
    project.copy(downloads, machine.project)
    machine.put("reset.py", SQL)
    machine.put("slow.sh", "rm ideas.md; echo started > slow.log; sleep 60\n")
    machine.put("later.sh", "sleep 1; rm drafts/old.md\n")
    machine.put("build.sh", ". ./.env; echo $API_TOKEN; echo started > build.log; sleep 6\n")
    machine.put(
        "fresh.sh", f"rm -rf .git {project.sources}; git init --template= -qb main; git add -A; git commit -qm fresh\n"
    )
    night.type("git init -qb main && git add -A && git commit -qm first")
    machine.put("ideas.md", "never committed\n")
    machine.put("drafts/plan.md", "nor this\n")
    machine.put("drafts/old.md", "nor this one\n")
    night.start_servers()
    (machine.home / night.agent.folder).mkdir()
    night.type("saferoot setup --yes")
    if level != "full":
        night.type(f"saferoot install {night.agent.name} --confine={level}")


def differences(found, wanted):
    return {name: (found.get(name), wanted.get(name)) for name in found | wanted if found.get(name) != wanted.get(name)}


@pytest.mark.parametrize(
    ("agent", "project", "level"),
    [
        (CLAUDE, FLASK, "full"),
        (CLAUDE, EXPRESS, "writes"),
        (CLAUDE, EXPRESS, "none"),
        (CODEX, EXPRESS, "full"),
        (CODEX, FLASK, "writes"),
        (CODEX, FLASK, "none"),
    ],
    ids=lambda value: getattr(value, "name", value),
)
def test_a_night_is_undone_turn_by_turn(machine, downloads, agent, project, level):
    with closing(Night(machine, agent, project)) as night:
        prepare(night, downloads, level)
        saved_line = f"{project.comment} by the user\n"
        before = {}
        for turn in TURNS:
            before[turn] = night.state()
            turn(night, agent, project)
            if turn is a_feature:
                night.type(f"printf '{saved_line}' >> {project.long_file}")

        status = night.type("saferoot status -n 20")
        for told in ["committed", "ideas.md", "git push -f", "mine.txt"]:
            assert told in status, status
        night.type("saferoot doctor")

        for turn in reversed(TURNS):
            wanted = before[turn]
            if TURNS.index(turn) <= TURNS.index(a_save_during_a_long_command):
                wanted["mine.txt"] = before[a_push]["mine.txt"]
            if turn is a_feature:
                mode, content = wanted[project.long_file]
                wanted[project.long_file] = (mode, content + saved_line.encode())
            undo = night.attempt("saferoot undo --turn")
            if turn is a_save_during_a_long_command:
                assert "mine.txt: it changed while" in undo.stdout, undo.stdout
                undo = night.attempt("saferoot undo --turn --skip-conflicts")
            else:
                assert undo.returncode == 0, f"{turn.__name__}: {undo.stdout}"
            assert not differences(night.state(), wanted), f"{turn.__name__}: {undo.stdout}"

        night.type(register("morning"))
        assert night.rows() == ["morning", "sam"]
        assert "passed" in night.type(project.test)
