//! Turns and diffs, in the words and keys that every front end gives them.

use std::path::Path;

use serde_json::{Value, json};

use super::{FileDiff, Turn};
use crate::footer;
use crate::journal::Event;
use crate::text::{counted, listed, one_line, shortened, timestamp};

pub(crate) const USUAL_TURNS: usize = 10;
pub(crate) const NO_CHANGES: &str = "No change is recorded.";
/// How many of a turn's files, and of its events of each kind, are named.
const MOST_NAMED: usize = 10;

pub(crate) fn status_text(cwd: &Path, turns: &[Turn]) -> String {
    if turns.is_empty() {
        return NO_CHANGES.to_owned();
    }
    turns.iter().map(|turn| turn_text(cwd, turn)).collect::<Vec<_>>().join("\n\n")
}

fn turn_text(cwd: &Path, turn: &Turn) -> String {
    let session = turn.session.as_deref().map_or("no session".to_owned(), |name| format!("session {name}"));
    let (commands, refusals): (Vec<_>, Vec<_>) = (turn.commands().collect(), turn.refusals().collect());
    let mut lines = vec![format!(
        "{}  {session}, {} turn: {}, {}, {}",
        timestamp(turn.time),
        if turn.has_ended { "ended" } else { "open" },
        counted(turn.files.len(), "file"),
        counted(commands.len(), "command"),
        counted(refusals.len(), "refusal"),
    )];
    if !turn.files.is_empty() {
        let names = turn.files.iter().map(|file| file.strip_prefix(cwd).unwrap_or(file).to_string());
        lines.push(format!("  files    {}", listed(names, MOST_NAMED)));
    }
    if turn.git().next().is_some() {
        lines.push(format!("  git      {}", listed(turn.git().map(str::to_owned), MOST_NAMED)));
    }
    let mut name = |label: &str, events: &[&Event], text: fn(&Event) -> &str| {
        let earlier = events.len().saturating_sub(MOST_NAMED);
        if earlier > 0 {
            lines.push(format!("  {label:<8} {earlier} earlier, in `saferoot log`"));
        }
        for event in &events[earlier..] {
            let undone = if event.undone { " [undone]" } else { "" };
            lines.push(format!("  {label:<8} {}  {}{undone}", event.id, shortened(text(event), 200)));
        }
    };
    name("command", &commands, |event| event.detail["command"].as_str().unwrap_or_default());
    name("refused", &refusals, |event| footer::without_tag(&event.footer));
    name("no undo", &turn.losses().collect::<Vec<_>>(), |event| event.no_undo.as_deref().unwrap_or_default());
    lines.iter().map(|line| one_line(line)).collect::<Vec<_>>().join("\n")
}

pub(crate) fn turn_as_json(turn: &Turn) -> Value {
    let command = |event: &Event| json!({"id": event.id, "command": event.detail["command"], "exit_status": event.detail["exit_status"], "undone": event.undone});
    let refusal = |event: &Event| json!({"id": event.id, "path": event.path, "footer": event.footer});
    let loss = |event: &Event| json!({"id": event.id, "path": event.path, "cause": event.no_undo});
    json!({
        "session": turn.session,
        "ended": turn.has_ended,
        "time": timestamp(turn.time),
        "files": turn.files,
        "git": turn.git().collect::<Value>(),
        "commands": turn.commands().map(command).collect::<Value>(),
        "refusals": turn.refusals().map(refusal).collect::<Value>(),
        "no_undo": turn.losses().map(loss).collect::<Value>(),
    })
}

pub(crate) fn diff_as_json(file: &FileDiff) -> Value {
    json!({
        "path": file.path, "action": file.action, "added": file.added, "removed": file.removed, "note": file.note,
        "patch": String::from_utf8_lossy(&file.patch),
    })
}

/// The notes come first, where `git apply` passes over them.
pub(crate) fn patch_text(files: &[FileDiff]) -> Vec<u8> {
    let mut text = Vec::new();
    for file in files {
        if let Some(note) = &file.note {
            text.extend(footer::remark(format_args!("{} {}: not shown, {note}", file.action, file.name)).bytes());
            text.push(b'\n');
        }
    }
    text.extend(files.iter().flat_map(|file| &file.patch));
    text
}

pub(crate) fn stat_text(files: &[FileDiff]) -> String {
    let mut text = String::new();
    for file in files {
        let size = file.note.clone().unwrap_or_else(|| format!("+{} -{}", file.added, file.removed));
        text += &one_line(&format!("{:<8} {}  {size}", file.action.to_string(), file.name));
        text.push('\n');
    }
    let (added, removed): (usize, usize) =
        (files.iter().map(|file| file.added).sum(), files.iter().map(|file| file.removed).sum());
    format!("{text}{}, +{added} -{removed}", counted(files.len(), "file"))
}
