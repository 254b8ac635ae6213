//! One file's part of a patch, exactly as `git apply` reads it.

use std::io::Write;
use std::time::{Duration, Instant};

use similar::{Algorithm, ChangeTag};

use crate::text::lines;

const CONTEXT_LINES: usize = 3;
/// After this long the patch is still right, but may not be the shortest.
const PATIENCE: Duration = Duration::from_millis(500);

/// All that git knows of a mode.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum GitMode {
    File = 0o100_644,
    Executable = 0o100_755,
    Link = 0o120_000,
}

/// A file before a change, or after it.
pub(crate) struct Side {
    pub(crate) name: Vec<u8>,
    pub(crate) mode: GitMode,
    pub(crate) content: Vec<u8>,
}

#[derive(Debug, Default)]
pub(crate) struct Section {
    pub(crate) text: Vec<u8>,
    pub(crate) added: usize,
    pub(crate) removed: usize,
}

/// Empty if git would see no difference.
pub(crate) fn section(old: Option<&Side>, new: Option<&Side>) -> Section {
    let mut section = Section::default();
    match (old, new) {
        // git has no way to change a file into a link, or back.
        (Some(old), Some(new)) if (old.mode == GitMode::Link) != (new.mode == GitMode::Link) => {
            section.add(Some(old), None);
            section.add(None, Some(new));
        }
        (Some(old), Some(new)) if (&old.name, old.mode, &old.content) == (&new.name, new.mode, &new.content) => {}
        _ => section.add(old, new),
    }
    section
}

impl Section {
    fn line(&mut self, text: impl std::fmt::Display) {
        let _ = writeln!(self.text, "{text}");
    }

    fn add(&mut self, old: Option<&Side>, new: Option<&Side>) {
        let (Some(first), Some(last)) = (old.or(new), new.or(old)) else { return };
        self.line(format_args!("diff --git {} {}", quoted("a/", &first.name), quoted("b/", &last.name)));
        let (old_mode, new_mode) = (first.mode as u32, last.mode as u32);
        match (old, new) {
            (None, _) => self.line(format_args!("new file mode {new_mode:o}")),
            (_, None) => self.line(format_args!("deleted file mode {old_mode:o}")),
            _ if old_mode != new_mode => self.line(format_args!("old mode {old_mode:o}\nnew mode {new_mode:o}")),
            _ => {}
        }
        if first.name != last.name {
            self.line(format_args!("rename from {}\nrename to {}", quoted("", &first.name), quoted("", &last.name)));
        }
        let [old_lines, new_lines] =
            [old, new].map(|side| side.iter().flat_map(|side| lines(&side.content)).collect::<Vec<_>>());
        if old_lines == new_lines {
            return;
        }
        for (sign, prefix, side) in [("---", "a/", old), ("+++", "b/", new)] {
            let name = side.map_or("/dev/null".to_owned(), |side| quoted(prefix, &side.name));
            // A tab tells where a name with spaces ends.
            self.line(format_args!("{sign} {name}{}", if name.contains(' ') { "\t" } else { "" }));
        }
        self.add_hunks(&old_lines, &new_lines);
    }

    fn add_hunks(&mut self, old: &[&[u8]], new: &[&[u8]]) {
        let operations =
            similar::capture_diff_slices_deadline(Algorithm::Myers, old, new, Some(Instant::now() + PATIENCE));
        for hunk in similar::group_diff_ops(operations, CONTEXT_LINES) {
            let Some(first) = hunk.first() else { continue };
            let span = |start: usize, len: usize| format!("{},{len}", start + usize::from(len > 0));
            let before = span(first.old_range().start, hunk.iter().map(|operation| operation.old_range().len()).sum());
            let after = span(first.new_range().start, hunk.iter().map(|operation| operation.new_range().len()).sum());
            self.line(format_args!("@@ -{before} +{after} @@"));
            for change in hunk.iter().flat_map(|operation| operation.iter_changes(old, new)) {
                self.added += usize::from(change.tag() == ChangeTag::Insert);
                self.removed += usize::from(change.tag() == ChangeTag::Delete);
                let _ = write!(self.text, "{}", change.tag());
                self.text.extend(change.value());
                if !change.value().ends_with(b"\n") {
                    self.line("\n\\ No newline at end of file");
                }
            }
        }
    }
}

/// A name as git writes it: as it is, or in quotes with octal escapes.
fn quoted(prefix: &str, name: &[u8]) -> String {
    let is_plain = |character: char| !character.is_control() && !matches!(character, '"' | '\\');
    if let Some(plain) = str::from_utf8(name).ok().filter(|name| name.chars().all(is_plain)) {
        return format!("{prefix}{plain}");
    }
    let escaped = |&byte: &u8| {
        if byte.is_ascii() && is_plain(byte.into()) { char::from(byte).to_string() } else { format!("\\{byte:03o}") }
    };
    format!("\"{prefix}{}\"", name.iter().map(escaped).collect::<String>())
}
