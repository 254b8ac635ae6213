//! The other half of the Hermes plugin. The plugin asks, and every decision is made here.

use std::path::Path;

use serde_json::{Value, json};

use super::hermes_search;
use super::hook::{Answer, change, changed_paths, conclude_command, footers, refuse_read};
use super::intent::{Intent, Payload, malformed};
use crate::approvals::{Approvals, CommandVerdict};
use crate::decision::Access;
use crate::error::{Code, Failure};
use crate::guard::Guard;
use crate::policy::roots;
use crate::receipt::{Action, Receipt};
use crate::settings::approvals::ApprovalMode;
use crate::text::{shell_words, utf8};

/// Before a terminal command. Answered with `block`, `ask` or neither, and the `command` to run.
const COMMAND: &str = "plugin_command";
/// In place of a file tool. Answered with its `result`, or with the `args` to run Hermes' own on.
pub(super) const FILE_TOOL: &str = "plugin_file_tool";
/// After a search on another machine. Answered with the `result` to show.
const SEARCH_RESULT: &str = "plugin_search_result";
pub(super) const TURN_END: &str = "plugin_turn_end";

pub(super) fn answer(guard: &Guard, payload: &Payload, intent: Intent) -> Result<Answer, Failure> {
    let backend = payload.extra["backend"].as_str().ok_or_else(|| malformed("`backend` is missing"))?;
    let reply = match (payload.hook_event_name.as_str(), &intent) {
        (COMMAND, Intent::Command { text, .. }) => command(guard, payload, backend, text)?,
        (FILE_TOOL, _) if backend == "local" => perform(guard, payload, &intent),
        (FILE_TOOL, _) => judge_names(guard, payload, &intent)?,
        (SEARCH_RESULT, _) => {
            json!({"result": hermes_search::without_protected(guard, payload.extra["result"].as_str().unwrap_or_default())?})
        }
        _ => {
            return Err(malformed("the plugin and the program differ in version; run `saferoot install hermes` again"));
        }
    };
    Ok(Answer::Plugin(reply))
}

fn failure(message: String) -> Value {
    json!({"result": {"error": message}})
}

fn perform(guard: &Guard, payload: &Payload, intent: &Intent) -> Value {
    match intent {
        Intent::Read(paths) => {
            let decision = guard.check(&paths[0], Access::Read);
            if !decision.is_allowed() {
                return failure(refuse_read(guard, decision));
            }
            // Hermes converts documents and numbers lines. It is given the very path that was judged.
            let mut args = payload.tool_input.clone();
            args["path"] = json!(decision.resolved);
            json!({"args": args})
        }
        Intent::Search { path, glob } => match hermes_search::search(guard, path, glob.as_deref(), &payload.tool_input)
        {
            Ok(result) => json!({"result": result}),
            Err(error) => failure(format!("[saferoot] NOT SEARCHED {error}")),
        },
        _ => {
            let made_parents = matches!(intent, Intent::Write { path, .. } if guard.resolver().resolved(Path::new(path), crate::resolve::Follow::All).parent().is_some_and(|parent| !parent.exists()));
            json!({"result": change_result(&change(guard, intent), matches!(intent, Intent::Write { .. }).then_some(made_parents))})
        }
    }
}

/// Hermes' result shape. A write says whether it made parents, and a patch has a diff.
fn change_result(receipts: &[Receipt], made_parents: Option<bool>) -> Value {
    let footer = footers(receipts);
    let paths = |wanted: &dyn Fn(Action) -> bool| -> Vec<_> {
        receipts.iter().filter(|receipt| receipt.is_verified() && wanted(receipt.action())).map(Receipt::path).collect()
    };
    let landed = receipts.iter().all(Receipt::is_verified);
    let mut result = match made_parents {
        Some(made_parents) => {
            json!({"bytes_written": receipts.iter().filter_map(Receipt::bytes).sum::<u64>(), "dirs_created": landed && made_parents})
        }
        None => json!({
            "success": landed,
            "diff": receipts.iter().filter_map(Receipt::diff).collect::<String>(),
            "files_created": paths(&|action| action == Action::Created),
            "files_deleted": paths(&|action| action == Action::Deleted),
        }),
    };
    result["files_modified"] = json!(paths(&|_| true));
    if let [receipt] = receipts {
        result["resolved_path"] = json!(receipt.path());
    }
    if !landed {
        result["error"] = json!(footer);
    }
    result["footer"] = json!(footer);
    result
}

/// The paths are another machine's, so this disk says nothing about them, and nothing is verified.
fn judge_names(guard: &Guard, payload: &Payload, intent: &Intent) -> Result<Value, Failure> {
    let (paths, accesses): (_, &[Access]) = match intent {
        Intent::Read(paths) => (paths.iter().map(Into::into).collect(), &[Access::Read]),
        Intent::Search { path, .. } => (vec![path.into()], &[Access::Read]),
        Intent::Write { .. } => (changed_paths(intent)?, &[Access::Write]),
        _ => (changed_paths(intent)?, &[Access::Write, Access::Read]),
    };
    let mut decisions = paths
        .iter()
        .flat_map(|path| accesses.iter().map(move |&access| guard.resolver().check_name(path, false, access)));
    Ok(match decisions.find(|decision| !decision.is_allowed()) {
        None => json!({"args": payload.tool_input, "filter": matches!(intent, Intent::Search { .. })}),
        Some(decision) if accesses == [Access::Read] => failure(refuse_read(guard, decision)),
        Some(decision) => {
            let mut receipt =
                [Receipt::new(Action::Write, decision.resolved.as_ref().unwrap_or(&decision.path).as_std_path())];
            receipt[0].fail(decision);
            failure(footers(&guard.recorded(receipt.to_vec())))
        }
    })
}

fn command(guard: &Guard, payload: &Payload, backend: &str, text: &str) -> Result<Value, Failure> {
    let approvals = Approvals::new(guard);
    let settings = approvals.settings()?;
    let approvals = approvals.backend(backend).host_mounts(settings.backend(guard.environment()).has_host_mounts);
    let is_yolo = payload.extra["yolo"] == true;
    approvals.set_yolo(is_yolo);
    let judgement = approvals.test(text)?;
    // With prompts off Hermes would pass an ask without showing it to anyone.
    let can_ask = !(is_yolo || settings.mode == ApprovalMode::Off);
    let is_unparsed = judgement.verdict == CommandVerdict::AskApproval && judgement.categories.is_empty();
    let key = if is_unparsed {
        crate::change::Fingerprint::of(text.as_bytes()).sha256
    } else {
        judgement.categories.join("; ")
    };
    let run =
        if payload.extra["confine"] == true && backend == "local" { confined(guard, text)? } else { text.to_owned() };
    Ok(match conclude_command(&approvals, text, can_ask)? {
        Answer::Refuse(message) => json!({"block": message}),
        Answer::Ask(message) => json!({"ask": message, "key": key, "needs_person": is_unparsed, "command": run}),
        _ => json!({"command": run}),
    })
}

/// A shell line that runs `text` confined, and then follows it to the folder where it ended. The
/// approval has been given by then, so the inner gate only repeats the denials.
fn confined(guard: &Guard, text: &str) -> Result<String, Failure> {
    let binary = guard
        .environment()
        .binary
        .as_deref()
        .ok_or_else(|| Failure::new(Code::Io, "saferoot cannot find its own program"))?;
    let mut words = vec![utf8(binary).into_string()];
    let folders = roots::common(guard.roots(), Access::Write);
    if folders.as_ref().is_some_and(Vec::is_empty) {
        return Err(Failure::new(Code::Config, "the safe roots in force have no folder in common"));
    }
    words.extend(folders.iter().flatten().map(|folder| format!("--root={}", utf8(folder))));
    words.extend(guard.resolver().policy().named_files.iter().map(|file| format!("--policy={}", utf8(file))));
    words.extend(guard.session().iter().map(|session| format!("--session={session}")));
    words.extend(["run", "--yolo", "--report-folder", "--", text].map(str::to_owned));
    Ok(format!(
        "{{ saferoot_folder=$({} 3>&1 1>&4 4>&-); saferoot_status=$?; }} 4>&1; cd -- \"${{saferoot_folder:-.}}\"; (exit $saferoot_status)",
        shell_words(&words)
    ))
}
