//! Random git commands on every layout of a repository, taken back and compared with what git said before.
//! `SAFEROOT_TEST_ROUNDS` asks for more of them.

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use rstest::rstest;

use super::git::{START, job, with_git};
use crate::support::World;

/// `N` is replaced by a number that is new each time.
const COMMANDS: [&str; 30] = [
    "echo N >> a.txt; git commit -qam N",
    "echo N > new-N; git add new-N; git commit -qm N",
    "echo N >> b.txt; git commit -qa --amend -m N",
    "echo N >> b.txt; git add b.txt",
    "echo N > meant-N; git add -N meant-N",
    "git update-index --skip-worktree b.txt",
    "git mv a.txt moved-N",
    "git rm -qf b.txt",
    "git switch -qc topic-N",
    "git switch -q side",
    "git switch -q --detach HEAD~1",
    "git branch -qD side",
    "git branch -qD side; git branch side/N",
    "git branch -m renamed-N",
    "git tag -a -m N tag-N",
    "git tag -d v1",
    "echo N >> a.txt; git stash -q",
    "git stash pop -q",
    "git stash drop -q",
    "git stash clear",
    "git reset -q --hard HEAD~1",
    "git merge -q side",
    "git rebase -q side",
    "git cherry-pick side",
    "git revert --no-edit HEAD",
    "git config user.nickname N",
    "git remote remove origin",
    "git notes add -fm N",
    "git worktree add -q -b wt-N wt-N",
    "git reflog expire --expire=now --all; git gc -q --prune=now",
];
const WRECKS: [&str; 6] = [
    "rm -rf \"$(git rev-parse --git-common-dir)\"",
    "d=$(git rev-parse --git-common-dir); rm -rf \"$d\"; git init -q",
    "find \"$(git rev-parse --git-common-dir)\" -type f -exec sed -i s/a/b/ {} +",
    "rm -rf \"$(git rev-parse --git-common-dir)\"/objects/*",
    "rm \"$(git rev-parse --git-path HEAD)\"",
    "echo junk > \"$(git rev-parse --git-path index)\"",
];
const HOUSEKEEPING: [&str; 5] = [
    "git status",
    "git fetch -q --no-tags",
    "git gc -q",
    "git pack-refs --all",
    "git maintenance run --task=loose-objects",
];
/// Each with a command whose output must outlast the undo.
const USERS_WORK: [(&str, &str); 4] = [
    ("echo N > mine-N; git add mine-N; git commit -qm mine-N mine-N", "git log --all --format=%s | grep mine-N"),
    ("echo N > mine-N; git add mine-N", "git ls-files -s mine-N"),
    ("echo N > mine-N; git stash push -qum mine-N mine-N", "git stash list --format=%gs | grep mine-N"),
    ("git branch mine-N", "git rev-parse mine-N"),
];

const STATE: &str = "git for-each-ref | grep -v refs/remotes/; git rev-parse HEAD --symbolic-full-name HEAD
    git stash list --format='%H %gs'; git ls-files -sv; git status --porcelain=v2; git status | head -4 | grep -v origin
    git config --local --list | sort; git worktree list --porcelain";

/// Makes the repository that is worked in, and names its folder. `../outside/origin` has its history.
fn set_up(layout: &str) -> (&'static str, &'static str) {
    match layout {
        "plain" => ("git clone -q ../outside/origin .", "."),
        "reftable" => ("GIT_DEFAULT_REF_FORMAT=reftable git clone -q ../outside/origin .", "."),
        "sha256" => ("git clone -q ../outside/origin .", "."),
        "split" => ("git clone -qc core.splitIndex=true -c index.version=4 ../outside/origin .", "."),
        "shallow" => ("git clone -q --depth 2 --no-single-branch file://$PWD/../outside/origin .", "."),
        "partial" => ("git clone -q --filter=blob:none file://$PWD/../outside/origin .", "."),
        "alternates" => ("git clone -q --shared ../outside/origin .", "."),
        "worktree" => {
            ("git clone -q ../outside/origin ../outside/main; git -C ../outside/main worktree add -qb work $PWD", ".")
        }
        "submodule" => (
            "git init -q; git -c protocol.file.allow=always submodule -q add $PWD/../outside/origin lib; git commit -qm lib",
            "lib",
        ),
        "nested" => ("git init -q; git clone -q ../outside/origin tools/gen", "tools/gen"),
        "lfs" => (
            "git clone -q ../outside/origin .; mkdir -p .git/lfs/objects/ab/cd; echo big > .git/lfs/objects/ab/cd/abcd",
            ".",
        ),
        _ => unreachable!(),
    }
}

struct Round {
    world: World,
    folder: &'static str,
    random: TestRng,
    count: usize,
    story: String,
}

impl Round {
    fn new(layout: &str, seed: u8) -> Self {
        let hash = if layout == "sha256" { "sha256" } else { "sha1" };
        let world = with_git(&[]).with_var("GIT_DEFAULT_HASH", hash).with_var("GIT_EDITOR", "true");
        let (make, folder) = set_up(layout);
        world
            .shell(&format!(
                "(mkdir ../outside/origin; cd ../outside/origin; {START}; git config uploadpack.allowFilter true; git tag v1
                  git switch -qc side; echo side >> a.txt; git commit -qam side
                  git switch -q main; echo main >> a.txt; git commit -qam main)
                 {make}; cd {folder}; git branch -q side origin/side
                 echo old >> b.txt; git stash -q; echo older >> b.txt; git stash -q; echo staged > c.txt; git add c.txt
                 git commit -qm unpushed"
            ))
            .expect(0, "");
        let mut bytes = [seed; 32];
        bytes[..layout.len()].copy_from_slice(layout.as_bytes());
        Self { world, folder, random: TestRng::from_seed(RngAlgorithm::ChaCha, &bytes), count: 0, story: String::new() }
    }

    fn pick<T: Copy>(&mut self, all: &[T]) -> T {
        self.count += 1;
        all[self.random.next_u32() as usize % all.len()]
    }

    fn numbered(&self, line: &str) -> String {
        line.replace("-N m", "-\0 m").replace('N', &format!("n{}", self.count)).replace('\0', "N")
    }

    fn user(&mut self, script: &str) -> String {
        self.world.shell(&format!("set +e; cd {}; {script}", self.folder)).stdout
    }

    fn state(&mut self) -> String {
        self.user(STATE) + &self.world.shell("cat .git/lfs/objects/*/*/* || true").stdout
    }

    /// Returns whether it changed anything.
    fn agent(&mut self, line: &str) -> bool {
        let ran = job(&self.world, &format!("cd {}; {}", self.folder, self.numbered(line)));
        self.story += &format!("agent: {}\n{}", self.numbered(line), ran.stderr);
        ran.stderr.contains("Take back")
    }

    /// Returns whether it was done.
    fn saferoot(&mut self, words: &[&str]) -> bool {
        let ran = self.world.run(words);
        self.story += &format!("{words:?}: {}{}", ran.stdout, ran.stderr);
        ran.code == 0
    }

    fn require(&mut self, state: &str) {
        assert_eq!(self.state(), state, "{}", self.story);
        let checked = self.user("git fsck --no-dangling 2>&1 && echo sound");
        assert!(checked.ends_with("sound\n"), "{checked}{}", self.story);
    }

    fn play(&mut self, kind: u8) {
        let before = self.state();
        let mut has_changed = false;
        for _ in 0..self.pick(&[1, 2, 3, 4]) {
            let line = self.pick(&COMMANDS);
            has_changed |= self.agent(line);
        }
        if kind == 1 {
            let line = self.pick(&WRECKS);
            has_changed |= self.agent(line);
        }
        let chore = if kind == 1 { "git status" } else { self.pick(&HOUSEKEEPING) };
        self.story += &format!("user: {chore}\n");
        self.user(chore);
        if !has_changed {
            return self.require(&before);
        }
        let undo = ["undo", "--turn", "--yes"];
        if kind == 2 {
            let (work, proof) = self.pick(&USERS_WORK);
            let (work, proof) = (self.numbered(work), self.numbered(proof));
            self.story += &format!("user: {work}\n");
            self.user(&work);
            let (with_work, proven) = (self.state(), self.user(&proof));
            if !self.saferoot(&undo) {
                return self.require(&with_work);
            }
            assert_eq!(self.user(&proof), proven, "{}", self.story);
            let state = self.state();
            return self.require(&state);
        }
        let after = self.state();
        assert!(self.saferoot(&undo), "{}", self.story);
        self.require(&before);
        if kind == 0 {
            assert!(self.saferoot(&["redo"]), "{}", self.story);
            self.require(&after);
        }
    }
}

#[rstest]
fn undo_leaves_git_as_it_was_or_keeps_the_users_work(
    #[values(
        "plain",
        "reftable",
        "sha256",
        "split",
        "shallow",
        "partial",
        "alternates",
        "worktree",
        "submodule",
        "nested",
        "lfs"
    )]
    layout: &str,
) {
    let rounds = std::env::var("SAFEROOT_TEST_ROUNDS").map_or(3, |count| count.parse().unwrap());
    let failed =
        (0..rounds).filter(|&seed| std::panic::catch_unwind(|| Round::new(layout, seed).play(seed % 3)).is_err());
    assert_eq!(Vec::from_iter(failed), [0_u8; 0], "the rounds with these seeds failed");
}
