//! What the author of an agent's tools relies on.

use std::io::BufRead;

use saferoot::{Code, Guard, LogFilter, Undo, WriteOptions};

use crate::support::{World, code, verified};

/// A guard for one user's folder in the project. All share a journal, and a session's name.
fn users(world: &World, folder: &str) -> Guard {
    Guard::builder().environment(world.environment()).project(folder).session("chat").build().unwrap()
}

#[test]
fn guards_with_other_roots_are_kept_apart() {
    let world = World::new(&["one/a: old", "two/a: old"]);
    let (one, two) = (users(&world, "one"), users(&world, "two"));
    let id = verified(one.write("a", "new")).id().unwrap();
    assert!(!one.write("../lost", "x").is_verified());
    let _ = verified(two.write("b", "new"));
    assert!(two.end_turn().unwrap().all_landed() && two.end_turn().unwrap().all_landed());
    assert!(two.why(None).unwrap().is_none() && two.diff(Undo::Id(id)).is_err() && two.undo(Undo::Id(id)).is_err());
    assert_eq!(two.log(&LogFilter::new()).unwrap().len(), 1);
    assert_eq!(two.status(9).unwrap()[0].events.len(), 1);

    assert!(one.turn_report().unwrap().to_string().contains("lost"));
    assert_eq!(one.why(None).unwrap().unwrap().rule(), Some("safe-root"));
    one.undo(Undo::Turn).unwrap();
    assert!(world.read("one/a") == "old" && world.exists("two/b"));
    world.run(&["log"]).expect(0, "lost").expect(0, "two/b");
}

#[test]
fn with_no_journal_a_failed_write_is_in_the_footer_and_a_hidden_file_stays() {
    let world = World::new(&[".env.local: KEY=1\n"]);
    let guard = world.guard();
    assert_eq!(code(&guard.write(".env.local", "OTHER=2\n")), Some(Code::Hidden));
    assert!(
        !guard.dry_run().write("../a", "x").is_verified()
            && !guard.with_session("other").write("../b", "x").is_verified()
    );
    assert_eq!(guard.turn_report().unwrap().lines.len(), 1);
    let _ = verified(guard.forced().write(".env.local", "OTHER=2\n"));
    assert!(guard.turn_report().unwrap().all_landed());
    let _ = guard.reject("c", "it is too long");
    assert!(guard.end_turn().unwrap().to_string().contains("too long") && guard.turn_report().unwrap().all_landed());
}

#[test]
fn a_read_gives_the_hash_that_a_write_expects() {
    let world = World::new(&[".env: API_TOKEN=t9Kq2mXw7Rb4Zc1v\n", "log: t9Kq2mXw7Rb4Zc1v\n"]);
    let guard = users(&world, ".");
    let (text, sha256) = guard.read_text_with_hash("log").unwrap();
    assert_eq!(text, "[masked:API_TOKEN]\n");
    let _ = verified(guard.write_with("log", &b""[..], &WriteOptions::new().expect_sha256(sha256)));
}

#[test]
fn the_tool_set_answers_every_call() {
    let world = World::new(&["a: one\ntwo\nthree\nfour\n"]);
    let guard = users(&world, ".");
    let tools = guard.tools();
    let shortened = r#"{"path": "a", "content": "one\n# ... rest unchanged ...\n"}"#;
    for (name, arguments) in [("write_file", shortened), ("write_file", "{"), ("absent", ""), ("undo", "[]")] {
        assert!(tools.call(name, arguments).is_error, "{name} {arguments}");
    }
    assert!(tools.call("turn_footer", "").text.contains("rest of the file unchanged"));
    assert!(!tools.call("delete_file", r#"{"path": "a"}"#).is_error && !tools.call("undo", "").is_error);
    assert!(tools.read_only().call("delete_file", r#"{"path": "a"}"#).is_error && world.exists("a"));
    assert!(tools.openai().iter().all(|tool| tool["function"]["parameters"]["type"] == "object"));
    assert!(format!("{tools:?}").len() < 2000);
}

#[test]
fn a_guard_fits_the_standard_librarys_traits() {
    let world = World::new(&["a: 1\n2\n3\n4\n"]);
    let lines = world.guard().open("a").unwrap().from_line(2).at_most_lines(2).lines();
    assert_eq!(lines.collect::<Result<Vec<_>, _>>().unwrap(), ["2", "3"]);
    let kind = |path| std::io::Error::from(world.guard().read(path).unwrap_err()).kind();
    assert_eq!([kind(".env"), kind("absent")], [std::io::ErrorKind::PermissionDenied, std::io::ErrorKind::NotFound]);
}

#[test]
fn a_project_must_exist_and_a_read_root_starts_no_command() {
    let builder = |world: &World| Guard::builder().environment(world.environment().with_program("/bin/true"));
    let world = World::new(&[]);
    assert_eq!(builder(&world).project("absent").build().unwrap_err().code(), Code::NotFound);
    assert_eq!(builder(&world).read_root(".").build().unwrap().command().unwrap_err().code(), Code::Unsupported);
}
