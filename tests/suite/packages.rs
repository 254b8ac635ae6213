//! saferoot as a package manager delivers it, and as a binding embeds it.

use rstest::rstest;
use saferoot::{Approvals, CommandVerdict};

use crate::support::World;

#[rstest]
fn a_package_runner_hides_nothing(
    #[values(
        "uvx saferoot",
        "uvx --from git+https://example.com/saferoot saferoot",
        "uv tool run saferoot==0.1",
        "pipx run --spec . saferoot",
        "python3 -m saferoot --root .",
        "uv run python -Im saferoot",
        "python -m pipx run saferoot",
        "npx -y saferoot@latest",
        "npx ./saferoot-0.1.0.tgz",
        "npm exec -- saferoot",
        "pnpm dlx saferoot",
        "yarn run saferoot",
        "bunx saferoot",
        "node node_modules/saferoot/saferoot.js"
    )]
    runner: &str,
) {
    let world = World::new(&[]);
    let verdict = |words: &str| Approvals::new(&world.guard()).test(&format!("{runner} {words}")).unwrap().verdict;
    assert_eq!(verdict("uninstall codex"), CommandVerdict::Protected);
    assert_eq!(verdict("log"), CommandVerdict::Allow);
}

#[rstest]
#[case("python -m pip uninstall -y saferoot", CommandVerdict::Protected)]
#[case("uv tool uninstall saferoot", CommandVerdict::Protected)]
#[case("npm rm -g saferoot", CommandVerdict::Protected)]
#[case("npx -c 'saferoot uninstall codex'", CommandVerdict::Protected)]
#[case("python tool.py -m saferoot uninstall", CommandVerdict::Allow)]
#[case("npx jest -c saferoot", CommandVerdict::Allow)]
fn removing_the_package_loosens_the_guard(#[case] command: &str, #[case] expected: CommandVerdict) {
    let world = World::new(&[]);
    assert_eq!(Approvals::new(&world.guard()).test(command).unwrap().verdict, expected);
}
