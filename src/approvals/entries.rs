//! The user's entries for commands, from `[commands]` and from Hermes' settings. Each is a pattern or `category:ID`.

use rustc_hash::FxHashSet;
use unicode_normalization::UnicodeNormalization;

use super::catalog::{self, DATA};
use super::findings::{Finding, Findings};
use super::fnmatch;
use super::shell::{Command, Script};
use crate::error::{Code, Failure};
use crate::policy::{CommandEntry, Commands};
use crate::text::sha256_hex;

/// An allowance is for the command as the agent would run it, and these make it another one.
const CHANGES_WHAT_IT_RUNS: [&str; 7] = ["xargs", "parallel", "sudo", "doas", "su", "pkexec", "run0"];

fn category_in(entry: &str) -> Option<&str> {
    let (kind, id) = entry.split_once(':')?;
    kind.trim().eq_ignore_ascii_case("category").then(|| id.trim())
}

fn names(entry: &str, finding: &Finding) -> bool {
    category_in(entry).zip(finding.id).is_some_and(|(named, id)| named.eq_ignore_ascii_case(id))
}

/// Fails for a category that does not exist, since its rule would silently match nothing.
pub(crate) fn check_entry(entry: &str) -> Result<(), Failure> {
    match category_in(entry) {
        Some(id) if !DATA.category.iter().any(|category| category.id.eq_ignore_ascii_case(id)) => Err(Failure::new(
            Code::Config,
            format!("there is no category {id:?}; `saferoot approvals categories` lists them"),
        )),
        _ => Ok(()),
    }
}

/// As a pattern it would match nothing. An id of one word, such as `shred`, may be meant as a program.
fn check_not_bare_id(entry: &str) -> Result<(), Failure> {
    if entry.contains('-') && DATA.category.iter().any(|category| category.id == entry) {
        return Err(Failure::new(Code::Config, format!("{entry:?} is a category: write \"category:{entry}\"")));
    }
    Ok(())
}

pub(super) fn check_policy(commands: &Commands) -> Result<(), Failure> {
    for entry in [&commands.deny, &commands.ask, &commands.allow, &commands.ignored].into_iter().flatten() {
        let checked = check_entry(&entry.text).and_then(|()| check_not_bare_id(&entry.text));
        checked.map_err(|failure| failure.during(format!("line {}", entry.line)).at(&entry.file))?;
    }
    Ok(())
}

/// Whether an entry of `command_allowlist` names the finding's category.
pub(super) fn is_allowlisted(finding: &Finding, allowlist: &[String]) -> bool {
    let also = || catalog::category(&finding.key).into_iter().flat_map(|category| &category.also);
    allowlist.iter().any(|entry| *entry == finding.key || names(entry, finding) || also().any(|key| key == entry))
}

/// The entry for `command_allowlist` that admits this command line and no other, and shows nothing of it.
pub(super) fn fingerprint(command: &str) -> String {
    format!("sha256:{}", sha256_hex(command.trim().as_bytes()))
}

/// A command line, ready to be matched against entries.
pub(super) struct Line<'a> {
    text: &'a str,
    script: &'a Script,
    found: &'a Findings,
    /// The texts that a denying or asking pattern is tried on, in lower case, each with its command's position.
    spellings: FxHashSet<(Option<usize>, String)>,
}

impl<'a> Line<'a> {
    pub(super) fn new(text: &'a str, script: &'a Script, found: &'a Findings) -> Self {
        let text = text.trim();
        let whole = [text.to_owned(), text.nfkc().collect()].into_iter().chain(script.pipelines.iter().cloned());
        let single = script.commands.iter().enumerate().flat_map(|(position, command)| {
            spellings(command).into_iter().map(move |spelling| (Some(position), spelling))
        });
        let all = whole.map(|spelling| (None, spelling)).chain(single).filter(|(_, spelling)| !spelling.is_empty());
        let spellings = all.map(|(position, spelling)| (position, spelling.to_lowercase())).collect();
        Self { text, script, found, spellings }
    }

    /// The positions of the commands that a denying or asking entry meets. `None` is the line as a whole.
    fn met_by(&self, entry: &str) -> Vec<Option<usize>> {
        if category_in(entry).is_some() {
            return self.found.all.iter().filter(|finding| names(entry, finding)).map(|it| it.command).collect();
        }
        let pattern = entry.to_lowercase();
        self.spellings.iter().filter(|(_, text)| fnmatch::matches(&pattern, text)).map(|(at, _)| *at).collect()
    }

    pub(super) fn meets(&self, entry: &str) -> bool {
        !self.met_by(entry).is_empty()
    }

    /// The finding that a `category:ID` entry names.
    pub(super) fn named_by(&self, entry: &str) -> Option<&'a Finding> {
        self.found.all.iter().find(|finding| names(entry, finding))
    }

    /// The first `ask` entry that is met. Only a narrower allowance in the same file is an exception to it.
    pub(super) fn asked_by<'c>(&self, commands: &'c Commands) -> Option<&'c CommandEntry> {
        commands.ask.iter().find(|ask| {
            let mut met = self.met_by(&ask.text);
            if met.is_empty() {
                return false;
            }
            // `npm *` also matches all of `npm test && ls`, and it is the one command that it means.
            if category_in(&ask.text).is_none() && !ask.text.contains(['|', '&', ';', '>']) {
                let has_single = met.iter().any(Option::is_some);
                met.retain(|position| position.is_some() || !has_single);
            }
            let is_exception = |allow: &&CommandEntry| {
                let is_narrower = category_in(&ask.text).is_some() || fnmatch::matches(&ask.text, &allow.text);
                allow.file == ask.file && allow.text != ask.text && is_narrower
            };
            let excepted = self.covered_by(commands.allow.iter().filter(is_exception));
            !met.into_iter().all(|position| position.is_some_and(|position| excepted[position]))
        })
    }

    /// The findings that no allowance lifts.
    pub(super) fn not_allowed(&self, allow: &[CommandEntry]) -> Vec<&'a Finding> {
        let covered = self.covered_by(allow.iter());
        let is_allowed = |finding: &Finding| {
            finding.command.is_some_and(|position| covered[position])
                || allow.iter().any(|entry| names(&entry.text, finding) || self.is_spelt_out_by(entry))
        };
        self.found.all.iter().filter(|finding| !is_allowed(finding)).collect()
    }

    fn is_spelt_out_by(&self, entry: &CommandEntry) -> bool {
        entry.text == self.text
    }

    /// For each command, whether a pattern allows it, or allows a launcher that runs nothing else.
    fn covered_by<'e>(&self, allow: impl Iterator<Item = &'e CommandEntry> + Clone) -> Vec<bool> {
        let commands = &self.script.commands;
        if allow.clone().any(|entry| self.is_spelt_out_by(entry)) {
            return vec![true; commands.len()];
        }
        let mut launched = vec![0; commands.len()];
        for parent in commands.iter().filter_map(|command| command.parent) {
            launched[parent] += 1;
        }
        let mut covered: Vec<bool> = Vec::with_capacity(commands.len());
        for command in commands {
            let inherits = command.parent.is_some_and(|parent| covered[parent] && launched[parent] == 1);
            let texts = self.allowable_texts(command);
            let is_matched = |entry: &CommandEntry| texts.iter().any(|text| fnmatch::matches(&entry.text, text));
            covered.push(inherits || allow.clone().any(is_matched));
        }
        covered
    }

    /// Unlike a denial, an allowance is tried on the plainest readings alone.
    fn allowable_texts(&self, command: &Command) -> Vec<String> {
        let is_elsewhere = command.container.is_some()
            || self.script.commands.first().is_some_and(|it| it.is_remote != command.is_remote);
        if is_elsewhere || command.launchers.iter().any(|name| CHANGES_WHAT_IT_RUNS.contains(&name.as_str())) {
            return Vec::new();
        }
        let expanded = command.words.iter().map(|word| word.text.as_str()).collect::<Vec<_>>().join(" ");
        [expanded].into_iter().chain((!self.script.sets_variables).then(|| command.written())).collect()
    }
}

/// A command as written and expanded, under its path and its base name, and without the options
/// that come before a subcommand (`git -C x push`).
fn spellings(command: &Command) -> Vec<String> {
    let Some((program, rest)) = command.words.split_first() else { return Vec::new() };
    let has_subcommands = matches!(
        command.program.as_str(),
        "git" | "docker" | "podman" | "kubectl" | "helm" | "systemctl" | "terraform" | "aws"
    );
    let subcommand =
        command.arguments().operands.first().filter(|_| has_subcommands).map_or(1, |(position, _)| *position);
    let mut spellings = Vec::new();
    for name in [program.text.as_str(), program.text.rsplit('/').next().unwrap_or_default()] {
        for words in [rest, &command.words[subcommand..]] {
            spellings
                .push([name].into_iter().chain(words.iter().map(|word| word.written())).collect::<Vec<_>>().join(" "));
            spellings.push(
                [name].into_iter().chain(words.iter().map(|word| word.text.as_str())).collect::<Vec<_>>().join(" "),
            );
        }
    }
    spellings
}
