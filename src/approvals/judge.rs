//! The order of decisions. The first step that decides wins.

use std::path::PathBuf;
use std::sync::atomic::Ordering;

use super::catalog::Level;
use super::entries::{self, Line};
use super::findings::{Finding, Findings};
use super::rules::{self, stakes, writes};
use super::shell::{self, Script};
use super::{Approvals, Approver, CommandVerdict, Judgement, fnmatch};
use crate::decision::Access;
use crate::policy::Commands;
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

    fn because(mut self, verdict: CommandVerdict, finding: &Finding, otherwise: &str) -> Self {
        self.category = finding.id.map(str::to_owned);
        self.decide(verdict, Some(&finding.key), finding.detail.as_deref().unwrap_or(otherwise))
    }

    /// `written` is the entry as the user wrote it, before its variables were expanded.
    fn by_entry(mut self, verdict: CommandVerdict, line: &Line<'_>, written: &str, detail: String) -> Self {
        self.category = line.named_by(written).and_then(|finding| finding.id).map(str::to_owned);
        self.decide(verdict, Some(written), detail)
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
            category: None,
            detail: String::new(),
            normalized_variants: vec![shortened(command.trim(), shell::MAX_COMMAND_BYTES).into_owned()],
            categories: Vec::new(),
            is_for_a_person_alone: false,
            is_asked_by_policy: false,
            undoable: false,
            loss: None,
            stakes: Default::default(),
            reviewer_failure: None,
            may_hold_secret: false,
            is_simple: false,
            may_write: true,
            writes: Default::default(),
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
        let policy = &self.guard.own_project().resolver().policy().commands;
        let has_entries = !(settings.deny.is_empty() && policy.deny.is_empty() && policy.ask.is_empty());
        let line = (has_entries || !policy.allow.is_empty()).then(|| Line::new(&text, &script, &found));
        if let Some(line) = &line
            && let Some((entry, list)) = denial(line, settings, policy)
        {
            let detail = format!("matches {list} (blocked even under --yolo / mode=off)");
            return judgement.by_entry(CommandVerdict::UserDeny, line, entry, detail);
        }
        if let Some(finding) = first(Level::Protected) {
            let otherwise = match finding.id {
                Some("print-credential") => "would show a credential; hand it to the program that needs it instead",
                _ => "would change the guard's own settings, which only the user may do",
            };
            return judgement.because(CommandVerdict::Protected, finding, otherwise);
        }
        if let Some(finding) = first(Level::Outside) {
            return judgement.because(CommandVerdict::OutsideRoot, finding, "changes a path outside the safe roots");
        }
        if let Some(finding) = first(Level::Person) {
            judgement.is_for_a_person_alone = true;
            return judgement.because(CommandVerdict::AskApproval, finding, "only a person can approve it");
        }
        let asked = line.as_ref().and_then(|line| Some((line, line.asked_by(policy)?)));
        if self.yolo.load(Ordering::Relaxed) || settings.mode == ApprovalMode::Off {
            judgement.waived_by = (asked.is_some() || !found.all.is_empty()).then_some(Approver::Yolo);
            return judgement.allow("approval prompts are off (--yolo or approvals.mode: off), and no denial matched");
        }
        if let Some((line, entry)) = asked {
            judgement.is_asked_by_policy = true;
            judgement.stakes = stakes::of(&self.guard, &self.granted, (&text, &script), &Vec::from_iter(&found.all));
            judgement.protected_paths = protected_paths(found.all.iter());
            let detail = format!("matches [commands] ask in {}, so a person is asked each time", entry.file);
            return judgement.by_entry(CommandVerdict::AskApproval, line, &entry.text, detail);
        }
        if found.all.is_empty() {
            return judgement.allow("no guard matched; would run without a prompt");
        }
        let pending = line.map_or_else(|| found.all.iter().collect(), |line| line.not_allowed(&policy.allow));
        let (mut judgement, pending) = judgement.unless_allowlisted(pending, &settings.allowlist);
        if !pending.is_empty() && !self.backend.is_container() {
            judgement.stakes = stakes::of(&self.guard, &self.granted, (&text, &script), &pending);
        }
        judgement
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
        if judgement.may_write {
            judgement.writes = writes::named(self.guard.own_project().resolver(), script);
        }
        judgement.is_simple = !script.is_compound;
        inspection.found
    }
}

impl Judgement {
    /// The last steps, for the findings that the policy's allowances have left. Returns those that are still left.
    fn unless_allowlisted<'f>(
        mut self,
        mut pending: Vec<&'f Finding>,
        allowlist: &[String],
    ) -> (Self, Vec<&'f Finding>) {
        let list =
            if pending.is_empty() { "[commands] allow in the policy" } else { "command_allowlist in config.yaml" };
        let command = self.command.trim();
        let admits_all = |entry: &String| {
            (self.is_simple && (entry == command || fnmatch::matches(entry, command)))
                || (entry.starts_with("sha256:") && *entry == entries::fingerprint(command))
        };
        let is_admitted = allowlist.iter().any(admits_all);
        pending.retain(|finding| !is_admitted && !entries::is_allowlisted(finding, allowlist));
        let Some(first) = pending.first() else {
            self.waived_by = Some(Approver::Allowlist);
            return (self.allow(format!("matches {list}; would run without a prompt")), pending);
        };
        for finding in &pending {
            if !self.categories.contains(&finding.key) {
                self.categories.push(finding.key.clone());
            }
        }
        self.protected_paths = protected_paths(pending.iter().copied());
        (
            self.because(
                CommandVerdict::AskApproval,
                first,
                "matches a dangerous-command category; it would need approval",
            ),
            pending,
        )
    }
}

fn protected_paths<'f>(findings: impl Iterator<Item = &'f Finding>) -> Vec<(PathBuf, Access)> {
    findings.filter_map(|finding| finding.path.clone()).take(MOST_NAMED).collect()
}

/// The first denying entry that the line meets, and the list that holds it.
fn denial<'e>(line: &Line<'_>, settings: &'e Settings, policy: &'e Commands) -> Option<(&'e str, String)> {
    if let Some(entry) = settings.deny.iter().find(|entry| line.meets(&entry.expanded)) {
        return Some((&entry.written, "a user-defined approvals.deny rule in config.yaml".to_owned()));
    }
    let entry = policy.deny.iter().find(|entry| line.meets(&entry.text))?;
    Some((&entry.text, format!("[commands] deny in {}", entry.file)))
}
