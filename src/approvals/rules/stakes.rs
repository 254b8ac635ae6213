//! What the flagged commands of a line would destroy. In any doubt the list is incomplete, and a person is asked.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::disposable::is_disposable;
use super::operands::{self, FileEffect, mirrored_onto};
use super::paths::Paths;
use super::writes::may_change_files;
use crate::approvals::Granted;
use crate::approvals::arguments::{Arguments, is_one_of};
use crate::approvals::catalog::{self, DATA};
use crate::approvals::findings::Finding;
use crate::approvals::shell::{Command, Script, deleted_by_find};
use crate::approvals::word::{Word, path_from};
use crate::guard::Guard;
use crate::project::{Repository, Stake, Stakes};
use crate::resolve::Follow;

/// These send git to another repository, index or working tree than the one around its folder.
const GIT_PLACES: [&str; 5] = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_CONFIG"];

struct Reader<'a> {
    guard: &'a Guard,
    script: &'a Script,
    paths: Paths<'a>,
    mentions_git_place: bool,
}

pub(in crate::approvals) fn of(
    guard: &Guard,
    granted: &Granted,
    (text, script): (&str, &Script),
    pending: &[&Finding],
) -> Stakes {
    let mentions_git_place = GIT_PLACES
        .iter()
        .any(|name| text.contains(name) || (*name != "GIT_CONFIG" && guard.environment().var(name).is_some()));
    let paths = Paths::new(guard.own_project().resolver(), granted);
    let mut reader = Reader { guard, script, paths, mentions_git_place };
    let mut stakes = Stakes { all: Vec::new(), is_complete: true };
    let flagged: BTreeSet<_> =
        pending.iter().map(|finding| (finding.command, finding.id, finding.key.as_str())).collect();
    for (position, id, key) in flagged {
        match position.and_then(|position| reader.of_finding(&script.commands[position], id?, key)) {
            Some(found) => stakes.all.extend(found),
            None => stakes.is_complete = false,
        }
    }
    // What an earlier command moves to a place that is then deleted goes with it.
    for command in if stakes.is_complete { &script.commands[..] } else { &[] } {
        let has_git_stake = stakes.all.iter().any(|stake| !matches!(stake, Stake::Entry(_)));
        let moved = if has_git_stake && takes_untracked_files(command) {
            reader.of_git(command, &command.arguments())
        } else {
            reader.moved_by(command)
        };
        match moved {
            Some(moved) => stakes.all.extend(moved),
            None => stakes.is_complete = false,
        }
    }
    stakes.all.dedup();
    stakes.is_complete &= !reader.paths.is_exhausted();
    stakes
}

impl Reader<'_> {
    fn of_finding(&mut self, command: &Command, id: &str, key: &str) -> Option<Vec<Stake>> {
        let is_plain = |launcher: &String| is_one_of(launcher, &DATA.lists.plain_launchers);
        let is_here = !command.is_remote && command.container.is_none() && !command.is_in_windows_shell();
        if !is_here || command.in_background || !command.launchers.iter().all(is_plain) {
            return None;
        }
        let arguments = command.arguments();
        let words: Vec<Word> = match (id, command.program.as_str()) {
            ("recursive-delete", "find") if !arguments.has("-L -H -follow") => deleted_by_find(command),
            ("recursive-delete", "rm" | "rimraf" | "unlink") if !self.follows_links() => {
                let words = Vec::from_iter(arguments.operand_words().cloned());
                let is_fed = command.launchers.iter().any(|launcher| launcher == "xargs" || launcher == "find");
                Some(words)
                    .filter(|words| !words.is_empty() && (!is_fed || words.iter().any(|it| it.reach.is_some())))?
            }
            ("mirror-delete", "rsync") if !arguments.has("--remove-source-files -K --keep-dirlinks") => {
                let folder = mirrored_onto(&arguments)?;
                vec![Word { text: format!("{}/", folder.text), ..folder }]
            }
            ("empty-input", _) => {
                let emptied =
                    operands::of(command, &arguments).into_iter().filter(|file| file.effect == FileEffect::Replace);
                return self.entries(command, emptied.map(|file| file.word), Follow::All);
            }
            ("discard-changes" | "drop-history" | "delete-branch", "git") if !key.contains("remote") => {
                return self.of_git(command, &arguments);
            }
            _ => return None,
        };
        let words = words.into_iter().map(|word| if word.reach.is_some() { word.searched_folder() } else { word });
        let guard = self.guard;
        self.entries(command, words.filter(|word| !is_disposable(guard, command, word)), Follow::Parents)
    }

    fn follows_links(&self) -> bool {
        self.script.commands.iter().any(|it| it.program == "find" && it.arguments().has("-L -H -follow"))
    }

    /// `None` if the command could make a path of the line mean something else.
    fn moved_by(&mut self, command: &Command) -> Option<Vec<Stake>> {
        let arguments = command.arguments();
        match (command.program.as_str(), arguments.operand_words().next().map(|word| word.text.as_str())) {
            ("ln" | "mount" | "shopt" | "setopt", _) | ("git", Some("init")) => None,
            ("mv", _) | ("git", Some("mv")) => {
                let moved =
                    operands::of(command, &arguments).into_iter().filter(|file| file.effect == FileEffect::Remove);
                let stakes = self.entries(command, moved.map(|file| file.word), Follow::Parents)?;
                let is_link = |stake: &Stake| matches!(stake, Stake::Entry(path) if path.is_symlink());
                Some(stakes).filter(|stakes| !stakes.iter().any(is_link))
            }
            _ => Some(Vec::new()),
        }
    }

    /// After `cd a; ...` that is certain only if the `cd` comes first and alone, so that the disk tells how it went.
    fn cwd(&self, command: &Command) -> Option<PathBuf> {
        let cwd = command.cwd.clone()?;
        if !command.is_cwd_doubtful {
            return Some(cwd);
        }
        let moves = |it: &&Command| matches!(it.program.as_str(), "cd" | "pushd" | "popd");
        let first = self.script.commands.first().filter(moves)?;
        let is_only = self.script.commands.iter().filter(moves).count() == 1 && first.words.iter().all(is_known);
        is_only.then(|| if cwd.is_dir() { cwd } else { self.guard.environment().cwd.clone() })
    }

    fn entries(&mut self, command: &Command, words: impl Iterator<Item = Word>, follow: Follow) -> Option<Vec<Stake>> {
        let (resolver, mut stakes) = (self.guard.own_project().resolver(), Vec::new());
        for word in words {
            if !is_known(&word) || word.text.starts_with('~') || word.text.contains("**") || word.text.contains('(') {
                return None;
            }
            let path = path_from(&if word.is_absolute() { PathBuf::from("/") } else { self.cwd(command)? }, &word.text);
            let follow = if word.text.ends_with(['/', '.']) { Follow::All } else { follow };
            let paths = match path.parent() {
                // To empty a root is as much as to delete it.
                Some(folder)
                    if word.has_wildcard && (path.ends_with("*") || path.ends_with(".*")) && self.is_top(folder) =>
                {
                    vec![folder.to_owned()]
                }
                _ if word.has_wildcard => self.paths.matches(command, &path),
                _ => vec![path],
            };
            stakes.extend(paths.iter().map(|path| Stake::Entry(resolver.resolved(path, follow))));
        }
        Some(stakes)
    }

    fn is_top(&self, folder: &Path) -> bool {
        let folder = self.guard.own_project().resolved(folder);
        self.guard.own_project().trees().contains(&folder) || Repository::top_around(&folder) == Some(&folder)
    }

    fn of_git(&mut self, git: &Command, arguments: &Arguments<'_>) -> Option<Vec<Stake>> {
        let ((position, verb), operands) = arguments.operands.split_first()?;
        let own = Arguments::new("git", &git.words[..*position], &catalog::program("git").options, None);
        let is_elsewhere = self.mentions_git_place || own.has("-c --git-dir --work-tree --config-env");
        let is_fed = git.launchers.iter().any(|launcher| launcher == "xargs" || launcher == "find");
        if is_elsewhere || !git.words[..=*position].iter().all(is_known) {
            return None;
        }
        let cwd = own.values("-C").fold(self.cwd(git)?, |from, to| path_from(&from, to.text));
        let cwd = self.guard.own_project().resolved(&cwd);
        let history = |cuts_reflog| Stake::History { cwd: cwd.clone(), cuts_reflog };
        // Once git has them, a reset or a dropped stash takes them along.
        if takes_untracked_files(git) {
            let with_ignored = arguments.has(if verb.text == "stash" { "-a --all" } else { "-f --force" });
            return Some(vec![Stake::Untracked { cwd, within: Vec::new(), with_ignored, with_folders: true }]);
        }
        // Whichever ref it names, the checkpoint has them all.
        if matches!(verb.text.as_str(), "branch" | "update-ref" | "stash" | "gc" | "prune" | "reflog") {
            return Some(vec![history(verb.text == "reflog")]);
        }
        if is_fed || !git.words.iter().all(is_known) || arguments.has("--pathspec-from-file --recurse-submodules") {
            return None;
        }
        let dashes = git.words.iter().position(|word| word.text == "--");
        let is_path = |(at, word): &(usize, &Word)| match dashes {
            _ if matches!(verb.text.as_str(), "restore" | "clean" | "rm" | "worktree") => true,
            Some(dashes) => *at > dashes,
            None => verb.text == "checkout" && !arguments.has("-f --force") && cwd.join(&word.text).exists(),
        };
        let pathspecs: Vec<&Word> = operands.iter().filter(|it| is_path(it)).map(|(_, word)| *word).collect();
        let is_literal = |word: &&Word| !word.text.contains(['*', '?', '[', ':', '\\']);
        let mut within = Vec::new();
        if pathspecs.iter().all(is_literal) {
            within.extend(
                pathspecs
                    .iter()
                    .map(|word| self.guard.own_project().resolver().resolved(&cwd.join(&word.text), Follow::Parents)),
            );
        }
        match verb.text.as_str() {
            "reset" | "checkout" | "switch" | "restore" | "rm" | "read-tree" | "checkout-index" => {
                // Revisions come before paths.
                let sources = arguments.values("--source").map(|it| it.text);
                let named = sources.chain(operands.iter().map(|(_, word)| word.text.as_str()));
                let mut revisions =
                    Vec::from_iter(named.map(|name| if name == "-" { "@{-1}" } else { name }.to_owned()));
                revisions.truncate(8);
                let leaves_commits = verb.text == "reset" && operands.iter().any(|(_, word)| word.text != "HEAD");
                Some(
                    leaves_commits
                        .then(|| history(false))
                        .into_iter()
                        .chain([Stake::Tracked { cwd: cwd.clone(), revisions, within }])
                        .collect(),
                )
            }
            "clean" if !self.script.commands.iter().any(untracks_files) => {
                // Another command of the line may change what git ignores.
                let is_unsettling = |it: &Command| may_change_files(it) && !is_plain_git(it);
                let with_ignored =
                    arguments.has("-x -X -e --exclude") || self.script.commands.iter().any(is_unsettling);
                let with_folders = arguments.has("-d") || !pathspecs.is_empty();
                if within.is_empty() && pathspecs.is_empty() {
                    within.push(cwd.clone());
                }
                Some(vec![Stake::Untracked { cwd, within, with_ignored, with_folders }])
            }
            // A worktree is a repository itself, unless there is none.
            "worktree" if Repository::around(&cwd).is_none_or(|it| !it.shared.join("worktrees").exists()) => {
                Some(Vec::new())
            }
            _ => None,
        }
    }
}

fn is_known(word: &Word) -> bool {
    word.unknown_at.is_none() && word.reach.is_none() && !word.taint.is_uncertain
}

fn takes_untracked_files(command: &Command) -> bool {
    let arguments = command.arguments();
    command.program == "git"
        && match arguments.operand_words().next().map_or("", |word| word.text.as_str()) {
            "add" | "stage" => !arguments.has("-u --update"),
            "stash" => arguments.has("-u --include-untracked -a --all"),
            _ => false,
        }
}

fn untracks_files(command: &Command) -> bool {
    let arguments = command.arguments();
    let verb = arguments.operand_words().next().map_or("", |word| word.text.as_str());
    command.program == "git"
        && matches!(verb, "rm" | "reset" | "update-index" | "read-tree")
        && !arguments.has("--hard")
}

/// Whether it is one of the git commands whose own stakes cover any change to an ignore file.
fn is_plain_git(command: &Command) -> bool {
    let arguments = command.arguments();
    command.program == "git"
        && command.redirects.iter().all(|redirect| redirect.target.text == "/dev/null")
        && match arguments.operand_words().next().map_or("", |word| word.text.as_str()) {
            "clean" | "fetch" => true,
            "reset" => arguments.has("--hard"),
            "restore" => !arguments.has("-S --staged"),
            "checkout" => arguments.has("--") || arguments.operand_words().any(|word| word.text == "."),
            _ => false,
        }
}
