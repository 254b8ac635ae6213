//! A file that may be written but not read gives nothing away.

use rstest::rstest;

use crate::support::{SECRET, World, finish};

#[test]
fn no_verb_shows_a_secret() {
    let content = format!("TOKEN={SECRET}\nOTHER=1\n");
    let world = World::new(&[&format!("app/.env.local: {content}"), "link -> app/.env.local", "folder-link -> app"])
        .with_var("SAFEROOT_SESSION", "s");
    let hash = world.shell("(sha256sum || shasum -a 256) < app/.env.local").stdout[..64].to_owned();
    let mut seen = String::new();
    for path in ["app/.env.local", "link", "folder-link/.env.local", "app", "."] {
        let patches = [
            format!("*** Update File: {path}\n-OTHER=1\n+OTHER=2\n"),
            format!("*** Update File: {path}\n-TOKEN=hunter\n"),
            format!("*** Move File: {path} -> open\n"),
            format!("*** Delete File: {path}\n"),
            format!("diff --git a/{path} b/open\ncopy from {path}\ncopy to open\n"),
            format!("--- a/{path}\n+++ /dev/null\n@@ -1 +0,0 @@\n-TOKEN=hunter\n"),
        ];
        let mut verbs: Vec<(&str, Vec<&str>)> = vec![
            ("", vec!["read", path]),
            ("", vec!["check", "--read", path]),
            ("", vec!["info", path]),
            ("", vec!["ls", path]),
            ("", vec!["search", "TOKEN", path]),
            ("", vec!["search", "--no-ignore", "-g", "*.local", ".", path]),
            ("", vec!["edit", path, "--old", "OTHER=1", "--new", "OTHER=2"]),
            ("", vec!["edit", path, "--old", "TOKEN=x", "--new", "", "--dry-run"]),
            ("NEW=1\n", vec!["write", path]),
            ("", vec!["write", "--append", path]),
            ("", vec!["write", path, "--expect-sha256", &hash]),
            ("1", vec!["env", "set", path, "OTHER"]),
            ("", vec!["env", "unset", path, "OTHER"]),
            ("", vec!["mv", path, "open"]),
            ("", vec!["rm", "-r", path]),
        ];
        verbs.extend(patches.iter().map(|patch| (patch.as_str(), vec!["patch"])));
        for (input, verb) in verbs {
            for (input, arguments) in
                [(input, verb.clone()), ("", vec!["read", "open"]), ("", vec!["search", "TOKEN"]), ("", vec!["undo"])]
            {
                let ran = world.pipe(input, &[&["--json"], &arguments[..]].concat());
                seen += &(ran.stdout + &ran.stderr);
            }
            assert_eq!(world.read("app/.env.local"), content, "{verb:?}");
        }
    }
    seen += &world.shell("$SAFEROOT log --json; $SAFEROOT why; $SAFEROOT footer || :").stdout;
    assert!(seen.contains("VERIFIED") && !seen.contains(SECRET) && !seen.contains(&hash[..12]));
    let database = std::fs::read(world.path("~/.local/state/saferoot.journal/journal.db")).unwrap();
    assert!(!String::from_utf8_lossy(&database).contains(SECRET));
}

#[test]
fn overwriting_unseen_content_says_so_and_can_be_undone() {
    let world = World::new(&[".env.local: A=1"]);
    world.pipe("A=***\n", &["--mask", "write", ".env.local"]).expect(1, "masked");
    world.pipe("B=2\n", &["write", ".env.local"]).expect(0, "unseen content was replaced");
    world.run(&["undo"]).expect(0, "VERIFIED restored");
    world.pipe("B=2\n", &["write", "--append", ".env.local"]).expect(0, "a line break was added");
    assert_eq!(world.read(".env.local"), "A=1\nB=2\n");
}

#[rstest]
fn a_shell_reads_back_the_value_that_was_set(
    #[values(".env.local", ".envrc")] file: &str,
    #[values("plain", "a b #c", "it's \"$HOME\" `x` \\ .", "two\nlines\n", "", "~é&;")] value: &str,
) {
    let world = World::new(&[&format!("{file}: KEY='old\nvalue'\nOTHER=1\n")]);
    world.pipe(format!("{value}\n"), &["env", "set", file, "KEY"]).expect(0, "VERIFIED");
    let script = format!(". ./{file}; printf %s \"$KEY|$OTHER\"");
    assert_eq!(finish(world.command("sh").args(["-c", &script]), b"").stdout, format!("{value}|1"));
    world.run(&["env", "unset", file, "KEY"]).expect(0, "VERIFIED");
    assert_eq!(world.read(file), "OTHER=1\n");
}
