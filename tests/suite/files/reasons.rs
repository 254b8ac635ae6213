//! What a verdict says for itself.

use rstest::rstest;
use saferoot::Access::{self, Read, Write};
use saferoot::Guard;

use crate::support::World;

#[rstest]
#[case(Read, "a/.env", "dotenv", false)]
#[case(Write, "~/.ssh/.env", "ssh", true)]
#[case(Read, "l/.env", "ssh", true)]
fn the_strongest_rule_is_named(#[case] access: Access, #[case] path: &str, #[case] rule: &str, #[case] locked: bool) {
    let decision = World::new(&["l/", "~/.ssh -> ../project/l"]).guard().check(path, access);
    assert_eq!((decision.rule.as_deref(), decision.locked), (Some(rule), locked));
    assert_eq!(decision.source.as_deref(), Some("built in"));
}

#[test]
fn an_overlay_names_its_file_and_first_pattern() {
    let rule = "[[rule]]\nid = 'x'\npaths = ['z', '*.pem', 'a.*']\ndeny = ['read', 'write']\nreason = 'No.'";
    let world = World::new(&[&format!("protected-paths.toml: {rule}")]);
    let [read, write] = [Read, Write].map(|access| world.guard().check("a.pem", access));
    assert_eq!(read.pattern.as_deref(), Some("*.pem"));
    assert_eq!(read.source.unwrap(), world.expand("{base}/project/protected-paths.toml"));
    assert_eq!(read.remedy.unwrap(), "Ask the user for what you need from it.");
    assert_eq!(write.remedy.unwrap(), "Ask the user to make this change.");
}

#[rstest]
#[case(&["a"], Write, "safe-root", "Write under {base}/project/a instead.")]
#[case(&["a", "b", "a"], Write, "safe-root", "Write under {base}/project/a or {base}/project/b instead.")]
#[case(&["../outside"], Write, "safe-root", "The roots in force have no folder in common. Ask the user which is meant.")]
#[case(&["a"], Read, "read-root", "Read under {base}/project/a instead.")]
fn a_path_outside_is_told_where_to_go(
    #[case] roots: &[&str],
    #[case] access: Access,
    #[case] rule: &str,
    #[case] remedy: &str,
) {
    let world = World::new(&[]);
    let mut builder = Guard::builder().environment(world.environment());
    for root in roots {
        builder = if access == Read { builder.read_root(root) } else { builder.root(root) };
    }
    let decision = builder.build().unwrap().check("elsewhere", access);
    assert_eq!((decision.rule.unwrap(), decision.remedy.unwrap()), (rule.to_owned(), world.expand(remedy)));
}

#[test]
fn a_root_cannot_be_removed_and_says_so() {
    let footer = World::new(&[]).guard().remove(".").footer();
    assert!(footer.contains("cannot itself be moved or deleted"), "{footer}");
}

#[rstest]
#[case(&[".env: x", "l -> .env"], &["{base}/project/l is a link to .env", "{base}/project/.env"])]
#[case(&["l: x", ".env -> l"], &["{base}/project/l", "{base}/project/.env leads here"])]
#[case(&[".env: x", "l => .env"], &["{base}/project/l", "it is the same file as {base}/project/.env"])]
fn the_trace_shows_how_a_rule_applies(#[case] tree: &[&str], #[case] trace: &[&str]) {
    let world = World::new(tree);
    assert_eq!(world.guard().check("l", Read).trace, trace.iter().map(|line| world.expand(line)).collect::<Vec<_>>());
}

#[test]
fn a_link_loop_resolves_to_nothing() {
    let decision = World::new(&["a -> a"]).guard().check("a", Read);
    assert_eq!((decision.resolved, decision.trace.len()), (None, 8));
}

#[rstest]
fn links_are_followed_as_far_as_the_kernel_follows_them(#[values(40, 41)] links: usize) {
    let world = World::new(&["0: x"]);
    for link in 1..=links {
        world.add(&[&format!("{link} -> {}", link - 1)]);
    }
    assert_eq!(world.guard().read(links.to_string()).is_ok(), links == 40);
}

#[test]
fn a_failed_change_names_the_resolved_path() {
    let world = World::new(&["d/", "l -> d"]);
    let footer = world.guard().remove("l/gone").footer();
    assert!(footer.contains(&world.expand("{base}/project/d/gone")), "{footer}");
}

#[rstest]
fn a_policy_file_may_have_one_mebibyte(#[values(1 << 20, (1 << 20) + 1)] bytes: usize) {
    let world = World::new(&[&format!("protected-paths.toml: {}", "#".repeat(bytes))]);
    assert_eq!(Guard::builder().environment(world.environment()).build().is_ok(), bytes == 1 << 20);
}
