//! The command line's contract: keys, layout and exit status.

use rstest::rstest;

use crate::support::World;

#[cfg(unix)]
#[test]
fn check_explains_a_refusal() {
    let world = World::new(&["keys -> {base}/home/.ssh", "~/.ssh/"]);
    let expected = "\
path    : keys/id_rsa
access  : write
verdict : protected  (exit 3)
rule    : ssh  (.ssh, built in, locked)
reason  : SSH keys grant access to other machines.
remedy  : Ask the user to make this change.
trace   :
  - {base}/project/keys is a link to {base}/home/.ssh
  - {base}/home/.ssh/id_rsa
";
    assert_eq!(world.run(&["check", "keys/id_rsa"]).expect(3, "").stdout, world.expand(expected));
    assert!(!world.exists("~/.local"));
}

#[test]
fn check_answers_each_line_in_order() {
    let ran = World::new(&[])
        .pipe(format!("\u{feff}a\r\n\n../b\n{}\n.env", "x".repeat(100_000)), &["check", "--stdin", "--json"]);
    let verdicts: Vec<_> = ran.expect(3, "").objects().iter().map(|object| object["verdict"].clone()).collect();
    assert_eq!(verdicts, ["allow", "invalid-path", "outside-root", "invalid-path", "protected"]);
}

#[cfg(unix)]
#[test]
fn a_refused_write_has_a_footer_and_the_keys_of_check() {
    let world = World::new(&[]);
    let receipt = world.pipe("x", &["--json", "write", "../outside/a"]).expect(3, "").json();
    let footer = "[saferoot] NOT WRITTEN {base}/outside/a: outside HERMES_WRITE_SAFE_ROOT ({base}/project). Write under {base}/project instead.";
    assert_eq!(receipt["footer"], world.expand(footer));
    for key in [
        "status", "path", "action", "bytes", "sha256", "notes", "resolved", "access", "verdict", "rule", "source",
        "reason", "remedy", "trace",
    ] {
        assert!(receipt.get(key).is_some(), "{key}");
    }
}

#[rstest]
#[case(&["write"], 1, "Usage")]
#[case(&["--json", "nonsense"], 1, "\"code\":\"invalid-input\"")]
#[case(&["write", ""], 3, "the path is empty")]
#[case(&["read", "missing"], 1, "missing: no such file")]
#[case(&["read", "missing", "--json"], 1, "\"code\":\"not-found\"")]
#[cfg_attr(unix, case(&["read", "/dev/stdin"], 3, "FIFO, socket or device"))]
#[case(&["read", "a", "--offset", "2", "--limit", "1"], 0, "two\n")]
#[case(&["edit", "a", "--old", "one", "--new", "-1", "--old", "two", "--new", "2"], 0, "+-1\n+2\n")]
#[case(&["write", "a", "--policy", "gone.toml"], 1, "NOT WRITTEN")]
#[case(&["rm", "missing", ".env"], 3, "no such file")]
#[case(&["rules"], 0, "write roots from HERMES_WRITE_SAFE_ROOT")]
#[case(&["info", "a"], 0, "bytes   : 8")]
#[case(&["completions", "bash"], 0, "complete -F")]
fn outcomes(#[case] arguments: &[&str], #[case] code: i32, #[case] text: &str) {
    World::new(&["a: one\ntwo\n"]).run(arguments).expect(code, text);
}

#[cfg(unix)]
#[test]
fn a_closed_pipe_is_quiet() {
    let ran = World::new(&[]).shell("seq 200000 > a; { $SAFEROOT read a; echo $? > status; } | head -1; cat status");
    assert_eq!((ran.stdout.as_str(), ran.stderr.as_str()), ("1\n0\n", ""));
}

#[test]
fn names_that_are_not_text_are_shown_escaped() {
    if cfg!(target_os = "linux") {
        World::new(&[])
            .shell(r#"echo x | $SAFEROOT write "$(printf 'a\377')" >/dev/null; $SAFEROOT ls"#)
            .expect(0, "a\\xff\n");
    }
}

#[test]
fn bad_usage_blocks_only_when_the_subcommand_is_the_hook() {
    let world = World::new(&[]);
    let exit = |words: &[&str]| world.run(words).code;
    assert_eq!([exit(&["mkdir", "hook", "--no"]), exit(&["--root", "hook", "ls", "--no"])], [1, 1]);
    assert_eq!([exit(&["--no", "hook", "codex"]), exit(&["--root", "ls", "hook", "nobody"])], [2, 2]);
}

#[test]
fn a_pattern_that_cannot_match_is_warned_of() {
    let rule = "[[rule]]\nid = 'r'\npaths = ['^secret.+$']\ndeny = ['write']\nreason = 'r'\n";
    let world = World::new(&[&format!("protected-paths.toml: {rule}")]);
    for arguments in [&["rules"][..], &["check", "a"], &["doctor"]] {
        world.run(arguments).expect(0, "protected-paths.toml: line 3");
    }
    assert_eq!(world.run(&["--json", "check", "a"]).objects().len(), 1);
}
