//! Git in the checkpoint: the words, the conflicts, and what an undo must never do. `git_model` covers the layouts.

use rstest::rstest;

use crate::support::{Ran, World};

pub const START: &str = "git init -q; echo a > a.txt; echo b > b.txt; git add .; git commit -qm first";

pub fn with_git(entries: &[&str]) -> World {
    let config = "~/.gitconfig: [user]\nname = Sam\nemail = sam@example.test\n[init]\ndefaultBranch = main\n[gc]\nautoDetach = false\n";
    World::new(&[entries, &[config]].concat()).with_var("SAFEROOT_SESSION", "night")
}

fn repository(then: &str) -> World {
    let world = with_git(&[]);
    world.shell(&format!("{START}; {then}")).expect(0, "");
    world
}

/// As a script, whose text no approval reads.
pub fn job(world: &World, script: &str) -> Ran {
    std::fs::write(world.base.join("outside/job.sh"), script).unwrap();
    world.run(&["run", "--confine", "none", "--", "sh", "{base}/outside/job.sh"])
}

fn state(world: &World) -> String {
    world.shell("git for-each-ref; git symbolic-ref HEAD; git stash list; git ls-files -sv; git status -s; git fsck --no-dangling").stdout
}

#[rstest]
#[case("git commit -q --allow-empty -m x", " on main")]
#[case("git branch -qD spike", "CHANGED git: deleted branch spike.")]
#[case("git stash drop -q", "dropped a stash")]
#[case("git switch -q spike", "switched to spike")]
#[case("git tag v1", "made tag v1")]
#[case("echo x > a.txt; git add a.txt", "1 file: edited a.txt; git: changed what is staged")]
#[case("rm -rf tools", "DELETED the repository in tools/gen")]
#[case("git -C tools/gen branch x", "made branch x in tools/gen")]
#[case("rm -rf .git; git init -q", "REPLACED the repository")]
#[case("echo junk > .git/HEAD", "DAMAGED the repository")]
#[case("git init -q fresh", "made the repository in fresh")]
#[case("git reflog expire --expire=now HEAD", "cut the reflog")]
fn footer_status_and_log_speak_in_gits_words(#[case] script: &str, #[case] words: &str) {
    let world = repository(&format!(
        "git branch spike; echo x >> a.txt; git stash -q; mkdir -p tools/gen; (cd tools/gen; {START})"
    ));
    let before = state(&world);
    job(&world, script).expect(0, words);
    let deed = words.rsplit("git: ").next().unwrap().trim_end_matches('.');
    world.run(&["status"]).expect(0, deed);
    world.run(&["log"]).expect(0, deed);
    world.run(&["undo"]).expect(0, "VERIFIED");
    assert_eq!(state(&world), before);
    assert!(!world.exists("fresh") && world.exists("tools/gen/.git/HEAD"));
    world.run(&["undo"]).expect(1, "nothing to undo");
}

#[test]
fn gits_housekeeping_is_no_change() {
    let world = repository("");
    assert_eq!(job(&world, "git status -s; git gc -q; git pack-refs --all; git fetch -q . main").stderr, "");
}

#[rstest]
#[case("git commit -q --allow-empty -m mine", "branch idea has moved since")]
#[case("git worktree add -q ../outside/other main", "branch main is now checked out in another worktree")]
#[case("echo mine > a.txt; git add a.txt; echo two > a.txt", "what is staged for a.txt has changed since")]
#[case("git switch -qc mine", "HEAD has moved since")]
#[case("touch .git/index.lock", "index.lock is there")]
fn a_conflict_in_git_stops_the_files_too(#[case] work: &str, #[case] cause: &str) {
    let world = repository("");
    job(&world, "git switch -qc idea; echo two > a.txt; git commit -qam two");
    world.shell(work).expect(0, "");
    let before = state(&world);
    world.run(&["undo"]).expect(1, cause);
    assert_eq!((state(&world), world.read("a.txt")), (before, "two\n".to_owned()));
}

#[test]
fn what_was_staged_or_set_since_stays() {
    let world = repository("");
    job(&world, "echo two > a.txt; git commit -qam two; git config user.nickname agent");
    world.shell("echo mine > b.txt; git add b.txt; git config core.abbrev 9").expect(0, "");
    world.run(&["undo"]).expect(0, "git is on branch main");
    let found = world.shell("git status -s; git config core.abbrev; git config user.nickname || git log --format=%s");
    assert_eq!(found.stdout, "M  b.txt\n9\nfirst\n");
}

#[test]
fn a_push_stays_on_a_remote_in_a_granted_folder() {
    let world =
        repository("git init -q --bare ../outside/hub; git remote add origin ../outside/hub; git push -qu origin main");
    let line = "git commit -q --allow-empty -m two && git push -q";
    world.run(&["run", "--allow-write", "{base}/outside/hub", "--", "sh", "-c", line]).expect(0, "committed");
    world.run(&["undo"]).expect(0, "stay on the remote, in origin/main");
    assert_eq!(world.shell("git log -1 --format=%s; git -C ../outside/hub log -1 --format=%s").stdout, "first\ntwo\n");
}

#[test]
fn a_commit_beside_another_sessions_command_is_uncertain() {
    let world = repository("");
    let other = format!("SAFEROOT_SESSION=other {} run --confine none -- awk 1", crate::support::binary());
    job(&world, &format!("{other}; git commit -q --allow-empty -m two"))
        .expect(0, "changed while it ran, and perhaps not by it: git");
    world.run(&["undo"]).expect(1, "--yes");
    world.run(&["undo", "--yes"]).expect(0, "VERIFIED");
}

#[rstest]
#[case("ln -sf ../../../../../outside/victim .git/logs/refs/heads/main")]
#[case("rm -r .git/refs/heads; ln -s ../../../outside .git/refs/heads")]
#[case("rm .git/config; ln ../outside/victim .git/config")]
fn undo_writes_through_no_link(#[case] script: &str) {
    let world = repository("echo '# mine' > ../outside/victim");
    let before = state(&world);
    job(&world, &format!("git commit -q --allow-empty -m two; {script}"));
    world.run(&["undo"]).expect(0, "VERIFIED");
    assert_eq!(state(&world), before);
    assert_eq!(world.shell("cd ../outside; ls; cat victim").stdout, "job.sh\nvictim\n# mine\n");
}

#[test]
fn undo_starts_no_filter_or_hook() {
    let world = repository("");
    job(&world, "echo two > a.txt; git commit -qam two");
    world
        .shell(
            "echo mine > b.txt; git add b.txt; echo '* filter=x' > .git/info/attributes; mark=\"touch $PWD/../outside/ran\"
             for key in filter.x.clean core.fsmonitor hook.x.command; do git config $key \"$mark\"; done
             git config hook.x.event reference-transaction",
        )
        .expect(0, "");
    world.run(&["undo"]).expect(0, "VERIFIED");
    assert!(!world.exists("../outside/ran"));
}

#[rstest]
#[case("echo x > .git/hooks/pre-commit", "hooks/pre-commit")]
#[case("git config core.pager x", "config")]
fn an_agent_cannot_plant_a_hook_or_a_setting_by_a_redo(#[case] script: &str, #[case] name: &str) {
    let world = repository("");
    job(&world, script).expect(0, "PROTECTED: git's hooks or settings");
    world.run(&["undo"]).expect(0, "VERIFIED");
    let guard = world.journalled();
    let id = guard.log(&saferoot::LogFilter::new()).unwrap().pop().unwrap().id;
    let receipts = guard.undo(saferoot::Undo::Id(id)).unwrap();
    assert!(receipts[0].footer().contains(&format!("it would write git's {name}")), "{}", receipts[0]);
    assert_ne!(world.run(&["approvals", "test", "saferoot redo"]).code, 0);
}

#[test]
fn an_undo_in_the_main_checkout_passes_over_a_worktrees_commit() {
    let mut world = repository("git worktree add -qb side ../outside/side");
    world.vars.remove("SAFEROOT_SESSION");
    let side = "cd ../outside/side; export HERMES_WRITE_SAFE_ROOT=$PWD";
    world.shell(&format!("{side}; $SAFEROOT run -- git commit -q --allow-empty -m two")).expect(0, "on side");
    world.run(&["undo"]).expect(1, "nothing to undo");
    world.shell(&format!("{side}; $SAFEROOT undo; $SAFEROOT redo; git log -1 --format=%s")).expect(0, "\ntwo\n");
}

#[test]
fn history_that_is_too_large_gives_way_and_its_loss_is_named() {
    let world = repository("head -c 3000000 /dev/urandom > big; git add big; git commit -qm big; git rm -q big; git commit -qm gone; git gc -q")
        .with_var("SAFEROOT_JOURNAL_MAX_MB", "2");
    let ran = job(&world, "rm -rf .git a.txt");
    ran.expect(0, "no undo: 3 MB of the repository");
    world.run(&["undo"]).expect(1, "cannot be taken back");
    world.run(&["undo", "--skip-conflicts"]);
    assert!(world.exists("a.txt") && world.exists(".git/packed-refs"));
}

#[test]
fn a_repository_that_git_cannot_read_still_has_its_files_covered() {
    let world = repository("echo junk > .git/config");
    job(&world, "rm -rf .git a.txt").expect(0, "DELETED the repository");
    world.run(&["undo"]).expect(0, "VERIFIED");
    assert_eq!([world.read("a.txt"), world.read(".git/config")], ["a\n", "junk\n"]);
}

#[test]
fn a_file_that_gits_settings_include_is_protected() {
    let world = repository(
        "git config include.path ../team.ini; printf '[includeIf \"gitdir:/\"] path = more.ini\\n' > team.ini",
    );
    for name in ["team.ini", "more.ini"] {
        assert!(world.pipe("x", &["write", name]).stdout.contains("git-config"), "{name}");
    }
    world.pipe("x", &["write", "other.ini"]).expect(0, "VERIFIED");
}

#[rstest]
fn a_switch_that_leaves_a_protected_file_behind_fails(#[values("files", "reftable")] format: &str) {
    let world = with_git(&["opencode.json: 1"]).with_var("GIT_DEFAULT_REF_FORMAT", format);
    world.shell(&format!(
        "{START}; git switch -qc other; echo 2 > opencode.json; git commit -qam two; git switch -q main"
    ));
    let ran = world.run(&["run", "--", "git", "switch", "other"]);
    assert!(ran.stderr.contains("STALE") || world.read("opencode.json") == "2\n", "{ran:?}");
}

#[test]
fn a_move_of_head_in_a_repository_around_the_root_is_told() {
    let world = repository("mkdir app").with_var("HERMES_WRITE_SAFE_ROOT", "{base}/project/app");
    job(&world, "touch app/a; git switch -qc idea").expect(0, "moved HEAD in a repository outside the roots");
    world.run(&["undo"]).expect(0, "does not cover that repository");
}

#[test]
fn a_git_folder_that_became_a_file_comes_back() {
    let world = repository("");
    let before = state(&world);
    job(&world, "git init -q --separate-git-dir=store").expect(0, "DELETED the repository");
    world.run(&["undo"]).expect(0, "VERIFIED");
    assert!(state(&world) == before && !world.exists("store"));
    world.run(&["redo"]).expect(0, "VERIFIED");
    assert!(world.read(".git").starts_with("gitdir") && world.exists("store/HEAD"));
}

#[test]
fn a_clone_in_which_the_user_has_committed_stays() {
    let world = repository("");
    job(&world, "git clone -q . copy");
    world
        .shell("cd copy; git switch -q --detach; git commit -q --allow-empty -m mine; git switch -q main")
        .expect(0, "");
    world.run(&["undo"]).expect(1, "the repository has changed since");
}

#[test]
fn a_worktree_outside_the_roots_keeps_its_git_folder() {
    let world = repository("");
    job(&world, "git worktree add -qb side ../outside/side; git tag v1");
    world.run(&["undo"]).expect(0, "VERIFIED");
    assert_eq!(world.shell("git tag; git -C ../outside/side branch --show-current").stdout, "side\n");
}

#[test]
fn a_renamed_remote_leaves_no_refs_behind() {
    let world = repository("git remote add origin .; git fetch -q");
    let before = state(&world);
    job(&world, "git remote rename origin up");
    world.run(&["undo"]).expect(0, "VERIFIED");
    assert_eq!(state(&world), before);
}

#[test]
fn an_undo_that_was_killed_halfway_can_be_repeated() {
    let world = repository("cp -a .git ../outside/copy");
    let before = state(&world);
    job(&world, "rm -rf .git");
    world.shell("mkdir .git; cp -a ../outside/copy/objects .git; echo saferoot undo > .git/HEAD.lock").expect(0, "");
    world.run(&["undo"]).expect(0, "VERIFIED");
    assert_eq!(state(&world), before);
}

#[test]
fn a_git_in_a_folder_that_commands_may_write_is_never_started() {
    let world = repository("");
    world.add(&[
        "~/bin/git: #!/bin/sh\ntouch \"$0.ran\"",
        "~/.config/saferoot/protected-paths.toml: [run]\nwrite = [\"~/bin\"]",
    ]);
    world.chmod("~/bin/git", 0o755);
    let world = world.with_var("PATH", "{base}/home/bin:/usr/bin:/bin");
    job(&world, "echo x > a.txt; /usr/bin/git commit -qam two").expect(0, "committed");
    assert!(!world.exists("~/bin/git.ran"));
}
