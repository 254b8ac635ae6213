//! Help and JSON output, held to the files in `snapshots/`. `UPDATE_EXPECT=1 cargo test snapshots` rewrites those.

use expect_test::expect_file;
use regex_lite::Regex;

use crate::support::World;

/// A copy of the suite runs as a user who cannot reach the source.
fn has_source() -> bool {
    std::env::var_os("SAFEROOT_TEST_BINARY").is_none()
}

#[test]
fn help() {
    let world = World::new(&[]);
    let page = |words: &[&str]| format!("$ saferoot {}\n{}\n", words.join(" "), world.run(words).expect(0, "").stdout);
    let all = page(&["help"]);
    let mut pages = page(&["--help"]) + &all;
    for command in Regex::new(r"(?m)^  ([a-z]+) ").unwrap().captures_iter(&all) {
        // The global options are the same on every page.
        pages += &Regex::new(r"Global options:\n(?:  .*\n)*\n?").unwrap().replace(&page(&[&command[1], "-h"]), "");
    }
    if has_source() {
        expect_file!["snapshots/help.txt"].assert_eq(&pages);
    }
}

#[test]
fn json() {
    let world = World::new(&["a.txt: one\n", ".env: NAME=x\n"]).with_var("SAFEROOT_SESSION", "night");
    world.chmod("a.txt", 0o644);
    let mut shown = String::new();
    for line in [
        "check a.txt .env",
        "read a.txt",
        "read missing",
        "ls",
        "info a.txt",
        "search one",
        "env keys .env",
        "write b.txt",
        "write ../outside/b.txt",
        "edit a.txt --old one --new two",
        "mv b.txt c.txt",
        "rm c.txt",
        "approvals test -- git push --force",
        "footer",
        "why",
        "diff --turn",
        "status",
        "undo",
        "log",
        "nonsense",
    ] {
        let words: Vec<_> = ["--json"].into_iter().chain(line.split(' ')).collect();
        let ran = world.pipe("new\n", &words);
        shown += &format!("$ saferoot --json {line}  # exit {}\n{}\n", ran.code, ran.stdout);
    }
    let times = Regex::new(r#""\d{4}-\d\d-\d\dT[^"]*"|\b\d{10,}(\.\d+)?"#).unwrap();
    let shown = times.replace_all(&shown, "TIME").replace(&world.expand("{base}"), "");
    if has_source() {
        expect_file!["snapshots/json.txt"].assert_eq(&shown);
    }
}
