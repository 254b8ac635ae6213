//! saferoot as a package manager delivers it, and as a binding embeds it.

use rstest::rstest;
use saferoot::{Access, Approvals, CommandVerdict, Environment, Guard, Verdict};

use crate::support::{World, binary, finish};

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

/// The program that the installed hook starts.
fn hook_program(world: &World) -> String {
    let settings: serde_json::Value = serde_json::from_str(&world.read("~/.claude/settings.json")).unwrap();
    let command = settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"].as_str().unwrap();
    command.split(' ').next().unwrap().to_owned()
}

#[rstest]
#[case("~/bin/saferoot")]
#[case("PATH=~/bin saferoot")]
fn install_records_the_link_that_an_upgrade_keeps(#[case] start: &str) {
    let world = World::new(&[]);
    world.shell("mkdir ~/bin ~/old && cp $SAFEROOT ~/old/saferoot && ln -s ../old/saferoot ~/bin").expect(0, "");
    world.shell(&format!("{start} install claude-code")).expect(0, "");
    assert_eq!(hook_program(&world), world.expand("{base}/home/bin/saferoot"));
    for name in ["bin", "old"] {
        world.shell(&format!("{start} check ~/{name}/saferoot")).expect(3, "guard");
    }
}

#[rstest]
#[case(".npm/_npx/5c1e/bin")]
#[case(".cache/uv/archive-v0/Qm7x/bin")]
#[case(concat!("installs/saferoot/", env!("CARGO_PKG_VERSION")))]
fn install_copies_a_program_that_will_go_away(#[case] folder: &str) {
    let world = World::new(&[]);
    let install =
        format!("mkdir -p ~/{folder} && cp $SAFEROOT ~/{folder}/saferoot && ~/{folder}/saferoot install claude-code");
    world.shell(&format!("{install} --dry-run")).expect(0, "");
    assert!(!world.exists("~/.local/share"));
    world.shell(&format!("{install} && rm -r ~/{folder}")).expect(0, "");
    world.run(&["doctor"]).expect(0, "installed, and it refused a test call");
    world.run(&["check", &hook_program(&world)]).expect(3, "guard");
}

#[test]
fn a_guard_with_no_home_variable_has_the_home_rules() {
    let world = World::new(&[]);
    let home = world.shell("getent passwd $(id -u) | cut -d: -f6").stdout;
    let guard = Guard::builder().environment(Environment::new(world.path("."))).build().unwrap();
    let decision = guard.check(format!("{}/.aws/credentials", home.trim()), Access::Read);
    assert_eq!(decision.verdict, Verdict::Protected);
}

#[test]
fn a_command_has_its_guards_limits() {
    let world = World::new(&["sub/"]);
    let environment = world.environment().with_program(binary());
    let guard = Guard::builder().environment(environment).root("sub").build().unwrap();
    let check = |path: &str| finish(guard.command().unwrap().args(["check", path]), b"").code;
    assert_eq!([check("sub/a"), check("a")], [0, 3]);
    assert_eq!(guard.check(binary(), Access::Write).verdict, Verdict::Protected);
}

#[test]
fn an_agent_cannot_answer_its_own_questions() {
    let world = World::new(&[]);
    let judged = Approvals::new(&world.guard()).test("saferoot run --channel ask -- true").unwrap();
    assert_eq!(judged.verdict, CommandVerdict::Protected);
}
