//! Rules that take their patterns from an ignore file.

use rstest::rstest;
use saferoot::Access;

use crate::support::{SECRET, World};

fn policy(name: &str) -> String {
    format!(
        "protected-paths.toml: [[rule]]\nid = 'mine'\npaths_from = '{name}'\ndeny = ['read']\nreason = 'Private.'\n"
    )
}

#[rstest]
#[case("\u{feff}dumps/\r\n# a.txt\r\n\r\n*.key  \r\n!public.key\r\n")]
#[case("!public.key\n*.key\n")]
#[case("dumps\n!dumps/public.key\n")]
#[case("dumps/*\n!dumps/public.key\n")]
#[case("*\n!*/\n!*.txt\n")]
#[case("/var\n/a.key\nsub/a.txt\n~/a.txt\n")]
#[case("\\#1\n\\!a\n{a,b}.key\n[a\n../x\n**/sub/*.key\n")]
fn the_patterns_mean_what_they_mean_to_git(#[case] patterns: &str) {
    let names =
        ["a.txt", "a.key", "public.key", "dumps/a.txt", "dumps/public.key", "sub/a.key", "sub/a.txt", "#1", "!a"];
    let world = World::new(&[&policy(".gitignore"), &format!(".gitignore: {patterns}")]);
    for name in names {
        world.add(&[&format!("{name}: x")]);
    }
    let ignored = world.shell("git init -q; git ls-files --others --ignored --exclude-standard").stdout;
    let guard = world.guard();
    for name in names {
        assert_eq!(!guard.check(name, Access::Read).is_allowed(), ignored.lines().any(|line| line == name), "{name}");
    }
    assert!(!guard.check(".gitignore", Access::Write).is_allowed());
}

#[test]
fn a_negation_does_not_lift_the_rules_own_paths() {
    let world = World::new(&[&(policy("sub/list") + "paths = ['a']"), "sub/list: !a\n/b\n"]);
    let codes = ["sub/a", "sub/b", "b"].map(|name| world.run(&["check", "--read", name]).code);
    assert_eq!(codes, [3, 3, 0]);
    world.run(&["check", "--read", "sub/b"]).expect(3, "sub/list");
}

#[rstest]
#[case(".env", "protected")]
#[case("link", "protected")]
#[case("hard", "protected")]
#[case("../outside/list", "own folder")]
#[case("{base}/outside/list", "own folder")]
#[case("out/list", "own folder")]
#[case("absent", "cannot read")]
#[case("fifo", "not a regular file")]
fn a_cloned_policy_cannot_have_a_secret_printed(#[case] name: &str, #[case] cause: &str) {
    let files = [".env", "../outside/list"].map(|name| format!("{name}: {SECRET}"));
    let world = World::new(&[&files[0], &files[1], "link -> .env", "hard => .env", "out -> ../outside", "fifo|"]);
    world.add(&[&policy(&world.expand(name))]);
    let ran = world.run(&["rules"]);
    assert!(!format!("{:?}", ran.expect(1, cause)).contains(SECRET));
}

#[test]
fn ignore_files_have_a_limit_together() {
    let patterns: String = (0..20_000).map(|number| format!("*.e{number}\n")).collect();
    let world = World::new(&[&policy("a"), &format!("a: {patterns}"), &format!("b: {patterns}")]);
    world.run(&["check", "--read", "x.e7"]).expect(3, "mine");
    world.add(&[&(policy("a") + &policy("b").replace("protected-paths.toml: ", ""))]);
    world.run(&["check", "--read", "x.e7"]).expect(1, "at most 256 KB together");
}

#[test]
fn doctor_points_out_an_ignore_file_that_no_rule_uses() {
    let world = World::new(&[&policy(".aiignore"), ".aiignore: a", ".cursorignore: b"]);
    let report = world.run(&["doctor"]).stdout;
    let unused: Vec<_> = report.lines().filter(|line| line.contains("no rule uses")).collect();
    assert!(unused.len() == 1 && unused[0].contains(".cursorignore"), "{report}");
}
