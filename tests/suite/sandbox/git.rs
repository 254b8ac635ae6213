//! Git works under `run`, and no command can make it start a program later.

use rstest::rstest;

use crate::sandbox::confine::{confinable, hiding_dotenv, inside};
use crate::support::{SECRET, World};

/// A project with one commit, and beside it a repository `../outside/lib` with a tracked dotenv file.
fn repository(entries: &[&str]) -> Option<World> {
    let world = confinable(entries)?;
    world.add(&["~/.gitconfig: [user]\nname = t\nemail = t@example.com\n[protocol \"file\"]\nallow = always\n"]);
    let script = "git add -A; git commit -qm first; git branch -M main
        git init -qb main ../outside/lib; cd ../outside/lib; echo A=1 > .env.test; git add -A; git commit -qm lib";
    world.shell(script).expect(0, "");
    Some(world)
}

/// Runs a script that must succeed with no word from saferoot but what changed.
#[track_caller]
fn quietly(world: &World, script: &str) -> String {
    let ran = inside(world, "full", script);
    let remarks = ran.stderr.lines().filter(|line| line.starts_with("[saferoot]") && !line.contains("] CHANGED"));
    assert!(ran.code == 0 && remarks.count() == 0, "{ran:#?}");
    ran.stdout
}

fn setting(world: &World, key: &str) -> String {
    world.shell(&format!("git config {key} || true")).stdout.trim().to_owned()
}

#[test]
fn remotes_and_tracking_branches_are_saved() {
    let Some(world) = repository(&[]) else { return };
    quietly(&world, "git remote add lib ../outside/lib; git fetch -q lib; git branch -q --track other lib/main");
    assert_eq!([setting(&world, "remote.lib.url"), setting(&world, "branch.other.remote")], ["../outside/lib", "lib"]);
    quietly(&world, "git remote remove lib");
    assert!(!world.read(".git/config").contains("lib"));
}

#[rstest]
#[case("git config core.fsmonitor ./x", "core.fsmonitor")]
#[case("git config alias.st '!x'", "alias.st")]
#[case("git remote add a 'ext::sh -c x'", "remote.a.url")]
#[case("printf '[include]\\npath = ../x\\n' >> .git/config", "include.path")]
fn a_setting_that_starts_a_program_is_dropped_and_named(#[case] script: &str, #[case] key: &str) {
    let Some(world) = repository(&[]) else { return };
    inside(&world, "full", &format!("git config pull.rebase true; {script}")).expect(0, "NOT SAVED").expect(0, key);
    assert_eq!([setting(&world, "pull.rebase"), setting(&world, key)], ["true", ""]);
}

#[test]
fn what_the_user_sets_meanwhile_is_kept() {
    let job = "../script: git config pull.ff only; touch ready; until [ -e go ]; do sleep 0.02; done";
    let Some(world) = repository(&[job]) else { return };
    let script = "$SAFEROOT run -- sh ../script & until [ -e ready ]; do sleep 0.02; done
        git config alias.mine status; touch go; wait $!";
    world.shell(script).expect(0, "");
    assert_eq!([setting(&world, "pull.ff"), setting(&world, "alias.mine")], ["only", "status"]);
}

#[test]
fn a_setting_that_a_save_from_outside_let_through_is_reported() {
    let job = "../script: touch ready; until [ -e go ]; do sleep 0.02; done; git config alias.theirs status";
    let Some(world) = repository(&[job]) else { return };
    let script = "$SAFEROOT run -- sh ../script & until [ -e ready ]; do sleep 0.02; done
        git config pull.ff only; touch go; wait $!";
    world.shell(script).expect(0, "PROTECTED NAME changed").expect(0, "[alias.theirs.");
}

#[test]
fn a_copy_of_the_repository_has_a_config_of_its_own() {
    let Some(world) = repository(&[]) else { return };
    world.shell("git remote add origin ../a; git clone -q ../outside/lib lib").expect(0, "");
    quietly(&world, "mkdir /tmp/c; cp -r .git /tmp/c; git -C /tmp/c remote remove origin; rm -r /tmp/c");
    inside(&world, "full", "cp -r lib copy; git -C copy remote remove origin").expect(0, "");
    assert_eq!(world.shell("git remote; git -C lib remote; git -C copy remote").stdout, "origin\norigin\n");
    assert!(!world.path("copy/.git/config").is_symlink());
    assert_eq!(world.shell("find . -name 'saferoot-*'").stdout, "");
}

#[test]
fn after_a_kill_a_new_hook_is_reported() {
    let job = "../script: git init -q new; touch new/.git/hooks/pre-commit ready; exec sleep 60";
    let Some(world) = repository(&[job]) else { return };
    world.shell("$SAFEROOT run -- sh ../script & until [ -e ready ]; do sleep 0.02; done; kill -9 $!; wait $! || :");
    let ran = world.run(&["run", "--", "true"]);
    assert_eq!(ran.expect(0, "new/.git/hooks").stderr.lines().count(), 1, "{ran:?}");
}

#[test]
fn after_a_kill_the_next_command_saves_and_reports() {
    let job = "../script: git config pull.ff only; git config core.pager x; touch ready; exec sleep 60";
    let Some(world) = repository(&[job]) else { return };
    world.shell("$SAFEROOT run -- sh ../script & until [ -e ready ]; do sleep 0.02; done; kill -9 $!; wait $! || :");
    assert_eq!(setting(&world, "core.pager"), "");
    world.run(&["run", "--", "true"]).expect(0, "from an earlier command: NOT SAVED").expect(0, "core.pager");
    assert_eq!([setting(&world, "pull.ff"), setting(&world, "core.pager")], ["only", ""]);
}

#[test]
fn a_repositorys_programs_never_run_outside() {
    let Some(world) = repository(&[]) else { return };
    let script = "echo A=1 > .env.test; git add -f .env.test; git commit -qm a; echo A=2 > .env.test
        printf '#!/bin/sh\\ntouch ../outside/ran' > job; chmod +x job; git config core.fsmonitor ./job
        git config filter.x.clean ./job; echo '* filter=x' > .gitattributes; cp job .git/hooks/post-index-change";
    world.shell(script).expect(0, "");
    hiding_dotenv(&world, "git switch -qc b; git config pull.ff only; cat .env.test").expect(0, "A=1");
    assert!(!world.exists("../outside/ran"));
}

#[test]
fn a_tracked_dotenv_file_shows_what_git_has() {
    let Some(world) = repository(&[]) else { return };
    let script = format!("echo A=1 > .env.test; git add -f .env.test; git commit -qm a; echo A={SECRET} > .env.test");
    world.shell(&script).expect(0, "");
    let ran =
        hiding_dotenv(&world, "git status --short; git diff; touch b; git add -A; git commit -qam b; cat .env.test");
    assert_eq!((ran.code, ran.stdout.as_str()), (0, "A=1\n"), "{ran:?}");
    assert_eq!(world.shell("git show :.env.test; git status --short").stdout, "A=1\n M .env.test\n");
}

#[rstest]
fn a_dotenv_file_that_nothing_ignores_is_not_committed(#[values("full", "writes", "none")] level: &str) {
    let Some(world) = repository(&["~/.config/git/ignore: mine\n"]) else { return };
    world.shell("git rm -q .gitignore; touch a mine").expect(0, "");
    inside(&world, level, "test -s .env; git add -A; git commit -qm all").expect(0, "");
    inside(&world, level, "git add -f .env").expect(128, "git may not stage .env");
    assert_eq!(world.shell("git ls-files").stdout, ".envrc\na\n");
}

#[rstest]
fn local_values_of_a_tracked_file_are_read_and_neither_staged_nor_lost(
    #[values("full", "writes", "none")] level: &str,
) {
    let Some(world) = repository(&[]) else { return };
    let script = "echo A=1 > .env.test; git add -f .env.test; git commit -qm a; echo A=2 > .env.test
        touch -d '1 hour ago' .env.test; sleep 1";
    world.shell(script).expect(0, "");
    inside(&world, level, "grep -q A=2 .env.test; touch b; git add -A; git commit -qam b").expect(0, "");
    assert_eq!(world.shell("git show :.env.test; git status --short").stdout, "A=1\n M .env.test\n");
    world.add(&[".env.test: A=33\n"]);
    inside(&world, level, "echo x > b; git stash -q; git stash pop -q");
    assert_eq!(world.read(".env.test"), "A=33\n");
}

#[test]
fn a_switch_that_cannot_update_a_protected_file_fails_and_gives_the_cure() {
    let Some(world) = repository(&[".mcp.json: old", "a: old"]) else { return };
    world.shell("git switch -qc new; printf new | tee .mcp.json a; git commit -qam new; git switch -q main");
    let ran = world.run(&["run", "--", "git switch -q new"]);
    ran.expect(1, "STALE").expect(1, ".mcp.json");
    let cure = ran.stderr.split("can use: saferoot run").nth(1).unwrap().lines().next().unwrap();
    world.shell(&format!("$SAFEROOT run --yolo {cure}")).expect(0, "");
    assert_eq!((world.read(".mcp.json"), world.shell("git status --short").stdout), ("new".to_owned(), String::new()));
}

#[test]
fn submodules_work() {
    let Some(world) = repository(&[]) else { return };
    quietly(&world, "git submodule -q add \"$PWD/../outside/lib\" lib; git commit -qm lib");
    quietly(&world, "git submodule -q update --init; cd lib; touch a; git add a; git commit -qm a");
    assert_eq!(world.shell("git -C lib log --format=%s; git status --short").stdout, "a\nlib\n M lib\n");
    assert_eq!(setting(&world, "submodule.lib.active"), "true");
}

#[rstest]
fn a_worktree_comes_and_goes(#[values(true, false)] is_the_users: bool) {
    let Some(world) = repository(&[".mcp.json: {}"]) else { return };
    let add = "git rm -q --cached deep -r --ignore-unmatch; git worktree add -q trees/a";
    if is_the_users {
        world.shell(add).expect(0, "");
    } else {
        quietly(&world, add);
    }
    quietly(&world, "cd trees/a; touch b; git add b; git commit -qm b");
    let ran = world.run(&["run", "--", "git worktree remove trees/a"]);
    assert!(ran.code == 0 && !ran.stderr.contains("PROTECTED NAME"), "{ran:#?}");
    assert!(!world.exists("trees/a") && !world.exists(".git/worktrees/a"));
}

#[test]
fn a_root_that_is_a_linked_worktree_can_commit_but_a_forged_link_opens_nothing() {
    let Some(world) = repository(&[]) else { return };
    let commit_in = |tree: &str| {
        let script = "touch b; git add b && git commit -qm b && ! touch ../outside/lib/.git/hooks/x";
        world.add(&[&format!("../script: {script}")]);
        world.shell(&format!("cd ../{tree}; HERMES_WRITE_SAFE_ROOT=$PWD $SAFEROOT run -- sh -e ../script")).code
    };
    world.shell("git -C ../outside/lib worktree add -q ../../linked; cp -a ../linked ../forged").expect(0, "");
    assert_ne!(commit_in("forged"), 0);
    assert_eq!(commit_in("linked"), 0);
}

#[test]
fn a_scratch_clone_can_be_used_and_removed() {
    let Some(world) = repository(&[]) else { return };
    quietly(&world, "git clone -q ../outside/lib scratch; git init -q empty");
    quietly(&world, "git -C scratch remote add a ../a");
    inside(&world, "full", "git -C scratch config core.editor x").expect(0, "NOT SAVED");
    assert!(!world.read("scratch/.git/config").contains("editor"));
    inside(&world, "full", "rm -rf scratch empty").expect(0, "");
    assert!(!world.exists("scratch"));
}

#[test]
fn a_hook_in_a_new_repository_is_reported() {
    let Some(world) = repository(&[]) else { return };
    inside(&world, "full", "git init -q new; echo : > new/.git/hooks/pre-commit").expect(0, "PROTECTED NAME");
}

#[test]
fn a_link_that_is_bent_to_other_settings_is_put_back() {
    let Some(world) = repository(&[]) else { return };
    world.shell("git worktree add -q tree").expect(0, "");
    let before = world.read("tree/.git");
    inside(&world, "full", "git init -q --bare fake; echo 'gitdir: ../fake' > tree/.git").expect(0, "was put back");
    assert_eq!(world.read("tree/.git"), before);
}

#[rstest]
fn a_stash_works_beside_local_values_and_loses_none(#[values("full", "writes")] level: &str) {
    let Some(world) = repository(&["a: one"]) else { return };
    let script =
        "echo A=1 > .env.test; git add -f .env.test; git commit -qm a; git switch -qc other; echo B=1 >> .env.test
        git commit -qam b; git switch -q main; echo A=22 > .env.test; echo two > a";
    world.shell(script).expect(0, "");
    let run = |line: &str| world.run(&["run", "--confine", level, "--", line]);
    run("git stash -q && grep -q one a && git stash pop -q").expect(0, "");
    run("git stash -q && git merge -q other; git stash pop -q");
    assert_eq!([world.read(".env.test"), world.read("a")], ["A=22\n", "two\n"]);
}

#[rstest]
#[case("rm -rf .git .gitignore", "git init -q; git add -A")]
#[case("rm .gitignore", "cp -r deep copy; GIT_CONFIG_COUNT=0 git add -A")]
fn no_dotenv_file_is_staged_from_a_new_repository_or_a_copy(#[case] before: &str, #[case] script: &str) {
    let Some(world) = repository(&[]) else { return };
    world.shell(&format!("{before}; rm -r conf .envrc")).expect(0, "");
    inside(&world, "full", script).expect(0, "");
    assert!(!world.shell("git ls-files").stdout.contains(".env"));
}
