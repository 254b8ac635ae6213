//! The order of decisions. The first step that decides wins.

use std::sync::atomic::Ordering;

use rustc_hash::FxHashSet;
use unicode_normalization::UnicodeNormalization;

use super::catalog::{self, Level};
use super::findings::{Finding, Findings};
use super::rules::{self, writes};
use super::shell::{self, Command, Fault, Script};
use super::{Approvals, Approver, CommandVerdict, Judgement, fnmatch};
use crate::settings::approvals::{ApprovalMode, Settings};
use crate::text::shortened;

/// The trace shows this many commands. All of them are judged.
const MOST_VARIANTS: usize = 100;

/// How many protected paths a prompt names.
const MOST_NAMED: usize = 20;

impl Judgement {
    fn decide(mut self, verdict: CommandVerdict, rule: Option<&str>, detail: impl Into<String>) -> Self {
        self.verdict = verdict;
        self.exit_code = verdict.exit_code();
        self.rule = rule.map(str::to_owned);
        self.detail = detail.into();
        self
    }

    fn allow(self, detail: impl Into<String>) -> Self {
        self.decide(CommandVerdict::Allow, None, detail)
    }

    fn because(self, verdict: CommandVerdict, finding: &Finding, otherwise: &str) -> Self {
        self.decide(verdict, Some(&finding.key), finding.detail.as_deref().unwrap_or(otherwise))
    }
}

impl Approvals {
    pub(super) fn judge(&self, command: &str, settings: &Settings) -> Judgement {
        let mut judgement = Judgement {
            command: command.to_owned(),
            env_type: self.backend.name.clone(),
            verdict: CommandVerdict::Allow,
            exit_code: 0,
            rule: None,
            detail: String::new(),
            normalized_variants: vec![shortened(command.trim(), shell::MAX_COMMAND_BYTES).into_owned()],
            categories: Vec::new(),
            is_for_a_person_alone: false,
            may_hold_secret: false,
            is_simple: false,
            may_write: true,
            protected_paths: Vec::new(),
            waived_by: None,
        };
        if self.backend.is_container() && !self.backend.has_host_mounts {
            return judgement.allow(format!(
                "env_type '{}' is an isolated container backend; the runtime skips all command guards for it",
                self.backend.name
            ));
        }
        // A shell drops NULs, and a CR before a newline is an editor's. A text over the limit may
        // have been cut, so it must not shrink to fit.
        let text = if command.len() > shell::MAX_COMMAND_BYTES {
            command.to_owned()
        } else {
            command.replace('\0', "").replace("\r\n", "\n")
        };
        let mut script = shell::read(&text, self.guard.environment(), self.backend.is_remote());
        let found = self.inspect(&mut script, &mut judgement);
        let first = |level: Level| found.first_at(level);

        if let Some(finding) = first(Level::Hardline) {
            return judgement.because(
                CommandVerdict::HardlineDeny,
                finding,
                "matches the hardline blocklist (never allowed, even under --yolo)",
            );
        }
        if let Some(pattern) = denied_by(&settings.deny, &text, &script) {
            let detail =
                "matches a user-defined approvals.deny rule in config.yaml (blocked even under --yolo / mode=off)";
            return judgement.decide(CommandVerdict::UserDeny, Some(pattern), detail);
        }
        if let Some(finding) = first(Level::Protected) {
            return judgement.because(
                CommandVerdict::Protected,
                finding,
                "would change the guard's own settings, which only the user may do",
            );
        }
        if let Some(finding) = first(Level::Outside) {
            return judgement.because(CommandVerdict::OutsideRoot, finding, "changes a path outside the safe roots");
        }
        if let Some(Fault::Syntax(cause)) = &script.fault {
            let detail = format!("it cannot be judged ({}), so only a person can approve it", shortened(cause, 200));
            judgement.is_for_a_person_alone = true;
            return judgement.decide(CommandVerdict::AskApproval, Some("command could not be parsed"), detail);
        }
        if let Some(finding) = first(Level::Person) {
            judgement.is_for_a_person_alone = true;
            return judgement.because(CommandVerdict::AskApproval, finding, "only a person can approve it");
        }
        if self.yolo.load(Ordering::Relaxed) || settings.mode == ApprovalMode::Off {
            judgement.waived_by = (!found.all.is_empty()).then_some(Approver::Yolo);
            return judgement.allow("approval prompts are off (--yolo or approvals.mode: off), and no denial matched");
        }
        let by_pattern = judgement.is_simple
            && settings
                .allowlist
                .iter()
                .any(|pattern| pattern == command.trim() || fnmatch::matches(pattern, command.trim()));
        let pending: Vec<&Finding> =
            found.all.iter().filter(|finding| !by_pattern && !is_allowlisted(&finding.key, settings)).collect();
        judgement.categories = pending.iter().map(|finding| finding.key.clone()).collect();
        judgement.protected_paths =
            pending.iter().filter_map(|finding| finding.path.clone()).take(MOST_NAMED).collect();
        match pending.first() {
            Some(finding) => judgement.because(
                CommandVerdict::AskApproval,
                finding,
                "matches a dangerous-command category; it would need approval",
            ),
            None if found.all.is_empty() => judgement.allow("no guard matched; would run without a prompt"),
            None => {
                judgement.waived_by = Some(Approver::Allowlist);
                judgement.allow("matches command_allowlist in config.yaml; would run without a prompt")
            }
        }
    }

    fn inspect(&self, script: &mut Script, judgement: &mut Judgement) -> Findings {
        let inspection = rules::inspect(&self.guard, &self.granted, script);
        for command in &script.commands {
            if judgement.normalized_variants.len() == MOST_VARIANTS {
                break;
            }
            let variant = command.written();
            if !variant.is_empty() && !judgement.normalized_variants.contains(&variant) {
                judgement.normalized_variants.push(variant);
            }
        }
        judgement.may_hold_secret = inspection.writes_unseen || script.fault.is_some();
        judgement.may_write = writes::may_write(script);
        judgement.is_simple = !script.is_compound;
        inspection.found
    }
}

fn is_allowlisted(key: &str, settings: &Settings) -> bool {
    let also = catalog::category(key).map_or(&[][..], |category| &category.also);
    settings.allowlist.iter().any(|entry| entry == key || also.contains(entry))
}

/// The first pattern that matches the whole command, a pipeline in it, or any one command.
fn denied_by<'p>(patterns: &'p [String], text: &str, script: &Script) -> Option<&'p str> {
    if patterns.is_empty() {
        return None;
    }
    let whole = [text.trim().to_owned(), text.trim().nfkc().collect()];
    let candidates =
        whole.into_iter().chain(script.pipelines.iter().cloned()).chain(script.commands.iter().flat_map(spellings));
    let candidates: FxHashSet<String> =
        candidates.filter(|candidate| !candidate.is_empty()).map(|candidate| candidate.to_lowercase()).collect();
    let matches = |pattern: &&String| {
        let pattern = pattern.to_lowercase();
        candidates.iter().any(|candidate| fnmatch::matches(&pattern, candidate))
    };
    patterns.iter().find(matches).map(String::as_str)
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
