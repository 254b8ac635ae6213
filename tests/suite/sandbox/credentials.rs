//! A credential for its own program, the home's secrets at level `writes`, and remedies that work when applied.

use rstest::rstest;

use crate::support::{World, available};

const TOKEN: &str = "c5Rn8vKq2Xw7Lm4tZb9d";
const PROBE: &str = "#!/bin/sh\ncat ~/.config/gh/hosts.yml 2>/dev/null || echo closed";
const POLICY: &str = "~/.config/saferoot/protected-paths.toml";

fn signed_in() -> Option<World> {
    let files = [
        format!("~/.config/gh/hosts.yml: oauth_token: {TOKEN}"),
        format!("../outside/gh: {PROBE}"),
        format!("tools/gh: {PROBE}"),
    ];
    let world = World::new(&files.each_ref().map(String::as_str));
    world.shell("chmod +x ../outside/gh tools/gh; mkdir ~/.claude; git init -q");
    let path = format!("{{base}}/outside:{}", world.vars["PATH"]);
    let is_confined = world.run(&["run", "--confine", "full", "--", "true"]).code == 0;
    available("full confinement", is_confined).then(|| world.with_var("PATH", &path))
}

#[rstest]
fn only_a_line_that_cannot_pass_it_on_gets_the_credential(#[values("full", "writes")] level: &str) {
    let Some(world) = signed_in() else { return };
    let is_opened = |line: &&str| {
        let ran = world.run(&["run", "--confine", level, "--", line]);
        assert!(!ran.stdout.contains(TOKEN), "{line}");
        ran.stdout.contains("oauth_token: [masked:")
    };
    assert!(!is_opened(&"gh pr list"));
    world.run(&["setup", "--yes"]).expect(0, "read = [\"~/.config/gh\"]");
    world.run(&["setup", "--yes"]);
    assert_eq!(world.read(POLICY).matches("[[run.program]]").count(), 1);
    let opened = [
        "gh pr list | sort | head -n 9",
        "cd tools && gh pr create --body \"$(echo hi)\"",
        "git status -s; gh pr merge",
    ];
    let closed = [
        "sh tools/gh",
        "tools/gh pr list",
        "gh pr list; sh -c 'python3 -V'",
        "gh pr list; grep -r x ~",
        "gh pr list; cp -r ~/.config copy",
        "gh pr list; cat $FILE",
        "GH_PAGER=x gh pr list",
        "gh extension exec x",
        "gh gist create ~/.config",
        "git -c a.b=c status; gh pr list",
    ];
    let wrong = opened.into_iter().filter(|line| !is_opened(line)).chain(closed.into_iter().filter(is_opened));
    assert_eq!(Vec::from_iter(wrong), [""; 0]);
    world.add(&["~/.config/git/config: [include]\npath = more", "~/.config/git/more: [core]\nhooksPath = .husky"]);
    assert!(!is_opened(&"git commit; gh pr list"));
    world.shell("rm ~/.config/git/more; git config core.hooksPath .husky");
    assert!(!is_opened(&"git commit; gh pr list") && is_opened(&"gh pr list"));
}

#[test]
fn level_writes_hides_the_homes_secrets_under_every_name() {
    let files = ["~/.aws/credentials: secret", "~/keys -> .aws", "~/twin => ~/.aws/credentials", "~/notes: plain"];
    let world = World::new(&files);
    world.add(&["job.sh: cat ~/.aws/credentials ~/keys/credentials ~/twin; cat ~/notes; echo new > f; cat f"]);
    assert_eq!(world.run(&["run", "--confine", "writes", "--", "sh", "job.sh"]).stdout, "plainnew\n");
}

#[rstest]
#[case("echo x > \"$HOME/Shared Drive/out.csv\"", "Shared Drive\"]")]
#[case("echo x >> ~/todo.txt", "todo.txt\"]")]
#[case("grep -q oauth ~/.config/gh/hosts.yml", "gh\"]")]
fn the_remedy_is_narrow_and_works(
    #[case] script: &str,
    #[case] granted: &str,
    #[values("full", "writes")] level: &str,
) {
    let Some(world) = signed_in() else { return };
    world.add(&["~/Shared Drive/", "~/todo.txt: a", &format!("job.sh: {script}")]);
    let run = || world.run(&["run", "--confine", level, "--", "sh", "job.sh"]);
    let hint = run().stderr;
    let setting = hint.split_once(" put ").and_then(|(_, rest)| rest.split_once(" under [run]")).expect(&hint).0;
    assert!(setting.ends_with(granted), "{hint}");
    world.add(&[&format!("{POLICY}: [run]\n{setting}")]);
    run().expect(0, "");
}

#[test]
fn a_file_that_is_left_in_the_private_tmp_is_kept_and_named() {
    let Some(world) = signed_in() else { return };
    let said = world.run(&["run", "--", "echo totals > /tmp/report.csv"]).stderr;
    let path = std::path::Path::new(said.trim_end().rsplit(' ').next().unwrap());
    assert_eq!(std::fs::read_to_string(path).unwrap(), "totals\n");
    std::fs::remove_dir_all(path.parent().unwrap()).unwrap();
}

#[rstest]
fn a_worktree_that_is_the_root_is_not_half_removed(
    #[values("git worktree remove .", "git -C ../../project worktree remove $PWD")] line: &str,
) {
    let Some(world) = signed_in() else { return };
    world.shell("git -c user.name=a -c user.email=a commit -q --allow-empty -m a; git worktree add -q ../outside/side");
    let line = line.replace("$PWD", "{base}/outside/side");
    let ran =
        world.shell(&world.expand(&format!("cd ../outside/side; HERMES_WRITE_SAFE_ROOT=$PWD $SAFEROOT run -- {line}")));
    assert!(
        ran.code == 3 && world.exists(".git/worktrees/side/HEAD") && world.exists("../outside/side/.git"),
        "{ran:?}"
    );
}
