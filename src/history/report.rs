//! Turns and diffs, in the words and keys that every front end gives them.

use std::path::Path;

use serde_json::{Value, json};

use super::{FileDiff, Turn};
use crate::footer;
use crate::journal::Event;
use crate::text::{counted, listed, one_line, shortened, timestamp};

pub(crate) const USUAL_TURNS: usize = 10;
pub(crate) const NO_CHANGES: &str = "No change is recorded.";
/// A small terminal's lines, less two for the prompt.
pub(crate) const USUAL_HEIGHT: usize = 22;
/// How many of a turn's files are named, and how many of its events of each kind.
const MOST_FILES: usize = 8;
const MOST_EVENTS: usize = 3;
const MOST_CHARACTERS: usize = 200;

/// How `status` is laid out.
#[derive(Clone, Copy)]
pub(crate) struct Layout<'a> {
    /// Files are named from here.
    pub(crate) top: &'a Path,
    /// Older turns shrink to their headings, to stay within this many lines. With none, all is told.
    pub(crate) height: Option<usize>,
    pub(crate) has_colours: bool,
}

pub(crate) fn status_text(layout: Layout<'_>, turns: &[Turn]) -> String {
    if turns.is_empty() {
        return NO_CHANGES.to_owned();
    }
    let (mut lines, mut is_brief) = (Vec::new(), false);
    for (place, turn) in turns.iter().enumerate() {
        let details = layout.details(turn);
        // The headings of the others are yet to come, and the hint.
        let needed = lines.len() + details.len() + turns.len() - place + 2;
        is_brief |= place > 0 && layout.height.is_some_and(|height| needed > height);
        lines.push(layout.heading(turn, is_brief));
        if !is_brief {
            lines.extend(details);
            lines.push(String::new());
        }
    }
    let more = if is_brief { " All of each: status -n COUNT." } else { "" };
    lines.push(
        layout
            .painted("2", &format!("See a turn: saferoot diff --turn=N. Take it back: saferoot undo --turn=N.{more}")),
    );
    lines.join("\n")
}

impl Layout<'_> {
    fn painted(&self, style: &str, text: &str) -> String {
        if self.has_colours { format!("\x1b[{style}m{}\x1b[0m", one_line(text)) } else { one_line(text).into_owned() }
    }

    fn heading(&self, turn: &Turn, is_brief: bool) -> String {
        let time =
            jiff::Timestamp::try_from(turn.time).unwrap_or_default().to_zoned_datetime(jiff::tz::TimeZone::system());
        let time = format!("{} {:02}:{:02}", time.date(), time.hour(), time.minute());
        // `--session` takes the start of a UUID.
        let short = |name: &str| if name.len() >= 30 { name.chars().take(13).collect() } else { name.to_owned() };
        let session = turn.session.as_deref().map(|name| format!("session {}", short(name)));
        let is_undone =
            turn.files.is_empty() && turn.git().next().is_none() && turn.events.iter().any(|event| event.undone);
        let state = if is_undone { Some("undone") } else { (!turn.has_ended).then_some("open") };
        let parts = [Some(time), turn.agent.clone(), session.filter(|_| !is_brief), state.map(str::to_owned)];
        let mut line = self.painted("1", &format!("Turn {}", turn.number));
        line.extend(parts.iter().flatten().map(|part| format!("  {}", one_line(part))));
        if is_brief {
            line += &format!("  {}", counted(turn.sources.len(), "file"));
            let problems = turn.refusals().chain(turn.declined()).chain(turn.failures()).chain(turn.losses()).count();
            line.extend((problems > 0).then(|| format!(", {}", self.painted("31", &counted(problems, "problem")))));
            line.extend(turn.prompt.iter().map(|prompt| format!("  {}", one_line(&shortened(prompt, 40)))));
        }
        line
    }

    fn details(&self, turn: &Turn) -> Vec<String> {
        let name = |path: &camino::Utf8PathBuf| match path.strip_prefix(self.top) {
            Ok(inner) if inner == "" => ".".to_owned(),
            inner => inner.unwrap_or(path).to_string(),
        };
        let mut sources = Vec::from_iter(&turn.sources);
        sources.sort_by_key(|(_, lines)| lines.is_none());
        let sources = sources.into_iter().map(|(path, lines)| match lines {
            Some((added, removed)) => format!("{} +{added} -{removed}", name(path)),
            None => name(path),
        });
        let ignored = turn.ignored.iter().map(|(folder, count)| format!("{count} in {}/", name(folder)));
        let most_files = self.height.map_or(usize::MAX, |_| MOST_FILES);
        let mut rows = vec![
            ("prompt", "1", turn.prompt.clone().unwrap_or_default()),
            ("files", "32", listed(sources, most_files)),
            ("ignored", "2", listed(ignored, most_files)),
            ("git", "36", listed(turn.git().map(str::to_owned), most_files)),
        ];
        fn command(event: &Event) -> &str {
            event.detail["command"].as_str().unwrap_or_default()
        }
        let mut add = |label, style, events: Vec<&Event>, text: fn(&Event) -> &str| {
            let earlier = self.height.map_or(0, |_| events.len().saturating_sub(MOST_EVENTS));
            for (place, event) in events.iter().enumerate().skip(earlier) {
                let undone = if event.undone { " [undone]" } else { "" };
                let rest =
                    if place == earlier && earlier > 0 { format!(" [after {earlier} more]") } else { String::new() };
                rows.push((
                    label,
                    style,
                    format!("{}  {}{undone}{rest}", event.id, shortened(text(event), MOST_CHARACTERS)),
                ));
            }
        };
        add("ran", "2", turn.commands().collect(), command);
        add("refused", "31", turn.refusals().collect(), |event| footer::without_tag(&event.footer));
        add("declined", "33", turn.declined().collect(), command);
        add("failed", "31", turn.failures().collect(), |event| footer::without_tag(&event.footer));
        add("no undo", "31", turn.losses().collect(), |event| event.no_undo.as_deref().unwrap_or_default());
        rows.retain(|(_, _, text)| !text.is_empty());
        rows.iter()
            .map(|(label, style, text)| format!("  {} {}", self.painted(style, &format!("{label:<8}")), one_line(text)))
            .collect()
    }
}

pub(crate) fn turn_as_json(turn: &Turn) -> Value {
    let command = |event: &Event| json!({"id": event.id, "command": event.detail["command"], "exit_status": event.detail["exit_status"], "undone": event.undone});
    let refusal = |event: &Event| json!({"id": event.id, "path": event.path, "footer": event.footer});
    let loss = |event: &Event| json!({"id": event.id, "path": event.path, "cause": event.no_undo});
    json!({
        "turn": turn.number,
        "agent": turn.agent,
        "prompt": turn.prompt,
        "session": turn.session,
        "ended": turn.has_ended,
        "time": timestamp(turn.time),
        "files": turn.files,
        "git": turn.git().collect::<Value>(),
        "commands": turn.commands().map(command).collect::<Value>(),
        "refusals": turn.refusals().map(refusal).collect::<Value>(),
        "lines": Value::from_iter(turn.sources.iter().filter_map(|(path, lines)| {
            lines.map(|(added, removed)| json!({"path": path, "added": added, "removed": removed}))
        })),
        "ignored": turn.ignored,
        "declined": turn.declined().map(command).collect::<Value>(),
        "failures": turn.failures().map(refusal).collect::<Value>(),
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
