//! Proposes allowlist entries from commands that were approved again and again.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;
use std::time::SystemTime;

use rusqlite::{Connection, OpenFlags};
use serde::Serialize;
use serde_json::Value;

use super::{Approvals, CommandVerdict, Judgement, catalog};
use crate::error::{At, Code, Failure};
use crate::history::LogFilter;
use crate::settings::approvals::{ApprovalMode, Settings};
use crate::text::shortened;

const MOST_EXAMPLES: usize = 3;

#[derive(Debug, Default, Serialize)]
pub(crate) struct Proposal {
    pub(crate) n: usize,
    pub(crate) pattern: String,
    pub(crate) kind: &'static str,
    pub(crate) count: usize,
    pub(crate) classes: BTreeSet<String>,
    pub(crate) examples: Vec<String>,
}

/// The entries that would admit a command and nothing destructive. Only beginnings and categories
/// that the rules mark as safe qualify: `git push *` would admit a force push.
fn entries(judgement: &Judgement) -> Vec<(String, &'static str)> {
    let categories: Option<Vec<_>> = judgement.categories.iter().map(|key| catalog::category(key)).collect();
    let categories = categories.filter(|_| judgement.verdict == CommandVerdict::AskApproval).unwrap_or_default();
    let begins = |prefix: &&String| {
        judgement.command.trim().strip_prefix(prefix.as_str()).is_some_and(|rest| rest.starts_with(' '))
    };
    match &categories[..] {
        [category] if judgement.is_simple => {
            category.suggest.iter().filter(begins).map(|prefix| (format!("{prefix} *"), "glob")).collect()
        }
        all if all.iter().all(|category| category.repeatable) => {
            all.iter().map(|category| (category.key.clone(), "class")).collect()
        }
        _ => Vec::new(),
    }
}

impl Approvals {
    /// Most frequent first. What the allowlist admits already is left out.
    pub(crate) fn suggest(
        &self,
        hermes_database: Option<&Path>,
        since: SystemTime,
        min_count: usize,
    ) -> Result<Vec<Proposal>, Failure> {
        let recorded = self.guard.log(&LogFilter::new().action("command").status("allowed").since(since))?;
        // Hermes' own store has its commands too.
        let own = recorded.iter().filter(|event| hermes_database.is_none() || event.detail["agent"] != "hermes");
        let mut commands: Vec<String> =
            own.filter_map(|event| Some(event.detail["command"].as_str()?.to_owned())).collect();
        if let Some(path) = hermes_database {
            commands.extend(
                hermes_commands(path, since)
                    .map_err(|error| Failure::new(Code::Config, format!("not Hermes' session store: {error}")))
                    .at(path)?,
            );
        }
        self.set_yolo(false);
        let mut settings = Settings::clone(&*self.settings()?);
        settings.mode = ApprovalMode::Manual;

        let mut runs: BTreeMap<String, usize> = BTreeMap::new();
        for command in commands {
            *runs.entry(command).or_default() += 1;
        }
        let masker = self.guard.own_project().masker();
        let mut proposals: BTreeMap<String, Proposal> = BTreeMap::new();
        for (command, count) in runs {
            let judgement = self.judge(&command, &settings);
            for (pattern, kind) in entries(&judgement) {
                let proposal = proposals.entry(pattern.clone()).or_insert_with(|| Proposal {
                    pattern,
                    kind,
                    ..Proposal::default()
                });
                proposal.count += count;
                proposal.classes.extend(judgement.categories.iter().cloned());
                if proposal.examples.len() < MOST_EXAMPLES {
                    proposal.examples.push(shortened(&masker.mask_command(&command), 100).into_owned());
                }
            }
        }
        let mut proposals: Vec<Proposal> =
            proposals.into_values().filter(|proposal| proposal.count >= min_count).collect();
        proposals.sort_by_key(|proposal| std::cmp::Reverse(proposal.count));
        for (proposal, n) in proposals.iter_mut().zip(1..) {
            proposal.n = n;
        }
        Ok(proposals)
    }
}

/// The `terminal` calls in Hermes' session store whose result shows that they ran.
fn hermes_commands(path: &Path, since: SystemTime) -> rusqlite::Result<Vec<String>> {
    let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    let mut statement = connection.prepare(
        "SELECT tool_calls, tool_call_id, content LIKE '%BLOCKED%' OR content LIKE '%approval_required%' OR content LIKE '%pending_approval%'
         FROM messages WHERE timestamp >= ? AND (tool_calls LIKE '%terminal%' OR role = 'tool') ORDER BY rowid",
    )?;
    let mut rows = statement.query([(crate::sys::nanoseconds(since) / 1_000_000_000) as i64])?;
    let (mut waiting, mut ran): (HashMap<String, String>, _) = (HashMap::new(), Vec::new());
    while let Some(row) = rows.next()? {
        let calls: Vec<Value> =
            row.get::<_, Option<String>>(0)?.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default();
        waiting.extend(calls.iter().filter(|call| call["function"]["name"] == "terminal").filter_map(|call| {
            let arguments = &call["function"]["arguments"];
            let arguments =
                arguments.as_str().map_or_else(|| Some(arguments.clone()), |text| serde_json::from_str(text).ok())?;
            Some((call["id"].as_str()?.to_owned(), arguments["command"].as_str()?.to_owned()))
        }));
        let was_blocked = row.get::<_, Option<bool>>(2)? == Some(true);
        ran.extend(row.get::<_, Option<String>>(1)?.and_then(|id| waiting.remove(&id)).filter(|_| !was_blocked));
    }
    Ok(ran)
}
