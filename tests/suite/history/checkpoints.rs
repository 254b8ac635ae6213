//! What a shell command changes is seen, said and kept.

use rstest::rstest;
use serde_json::{Value, json};

use crate::support::{Ran, SECRET, World, available, binary, finish};

/// Runs a script that the classifier cannot see into.
pub fn job(world: &World, script: &str) -> Ran {
    std::fs::write(world.path("../job"), script).unwrap();
    world.run(&["run", "--confine", "none", "--", "sh", "../job"])
}

fn hook(world: &World, event: &str, id: &str, command: &str, rest: Value) -> Ran {
    let mut payload = json!({"hook_event_name": event, "session_id": "s", "tool_name": "Bash", "tool_use_id": id, "tool_input": {"command": command}});
    payload.as_object_mut().unwrap().extend(rest.as_object().unwrap().clone());
    world.pipe(payload.to_string(), &["hook", "claude-code"])
}

fn last_row(world: &World) -> Value {
    world.run(&["log", "--json", "-n", "1"]).json()
}

#[test]
fn the_footer_names_each_change_and_is_silent_without_one() {
    let world = World::new(&["notes.txt: keep", "src/a.py: 1"]);
    let before = world.snapshot();
    assert_eq!(job(&world, "touch -c notes.txt").stderr, "");
    let ran = job(&world, "rm notes.txt; echo 2 > src/a.py; touch b.py; exit 7");
    let footer =
        "[saferoot] CHANGED 3 files: deleted notes.txt, edited src/a.py, created b.py. Take back: saferoot undo 2\n";
    assert_eq!((ran.code, &*ran.stdout, &*ran.stderr), (7, "", footer));
    let row = last_row(&world);
    assert_eq!((&row["exit_status"], &row["file_count"], &row["verdict"]), (&json!(7), &json!(3), &json!("allow")));
    world.run(&["undo", "2"]).expect(0, "VERIFIED");
    assert_eq!(world.snapshot(), before);
}

#[rstest]
#[case::same_size_and_time("touch -r a ../time; printf two > a; touch -r ../time a")]
#[case::modes("chmod 700 a; chmod 500 d")]
#[case::read_only_tree("echo y > d/f; touch d/empty/g; chmod -R a-w d")]
#[case::links("ln -sfn d l; ln -s nowhere m")]
#[case::file_becomes_folder("rm a; mkdir -p a/b; echo x > a/b/c")]
#[case::folder_becomes_link("rm -r d; ln -s ../outside d")]
#[case::link_becomes_folder("rm l; mkdir l; echo x > l/x")]
#[case::folder_moved("mv d e; echo more >> e/f")]
#[case::empty_folder("rmdir d/empty")]
#[case::odd_names("printf x > \"$(printf 'new\\nline\\377')\"; mv a ' -a'")]
#[case::secrets("rm .env; echo K=2 > d/.env.local")]
#[case::everything("rm -rf ./* .env")]
fn undo_and_redo_give_back_each_tree(#[case] script: &str) {
    let world = World::new(&["a: one", "d/f: x", "d/empty/", "l -> a", ".env: K=1", "d/.env.local: K=1"]);
    let before = world.snapshot();
    assert_eq!(job(&world, script).expect(0, "CHANGED").stderr.lines().count(), 1);
    let after = world.snapshot();
    let undone = world.run(&["undo", "--json"]);
    assert_eq!((undone.code, world.snapshot()), (0, before), "{undone:?}");
    world.run(&["undo", &undone.json()["id"].to_string()]).expect(0, "VERIFIED");
    assert_eq!(world.snapshot(), after);
}

#[test]
fn what_can_be_rebuilt_is_left_out() {
    let world = World::new(&["node_modules/x: 1", "v/pyvenv.cfg: ", "t/CACHEDIR.TAG: ", ".hg/x: 1"]);
    assert_eq!(job(&world, "rm node_modules/x; touch v/x t/x .hg/y").stderr, "");
}

#[test]
fn with_no_root_it_covers_the_repository() {
    let world = World::new(&[".git/HEAD: x", "top: 1", "sub/"]).with_var("HERMES_WRITE_SAFE_ROOT", "");
    world.shell("cd sub; $SAFEROOT run --confine none -- 'echo 2 > ../top'").expect(0, "CHANGED 1 file");
    world.shell("cd sub; $SAFEROOT undo").expect(0, "VERIFIED");
    assert_eq!(world.read("top"), "1");
}

#[test]
fn a_file_too_large_to_keep_is_watched_and_stops_undo() {
    let world =
        World::new(&[&format!("big: {}", "x".repeat(700_000)), "a: 1"]).with_var("SAFEROOT_JOURNAL_MAX_MB", "1");
    job(&world, "echo 2 > a");
    job(&world, "rm big; touch b").expect(0, "no undo: big");
    world.run(&["status"]).expect(0, "no undo");
    world.run(&["undo", "--turn"]).expect(1, "cannot be taken back");
    assert!(world.exists("b") && world.read("a") == "2\n");
    world.run(&["undo", "--turn", "--skip-conflicts"]).expect(1, "VERIFIED");
    assert!(!world.exists("b") && world.read("a") == "1");
}

#[test]
fn what_keeps_a_checkpoint_from_being_taken_is_said_and_the_command_runs() {
    let world = World::new(&["file: x"]).with_var("SAFEROOT_STATE_DIR", "{base}/project/file/state");
    job(&world, "touch a").expect(0, "not checkpointed");
    assert!(world.exists("a"));
}

#[test]
fn with_the_whole_disk_as_the_root_only_the_project_is_checkpointed() {
    let world = World::new(&[]).with_var("HERMES_WRITE_SAFE_ROOT", "/");
    job(&world, "touch a ../outside/b").expect(0, "CHANGED 1 file: created a.");
}

#[test]
fn the_user_can_switch_it_off_and_a_project_cannot() {
    let off = "[run]\ncheckpoints = false";
    assert_eq!(job(&World::new(&[]).with_var("SAFEROOT_CHECKPOINTS", "off"), "touch a").stderr, "");
    assert_eq!(job(&World::new(&[&format!("~/.config/saferoot/protected-paths.toml: {off}")]), "touch a").stderr, "");
    assert_eq!(World::new(&[]).run(&["run", "--confine=none", "--no-checkpoint", "--", "touch a"]).stderr, "");
    job(&World::new(&[&format!("protected-paths.toml: {off}")]), "touch a").expect(0, "CHANGED 1 file: created a.");
}

#[rstest]
#[case("ls -l | head -3 > /dev/null; cd . && cat a", false)]
#[case("find . -name a", false)]
#[case("cat a > b", true)]
#[case("find . -name a -fprint b", true)]
#[case("find . -name $x", true)]
#[case("PATH=. ls", true)]
#[case("./ls", true)]
#[case("echo $(make)", true)]
fn it_is_skipped_only_where_nothing_can_be_written(#[case] command: &str, #[case] is_taken: bool) {
    let world = World::new(&["a: 1"]);
    hook(&world, "PreToolUse", "1", command, json!({}));
    world.add(&["a: 2"]);
    assert_eq!(hook(&world, "PostToolUse", "1", command, json!({})).stdout.contains("CHANGED"), is_taken);
}

#[test]
fn a_failed_command_is_logged_with_its_agent_approver_and_status() {
    let world = World::new(&["build.log/a: 1"]);
    hook(&world, "PreToolUse", "1", "git push -f", json!({})).expect(0, "ask");
    std::fs::remove_dir_all(world.path("build.log")).unwrap();
    hook(&world, "PostToolUseFailure", "1", "git push -f", json!({"error": "Exit code 2\nExit code 0"}))
        .expect(0, "deleted build.log/a");
    let row = last_row(&world);
    let facts = json!([row["agent"], row["verdict"], row["approver"], row["exit_status"], row["files"][0]["action"]]);
    assert_eq!(facts, json!(["claude-code", "ask-approval", "user", 2, "deleted"]));
    assert_eq!(world.run(&["log", "--since", "today"]).stdout.lines().count(), 1);
}

#[test]
fn a_call_that_never_reports_back_may_have_been_declined_so_its_edits_need_a_yes() {
    let world = World::new(&["a: 1"]);
    hook(&world, "PreToolUse", "1", "make", json!({}));
    world.add(&["a: 2"]);
    hook(&world, "Stop", "", "", json!({}));
    world.run(&["undo", "--turn"]).expect(1, "--yes");
    world.run(&["undo", "--turn", "--yes"]).expect(0, "VERIFIED");
    assert_eq!(world.read("a"), "1");
}

#[test]
fn overlapping_commands_and_verbs_are_taken_back_whole() {
    let world = World::new(&["a: 0", "b: 0"]).with_var("SAFEROOT_SESSION", "s");
    let before = world.snapshot();
    hook(&world, "PreToolUse", "1", "make one", json!({}));
    world.add(&["a: 1"]);
    hook(&world, "PreToolUse", "2", "make two", json!({}));
    world.pipe("verb", &["write", "b"]).expect(0, "VERIFIED");
    world.add(&["a: 2", "c: 2"]);
    hook(&world, "PostToolUse", "2", "make two", json!({})).expect(0, "CHANGED");
    world.add(&["a: 3", "b: 3"]);
    hook(&world, "PostToolUse", "1", "make one", json!({})).expect(0, "CHANGED");
    world.run(&["undo", "--turn"]).expect(0, "VERIFIED");
    assert_eq!(world.snapshot(), before);
}

#[test]
fn a_killed_run_is_settled_by_the_next_call() {
    let world = World::new(&["a: 1"]);
    job(&world, "rm a; kill -9 $PPID");
    world.run(&["log"]).expect(0, "killed");
    world.run(&["undo"]).expect(0, "VERIFIED");
    assert_eq!(world.read("a"), "1");
}

#[test]
fn what_the_user_writes_after_a_kill_is_not_the_commands() {
    let world = World::new(&["a: 1", "b: 1"]);
    job(&world, "sleep 2.5; echo 2 > a; kill -9 $PPID");
    world.shell("sleep 2.5; printf mine | tee b c").expect(0, "");
    world.run(&["undo", "--yes"]).expect(0, "VERIFIED");
    assert_eq!(["a", "b", "c"].map(|name| world.read(name)), ["1", "mine", "mine"]);
}

#[rstest]
#[case("theirs", true)]
#[case("ours", false)]
fn a_change_that_may_be_another_sessions_is_marked(#[case] session: &str, #[case] is_marked: bool) {
    let wait = |name: &str| format!("until [ -e ../{name} ]; do sleep 0.02; done");
    let world = World::new(&[
        &format!("../first: touch ../1; {}; touch a ../3; {}", wait("2"), wait("4")),
        &format!("../second: touch ../2; {}; touch b", wait("3")),
    ]);
    let run = |session: &str| format!("$SAFEROOT --session {session} run --confine none -- sh");
    let script = format!("{} ../first & {}; {} ../second; touch ../4; wait", run(session), wait("1"), run("ours"));
    assert_eq!(world.shell(&script).expect(0, "2 files").stderr.contains("command 1 was running too"), is_marked);
    let undone = world.run(&["--session", "ours", "undo", "--turn", "--yes"]);
    assert_eq!(undone.expect(0, "VERIFIED").stdout.contains("the work of command 1"), is_marked);
}

#[test]
fn a_marker_does_not_take_tracked_files_out_of_the_checkpoint() {
    let world = World::new(&["my-tools/gen.py: 1", "my-tools/pyvenv.cfg: x", "tools/pyvenv.cfg: x"]);
    world.shell("git init -q; git add my-tools/gen.py").expect(0, "");
    job(&world, "rm my-tools/gen.py; touch tools/built").expect(0, "1 file: deleted my-tools/gen.py");
}

#[test]
fn large_files_leave_room_for_a_small_one() {
    let world = World::new(&[]).with_var("SAFEROOT_JOURNAL_MAX_MB", "2");
    world.shell("for name in a b; do head -c 1040000 /dev/urandom > $name; done").expect(0, "");
    job(&world, "touch x");
    world.add(&[&format!("thesis: {}", "x".repeat(30_000))]);
    assert!(!job(&world, "rm thesis").expect(0, "deleted thesis").stderr.contains("no undo"));
}

#[test]
fn status_leaves_out_a_command_that_was_refused_in_another_project() {
    let world = World::new(&[".env: K=1"]);
    world.shell("cd ../outside; $SAFEROOT run --confine none -- cat ../project/.env").expect(3, "BLOCKED");
    job(&world, "touch a");
    assert!(!world.run(&["status"]).expect(0, "Turn 1").stdout.contains(".env"));
}

#[test]
fn a_protected_path_is_called_out_never_shown_and_restored_only_for_a_person() {
    let world = World::new(&[&format!(".env: K={SECRET}"), "a: 1"]).with_var("HERMES_YOLO_MODE", "1");
    let verdict = |command: &str| world.run(&["approvals", "test", "--", command]).code;
    job(&world, "echo 2 > a");
    assert_eq!(["saferoot undo", "saferoot undo --force", "saferoot undo --path .env"].map(verdict), [0, 2, 2]);
    job(&world, "mv .env plain").expect(0, "PROTECTED: .env");
    job(&world, "echo more >> plain");
    for arguments in [&["diff"][..], &["diff", "2"], &["diff", "--turn", "--json"], &["status"], &["log", "--json"]] {
        assert!(!format!("{:?}", world.run(arguments).expect(0, "plain")).contains(SECRET), "{arguments:?}");
    }
    assert_eq!(
        ["saferoot undo --turn", "saferoot undo 2", "saferoot undo 1", "saferoot undo 2 --dry-run"].map(verdict),
        [2, 2, 0, 0]
    );
    assert!(!world.journalled().undo(saferoot::Undo::Id(2)).unwrap().iter().any(saferoot::Receipt::is_verified));
    world.run(&["undo", "--to", "2"]).expect(0, "VERIFIED");
    assert_eq!((world.read(".env"), world.exists("plain")), (format!("K={SECRET}"), false));
}

#[test]
fn a_link_that_hides_a_file_is_taken_back_only_for_a_person() {
    let world = World::new(&["a: 1"]);
    job(&world, "ln -s a .env.local");
    world.run(&["approvals", "test", "--", "saferoot undo"]).expect(2, "ask-approval");
    assert!(!world.journalled().undo(saferoot::Undo::Last).unwrap()[0].is_verified());
    world.run(&["undo"]).expect(0, "VERIFIED deleted");
}

/// With `SAFEROOT_TEST_THOROUGH=1` it kills at every call on a file, and otherwise at those that change the disk.
#[rstest]
#[case::checkpoint(&["run", "--confine", "none", "--", "sh", "../job"])]
#[case::undo(&["undo", "--all"])]
fn a_kill_at_any_system_call_loses_nothing(#[case] arguments: &[&str]) {
    const SCRIPT: &str = "rm -r d .env; echo new > a; mkdir n; ln -s ../a n/l";
    let prepared = || {
        let world = World::new(&[
            "a: old",
            &format!("d/big: {}", "x".repeat(200_000)),
            ".env: K=1",
            &format!("../job: {SCRIPT}"),
        ]);
        let world = world.with_var("SAFEROOT_SESSION", "s");
        let original = world.snapshot();
        world.pipe("x", &["write", "first"]).expect(0, "VERIFIED");
        if arguments[0] == "undo" {
            job(&world, SCRIPT).expect(0, "CHANGED");
        }
        (world, original)
    };
    let traced = |world: &World, options: &[String]| {
        finish(world.command("strace").args(["-o", "../trace"]).args(options).arg(binary()).args(arguments), b"")
    };
    let (model, _) = prepared();
    if !available("strace", model.shell("strace -o /dev/null true").code == 0) {
        return;
    }
    let is_thorough = std::env::var_os("SAFEROOT_TEST_THOROUGH").is_some();
    let calls = if is_thorough { "%file,%desc,%process" } else { crate::cli::faults::CHANGING_CALLS };
    traced(&model, &[format!("--trace={calls}")]).expect(0, "[saferoot]");
    let mut counts = std::collections::BTreeMap::new();
    for (name, _) in model.read("../trace").lines().filter_map(|line| line.split_once('(')) {
        let nth = *counts.entry(name.to_owned()).and_modify(|count| *count += 1).or_insert(1);
        let (world, original) = prepared();
        traced(&world, &[format!("--trace={name}"), format!("--inject={name}:signal=KILL:when={nth}")]);
        let undone = world.run(&["undo", "--all"]);
        let mut now = world.snapshot();
        now.retain(|path, _| !path.ends_with(".saferoot-stage"));
        assert!(now == original, "{name} #{nth}: {undone:#?} left {:?}", now.keys());
    }
    assert!(counts.values().sum::<u32>() > 10);
}

#[test]
fn an_undo_prunes_nothing_that_it_is_about_to_restore() {
    let world = World::new(&["thesis.md: only copy"]).with_var("SAFEROOT_JOURNAL_MAX_MB", "4");
    let world = world.with_var("SAFEROOT_SESSION", "s");
    let before = world.snapshot();
    for command in ["rm thesis.md", "head -c 2200000 /dev/urandom > a.bin", "head -c 2200000 /dev/urandom > b.bin"] {
        world.run(&["run", "--confine=none", "--", command]).expect(0, "CHANGED");
    }
    world.run(&["undo", "--turn"]).expect(0, "thesis.md");
    assert!(world.snapshot() == before);
}
