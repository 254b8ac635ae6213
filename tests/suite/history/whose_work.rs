//! A command is charged with its own changes, and undo asks about those that may be a person's.

use std::fs;

use rstest::rstest;
use serde_json::json;

use super::checkpoints::job;
use crate::support::{Ran, World};

/// One shell call of an agent. The test makes its changes, and nothing is run.
pub struct Call<'a> {
    world: &'a World,
    session: &'a str,
    id: String,
    line: String,
}

impl<'a> Call<'a> {
    pub fn begin(world: &'a World, session: &'a str, id: impl ToString, line: &str) -> Self {
        let call = Self { world, session, id: id.to_string(), line: line.to_owned() };
        call.send("PreToolUse").expect(0, "");
        call
    }

    pub fn end(&self) -> Ran {
        self.send("PostToolUse")
    }

    fn send(&self, event: &str) -> Ran {
        let payload = json!({
            "hook_event_name": event, "session_id": self.session, "tool_name": "Bash", "tool_use_id": self.id,
            "tool_input": {"command": self.line}, "tool_response": {"stdout": ""},
        });
        self.world.pipe(payload.to_string(), &["hook", "claude-code"])
    }
}

fn event(world: &World, name: &str, session: &str) {
    world
        .pipe(json!({"hook_event_name": name, "session_id": session}).to_string(), &["hook", "claude-code"])
        .expect(0, "");
}

fn save(world: &World, name: &str, text: &str) {
    fs::write(world.path(name), text).unwrap();
}

#[rstest]
#[case("echo new > out; sleep 1", false)]
#[case("cd d && cp ../a ../out", false)]
#[case("sed -i 's/a/b/g' out", false)]
#[case("sed -i 's/a/b/w essay' out", true)]
#[case("cp --backup a out", true)]
#[case("touch out $NAME", true)]
#[case("touch out e*", true)]
#[case("touch out; echo x 1< essay > /dev/stdout", true)]
#[case("echo new > out; make", true)]
#[case("mkdir -p . && echo new > out", false)]
fn what_lies_outside_a_lines_known_writes_is_not_its_change(#[case] line: &str, #[case] is_charged: bool) {
    let world = World::new(&["a: 1", "out: old", "essay: draft", "d/"]);
    let call = Call::begin(&world, "s", 1, line);
    save(&world, "out", "new");
    save(&world, "essay", "mine");
    assert_eq!(call.end().expect(0, "edited out").stdout.contains("essay"), is_charged);
}

#[test]
fn what_was_saved_while_a_call_waited_for_approval_is_not_its_change() {
    let world = World::new(&["out: old", "essay: draft"]);
    Call::begin(&world, "s", 1, "make");
    save(&world, "essay", "mine");
    std::thread::sleep(std::time::Duration::from_secs(7));
    save(&world, "out", "new");
    let end = json!({
        "hook_event_name": "PostToolUse", "session_id": "s", "tool_name": "Bash", "tool_use_id": "1",
        "tool_input": {"command": "make"}, "duration_ms": 5000,
    });
    world.pipe(end.to_string(), &["hook", "claude-code"]).expect(0, "1 file: edited out");
}

#[test]
fn a_write_to_a_named_file_counts_under_its_other_names() {
    let world = World::new(&["a: old", "b: old", "l -> b"]);
    fs::hard_link(world.path("a"), world.path("twin")).unwrap();
    world.run(&["run", "--confine", "none", "--", "echo new > a; echo new > l"]).expect(0, "3 files");
}

#[test]
fn beside_another_session_edits_need_a_yes_and_deletions_and_ignored_files_do_not() {
    let world = World::new(&[".git/HEAD: ref: refs/heads/main", ".gitignore: out/", "essay: draft", "note: keep"]);
    let other = Call::begin(&world, "other", 1, "make serve");
    let call = Call::begin(&world, "s", 2, "make");
    fs::remove_file(world.path("note")).unwrap();
    world.add(&["out/deep/app.js: built"]);
    save(&world, "essay", "mine");
    call.end().expect(0, "[changed while it ran, and perhaps not by it: essay]");
    other.end();
    let left = world.snapshot();
    world.run(&["undo", "--turn", "--session", "s", "--force"]).expect(1, "--yes");
    assert_eq!(world.snapshot(), left);
    world.run(&["undo", "--turn", "--session", "s", "--skip-conflicts"]).expect(1, "essay");
    assert_eq!((&*world.read("essay"), &*world.read("note"), world.exists("out")), ("mine", "keep", false));
    world.run(&["undo", "--turn", "--session", "s", "--yes"]).expect(0, "VERIFIED");
    assert_eq!(world.read("essay"), "draft");
}

/// A turn whose one command runs beside another session's, so that what it changes is uncertain.
fn doubtful_turn(world: &World, id: &str, files: &[&str]) {
    let other = Call::begin(world, "other", format!("other {id}"), "make serve");
    let call = Call::begin(world, "s", id, "make");
    world.add(files);
    call.end();
    other.end();
    event(world, "Stop", "s");
}

#[test]
fn ignored_notes_and_local_settings_may_be_the_users_too() {
    let world = World::new(&[".git/HEAD: ref: refs/heads/main", ".gitignore: *\n!.gitignore"]);
    doubtful_turn(
        &world,
        "1",
        &["NOTES.md: mine", "settings.local.json: mine", "app.o: built", "out/report.md: built"],
    );
    world.run(&["undo", "--skip-conflicts"]).expect(1, "may be someone else's work");
    assert_eq!(
        ["NOTES.md", "settings.local.json", "app.o", "out"].map(|name| world.exists(name)),
        [true, true, false, false]
    );
}

#[test]
fn undo_goes_on_past_what_it_was_told_to_skip() {
    let world = World::new(&[]);
    doubtful_turn(&world, "1", &["first: agent's"]);
    doubtful_turn(&world, "2", &["second: agent's", "made/"]);
    doubtful_turn(&world, "3", &["essay: mine", "other/"]);
    let undo = |flags: &[&str]| world.run(&[&["undo", "--turn"], flags].concat());
    undo(&["--skip-conflicts"]).expect(1, "essay");
    world.run(&["redo"]).expect(0, "other");
    undo(&["--skip-conflicts"]).expect(1, "essay");
    undo(&["--skip-conflicts"]).expect(1, "second");
    undo(&["--yes"]).expect(1, "say which is meant");
    world.run(&["undo", "4", "--yes"]).expect(0, "second");
    undo(&["--yes"]).expect(0, "first");
    assert_eq!(Vec::from_iter(world.snapshot().into_keys()), [std::path::Path::new("essay")]);
}

#[rstest]
#[case("one\ntwo\n", 0)]
#[case("two\n", 1)]
fn a_log_that_only_grows_does_not_stop_an_undo(#[case] after_the_command: &str, #[case] code: i32) {
    let world = World::new(&["a: old", "dev.log: one\n"]);
    let call = Call::begin(&world, "s", 1, "make");
    world.add(&["a: new", &format!("dev.log: {after_the_command}")]);
    call.end();
    let log = format!("{after_the_command}three\n");
    save(&world, "dev.log", &log);
    world.run(&["undo"]).expect(code, "dev.log");
    assert_eq!((world.read("a") == "old", world.read("dev.log")), (code == 0, log));
}

#[test]
fn a_command_that_is_moved_to_the_background_can_be_undone() {
    let world = World::new(&["data/a: only copy"]);
    Call::begin(&world, "s", 1, "make test && rm -rf data");
    let moved = json!({
        "hook_event_name": "PostToolUse", "session_id": "s", "tool_name": "Bash", "tool_use_id": "1",
        "tool_input": {"command": "make test && rm -rf data"}, "tool_response": {"backgroundTaskId": "b1"},
    });
    world.pipe(moved.to_string(), &["hook", "claude-code"]).expect(0, "");
    fs::remove_dir_all(world.path("data")).unwrap();
    event(&world, "Stop", "s");
    world.run(&["log"]).expect(0, "in the background");
    world.run(&["undo", "--turn"]).expect(0, "VERIFIED");
    assert_eq!(world.read("data/a"), "only copy");
}

#[test]
fn a_server_that_outlives_its_turn_takes_neither_later_turns_nor_the_users_ignored_files() {
    let world = World::new(&[".git/HEAD: ref: refs/heads/main", ".gitignore: data/\n*.log", "data/labels: mine"]);
    let server = Call::begin(&world, "s", 1, "make serve");
    event(&world, "Stop", "s");
    for name in ["two", "three"] {
        world.pipe("x", &["write", name, "--session", "s"]).expect(0, "VERIFIED");
        event(&world, "Stop", "s");
    }
    world.add(&["data/labels: more of mine", "dev.log: bye"]);
    server.end().expect(0, "perhaps not by it: data/labels]");
    world.run(&["undo", "--turn"]).expect(0, "three");
    assert!(world.exists("two"));
    world.run(&["undo"]).expect(0, "two");
    world.run(&["undo", "--turn"]).expect(1, "data/labels");
}

#[test]
fn a_command_that_changes_nothing_that_it_names_is_not_surely_the_author_of_the_rest() {
    let world = World::new(&["essay: draft"]);
    let call = Call::begin(&world, "s", 1, "rm -f absent");
    save(&world, "essay", "mine");
    call.end();
    world.run(&["undo"]).expect(1, "may be someone else's work");
}

#[test]
fn an_agent_needs_a_person_to_pass_yes() {
    World::new(&[]).run(&["approvals", "test", "--", "saferoot undo --turn --yes"]).expect(2, "uncertain");
}

#[test]
fn a_command_that_reports_back_after_its_turn_gets_its_footer() {
    let world = World::new(&["draft: only copy"]);
    let call = Call::begin(&world, "s", 1, "make tidy");
    event(&world, "Stop", "s");
    fs::remove_file(world.path("draft")).unwrap();
    call.end().expect(0, "deleted draft");
    world.run(&["undo", "1"]).expect(0, "VERIFIED");
    assert_eq!(world.read("draft"), "only copy");
}

#[test]
fn a_new_prompt_ends_a_turn_and_a_turn_of_talk_has_nothing_to_undo() {
    let world = World::new(&[]);
    for name in ["wanted", "mistake"] {
        event(&world, "UserPromptSubmit", "s");
        let call = Call::begin(&world, "s", name, "make");
        save(&world, name, "x");
        call.end();
    }
    world.run(&["undo", "--turn"]).expect(0, "mistake");
    event(&world, "Stop", "s");
    event(&world, "Stop", "later");
    world.run(&["undo", "--turn"]).expect(1, "saferoot undo --to 1 --session s");
    assert!(world.exists("wanted") && !world.exists("mistake"));
}

#[test]
fn a_file_tool_does_not_hide_what_a_running_command_did_first() {
    let world = World::new(&["a: mine"]);
    let call = Call::begin(&world, "s", 1, "make generate");
    save(&world, "a", "generated");
    world.pipe("patched", &["write", "a", "--session", "s"]).expect(0, "VERIFIED");
    call.end();
    world.run(&["undo", "--turn"]).expect(0, "VERIFIED");
    assert_eq!(world.read("a"), "mine");
}

#[test]
fn what_a_formatter_hook_does_is_part_of_the_write() {
    let world = World::new(&[]);
    let call = json!({"tool_name": "Write", "tool_use_id": "1", "tool_input": {"file_path": world.path("new.py"), "content": "x=1"}});
    let send = |name: &str| {
        let mut payload = if name == "PostToolBatch" { json!({"tool_calls": [call]}) } else { call.clone() };
        payload["hook_event_name"] = json!(name);
        payload["session_id"] = json!("s");
        world.pipe(payload.to_string(), &["hook", "claude-code"]).expect(0, "");
    };
    send("PreToolUse");
    save(&world, "new.py", "x=1");
    send("PostToolUse");
    save(&world, "new.py", "x = 1");
    send("PostToolBatch");
    world.run(&["undo", "--turn"]).expect(0, "VERIFIED deleted");
}

#[test]
fn only_an_environments_own_entries_are_left_out() {
    let world = World::new(&["tool/pyvenv.cfg: home = /usr", "tool/lib/site.py: theirs", "tool/main.py: mine"]);
    job(&world, "rm tool/main.py tool/lib/site.py").expect(0, "1 file: deleted tool/main.py");
}
