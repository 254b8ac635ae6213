//! What a person reads after a night's run, and what the agent is told of an undo.

use serde_json::{Value, json};

use super::git::{START, job, with_git};
use crate::support::{Ran, SECRET, World};

fn hook(world: &World, event: &str, mut payload: Value) -> Ran {
    payload["hook_event_name"] = json!(event);
    payload["session_id"] = json!("0f8fad5b-d9cb-469f-a165-70867728950e");
    payload["cwd"] = json!(world.path(""));
    world.pipe(payload.to_string(), &["hook", "claude-code"])
}

/// Returns what the agent was told at the prompt.
fn turn(world: &World, prompt: &str, line: &str) -> String {
    let told = hook(world, "UserPromptSubmit", json!({"prompt": prompt})).stdout;
    let call = json!({"tool_name": "Bash", "tool_use_id": line, "tool_input": {"command": line}});
    hook(world, "PreToolUse", call.clone());
    world.shell(line).expect(0, "");
    hook(world, "PostToolUse", call);
    hook(world, "Stop", json!({}));
    told
}

fn project() -> World {
    let mut world = with_git(&[".gitignore: coverage\n.env\n", &format!(".env: TOKEN={SECRET}"), "docs/"]);
    world.vars.remove("SAFEROOT_SESSION");
    world.shell(START).expect(0, "");
    world
}

#[test]
fn a_turn_has_its_number_agent_prompt_lines_and_commits() {
    let world = project().with_var("TZ", "UTC-14");
    let line =
        "mkdir coverage; for n in 1 2 3 4 5; do echo $n > coverage/$n; done; echo 2 >> b.txt; git commit -qam two";
    turn(&world, &format!("\nLog in with {SECRET}\nand go on"), line);
    let status = world.run(&["status"]);
    let today = world.shell("date +'%F %H'").stdout;
    for part in ["Turn 1", "claude-code", "Log in with ", "b.txt +1 -0", "5 in coverage/", " on main", &today[..10]] {
        status.expect(0, part);
    }
    assert!(!status.stdout.contains(SECRET) && !status.stdout.contains("go on"), "{status:?}");
    job(&world, "rm -r coverage a.txt").expect(0, "deleted a.txt, deleted 5 ignored in coverage/");
}

#[test]
fn a_long_night_fits_one_screen() {
    let world = project();
    for number in 1..=12 {
        turn(&world, &format!("Task {number}"), &format!("echo x > note-{number}"));
    }
    let status = world.run(&["status"]).stdout;
    assert!(status.lines().count() <= 24 && status.contains("note-12") && status.contains("Task 3"), "{status}");
    world.run(&["status", "-n", "12"]).expect(0, "note-1 +1");
}

#[test]
fn an_older_turn_is_named_by_its_number_and_a_session_by_its_start() {
    let world = project();
    turn(&world, "First", "echo x > one; echo x > docs/two");
    turn(&world, "Second", "echo x > three");
    assert_eq!(
        world.run(&["diff", "--turn=1", "--path", "docs", "--stat"]).stdout,
        "created  docs/two  +1 -0\n1 file, +1 -0\n"
    );
    world.run(&["undo", "--turn=9"]).expect(1, "there is no turn 9");
    world.run(&["undo", "--turn=1", "--session", "0f8f"]).expect(0, "VERIFIED");
    assert!(!world.exists("one") && world.exists("three"));

    let told = turn(&world, "Third", "echo x > four");
    assert!(told.contains("additionalContext") && told.contains("docs/two, one"), "{told}");
    assert_eq!(turn(&world, "Fourth", "echo x > five"), "");
}

#[test]
fn what_was_declined_or_failed_shows_in_status_why_and_footer() {
    let world = project();
    let write = json!({"tool_name": "Write", "tool_use_id": "w", "tool_input": {"file_path": world.path("lost.md"), "content": "x"}});
    hook(&world, "PreToolUse", write);
    let push = json!({"tool_name": "Bash", "tool_use_id": "p", "tool_input": {"command": "git push --force"}});
    hook(&world, "PreToolUse", push).expect(0, "ask");
    hook(&world, "Stop", json!({})).expect(0, "NOT RUN git push --force");
    let status = world.run(&["status"]);
    status.expect(0, "declined 2  git push --force").expect(0, "failed   1  NOT WRITTEN");
    world.run(&["footer"]).expect(1, "lost.md").expect(1, "git push");
    world.run(&["why"]).expect(0, "declined");
    world.run(&["why", "lost.md"]).expect(0, "never confirmed");
}

#[test]
fn a_terminal_gets_the_diff_in_the_users_pager() {
    let world = project().with_var("PAGER", "sed s/^/paged:/");
    job(&world, "echo 2 > a.txt");
    let spawn = "import os, pty; pty.spawn([os.environ['SAFEROOT'], 'diff'])";
    world.shell(&format!("python3 -c \"{spawn}\"")).expect(0, "paged:");
}
