//! The user works on in git after a command. Its undo then keeps that work, or stops.

use rstest::rstest;

use super::git::{START, job, with_git};
use crate::support::World;

const COMMIT: &str = "git commit -q --allow-empty -m";
/// The branch `other` conflicts with `main`.
const RIVALS: &str =
    "git switch -qc other; echo o > a.txt; git commit -qam o; git switch -q main; echo m > a.txt; git commit -qam m";
const REMOTE: &str = "git init -q --bare ../outside/hub; git remote add origin ../outside/hub; git push -q origin main";

fn after(before: &str, agent: &str, user: &str) -> World {
    let world = with_git(&[]);
    world.shell(&format!("{START}\n{before}")).expect(0, "");
    job(&world, agent).expect(0, "CHANGED");
    world.shell(user).expect(0, "");
    world
}

#[rstest]
#[case("", "echo 1 > .git/info/exclude", "echo 2 > .git/info/exclude", "info/exclude has changed since")]
#[case("", "git config user.nickname a", "git config user.nickname b", "user.nickname has changed since")]
#[case(
    "git branch x",
    "git branch -f x $(git commit-tree -m x HEAD^{tree})",
    "git switch -q x",
    "HEAD has moved since"
)]
#[case(RIVALS, &format!("{COMMIT} two"), "git merge -q other || true", "has begun or moved on since")]
#[case(RIVALS, &format!("{COMMIT} two"), "git bisect start", "has begun or moved on since")]
#[case("", "echo 2 > a.txt; git add a.txt", &format!("{COMMIT} mine"), "")]
#[case("", "git worktree add -qb side side", &format!("cd side; {COMMIT} mine"), "has changed since")]
#[case("", "git branch x", "git worktree add -q ../outside/x x", "checked out in another worktree")]
#[case("", "rm -rf .git; git init -q", &format!("{COMMIT} mine"), "has moved since")]
#[case("", "git init -q inner", &format!("cd inner; {COMMIT} mine"), "the repository has changed since")]
fn an_undo_that_would_lose_it_stops(
    #[case] before: &str,
    #[case] agent: &str,
    #[case] user: &str,
    #[case] cause: &str,
) {
    let world = after(before, agent, user);
    let left = world.snapshot();
    world.run(&["undo"]).expect(1, cause);
    assert_eq!(world.snapshot(), left);
}

#[rstest]
#[case::stashes(
    "echo 1 > a.txt; git stash -qm kept; echo 2 > a.txt; git stash -qm dropped",
    "git stash drop -q",
    "echo 3 > b.txt; git stash -qm mine",
    "git stash list --format=%gs | sort",
    "On main: dropped\nOn main: kept\nOn main: mine\n"
)]
#[case::the_same_setting_put_back(
    "git config user.nickname old",
    "git config user.nickname new; git config user.title agent",
    "git config user.nickname old",
    "git config user.nickname; git config user.title || echo gone",
    "old\ngone\n"
)]
#[case::a_renamed_remote(
    REMOTE,
    "git remote rename origin hub",
    "true",
    "git branch -r --format='%(refname:short)'",
    "origin/main\n"
)]
#[case::a_fetch_from_a_renamed_remote(
    REMOTE,
    "git remote rename origin hub",
    "git update-ref refs/remotes/hub/main $(git commit-tree -m fetched HEAD^{tree})",
    "git branch -r --format='%(refname:short)'",
    "hub/main\norigin/main\n"
)]
#[case::unstaged_by_hand("", "git tag v1; echo 2 > a.txt; git add a.txt", "git reset -q", "git tag; git status -s", "")]
#[case::a_flag_in_the_index(
    "",
    "echo 2 > a.txt; git add a.txt",
    "git update-index --assume-unchanged b.txt",
    "git status -s; git ls-files -v",
    "H a.txt\nh b.txt\n"
)]
#[case::an_altered_object(
    "",
    "f=.git/objects/$(git rev-parse HEAD:a.txt | sed 's|..|&/|'); rm -f $f; echo junk > $f",
    "true",
    "git show HEAD:a.txt",
    "a\n"
)]
fn an_undo_keeps_it(
    #[case] before: &str,
    #[case] agent: &str,
    #[case] user: &str,
    #[case] look: &str,
    #[case] seen: &str,
) {
    let world = after(before, agent, user);
    world.run(&["undo"]).expect(0, "VERIFIED");
    assert_eq!(world.shell(look).stdout, seen);
}

#[test]
fn force_moves_a_branch_back_over_it_and_redo_gives_it_back() {
    let world = after("", &format!("{COMMIT} two"), &format!("{COMMIT} mine"));
    let subject = || world.shell("git log -1 --format=%s").stdout;
    world.run(&["undo", "--force"]).expect(0, "VERIFIED");
    assert_eq!(subject(), "first\n");
    world.run(&["redo"]).expect(0, "VERIFIED");
    assert_eq!(subject(), "mine\n");
}
