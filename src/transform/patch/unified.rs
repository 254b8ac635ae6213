//! Unified diffs, with git's extended headers.
//!
//! Parsed here because paths must stay bytes, and diffy's parser gives them as `str`.

use std::path::PathBuf;

use super::hints::Heading;
use super::names::Names;
use super::{Hunk, Line, Section, Sign, malformed};
use crate::error::Failure;
use crate::sys::path_from_bytes;

struct Parser<'l, 'a> {
    lines: &'l [&'a [u8]],
    at: usize,
}

pub(super) fn parse<'a>(lines: &[&'a [u8]]) -> Result<Vec<Section<'a>>, Failure> {
    let mut parser = Parser { lines, at: 0 };
    let mut sections = Vec::new();
    while let Some(line) = parser.line() {
        if let Some(names) = line.strip_prefix(b"diff --git ") {
            sections.push(parser.git_section(names)?);
        } else if parser.at_file_header() {
            sections.push(parser.plain_section()?);
        } else if line.starts_with(b"@@ -") {
            return Err(
                parser.fault("a hunk with no `---` and `+++` header above it, or the hunk before is miscounted")
            );
        } else {
            parser.refuse_binary()?;
            parser.at += 1;
        }
    }
    Ok(sections)
}

impl<'a> Parser<'_, 'a> {
    fn line(&self) -> Option<&'a [u8]> {
        self.lines.get(self.at).copied()
    }

    fn fault(&self, cause: &str) -> Failure {
        malformed(self.at.min(self.lines.len() - 1), cause)
    }

    fn at_file_header(&self) -> bool {
        matches!(self.lines[self.at..], [old, new, ..] if old.starts_with(b"--- ") && new.starts_with(b"+++ "))
    }

    fn refuse_binary(&self) -> Result<(), Failure> {
        match self.line() {
            Some(line)
                if line.starts_with(b"GIT binary patch")
                    || (line.starts_with(b"Binary files ") && line.ends_with(b" differ")) =>
            {
                Err(self.fault("binary changes cannot be applied; write the file whole"))
            }
            _ => Ok(()),
        }
    }

    /// The names after `---` and `+++`. `None` is `/dev/null`.
    fn file_header(&mut self) -> [Option<Vec<u8>>; 2] {
        self.at += 2;
        [self.at - 2, self.at - 1].map(|index| {
            let text = &self.lines[index][4..];
            let name = unquote(text)
                .map_or_else(|| text.split(|&byte| byte == b'\t').next().unwrap_or(text).to_vec(), |(name, _)| name);
            (name != b"/dev/null").then_some(name)
        })
    }

    fn plain_section(&mut self) -> Result<Section<'a>, Failure> {
        let header = self.at;
        let [old, new] = self.file_header().map(|name| name.as_deref().map(path));
        let hunks = self.hunks()?;
        if hunks.is_empty() {
            return Err(self.fault("expected a hunk starting with `@@ -`"));
        }
        let is_absent = |side: usize, other_sign: Sign| {
            is_dated_at_epoch(self.lines[header + side])
                && hunks
                    .iter()
                    .all(|hunk| hunk.position == Some(0) && hunk.lines.iter().all(|line| line.sign == other_sign))
        };
        let adds = old.is_none() || is_absent(0, Sign::Added);
        let deletes = new.is_none() || is_absent(1, Sign::Removed);
        let names = Names::new(old, new);
        let Some(name) = names.likeliest().filter(|_| !(adds && deletes)) else {
            return Err(malformed(header + 1, "neither name is a file's"));
        };
        // `diff -u a.orig a` and `diff -u a a.new` both change `a`, and rename nothing.
        let (from, to) = ((!adds).then(|| name.clone()), (!deletes).then_some(name));
        Ok(Section { from, to, hunks, names: Some(names), ..Section::default() })
    }

    fn git_section(&mut self, names: &[u8]) -> Result<Section<'a>, Failure> {
        let (start, name) = (self.at, shared_name(names));
        let mut section = Section { from: name.clone(), to: name, by_git: true, ..Section::default() };
        let (mut adds, mut deletes) = (false, false);
        self.at += 1;
        while let Some(line) = self.line() {
            let value = |key: &str| line.strip_prefix(key.as_bytes());
            let named = |text: &[u8]| Some(path(&unquote(text).map_or_else(|| text.to_vec(), |(name, _)| name)));
            adds |= line.starts_with(b"new file mode ");
            deletes |= line.starts_with(b"deleted file mode ");
            section.copies |= line.starts_with(b"copy ");
            if let Some(name) = value("rename from ").or(value("copy from ")) {
                section.from = named(name);
            } else if let Some(name) = value("rename to ").or(value("copy to ")) {
                section.to = named(name);
            } else if let Some(mode) = value("new file mode ").or(value("new mode ")) {
                section.executable = Some(mode.ends_with(b"755"));
            } else if !["old mode ", "deleted file mode ", "index ", "similarity ", "dissimilarity "]
                .iter()
                .any(|key| value(key).is_some())
            {
                break;
            }
            let is_name = line.starts_with(b"rename ") || line.starts_with(b"copy ");
            section.is_link |= !is_name && line.ends_with(b" 120000");
            if !is_name && line.ends_with(b" 160000") {
                return Err(self.fault("a submodule's commit cannot be changed by a patch"));
            }
            self.at += 1;
        }
        self.refuse_binary()?;
        if self.at_file_header() {
            let [old, new] = self.file_header();
            adds |= old.is_none();
            deletes |= new.is_none();
            section.hunks = self.hunks()?;
            if section.hunks.is_empty() {
                return Err(self.fault("expected a hunk starting with `@@ -`"));
            }
        }
        if section.from.is_none() || section.to.is_none() || (adds && deletes) {
            return Err(malformed(start, "the header does not name one file"));
        }
        Ok(Section {
            from: if adds { None } else { section.from },
            to: if deletes { None } else { section.to },
            ..section
        })
    }

    fn hunks(&mut self) -> Result<Vec<Hunk<'a>>, Failure> {
        let mut hunks: Vec<Hunk<'a>> = Vec::new();
        while let Some(header) = self.line().filter(|line| line.starts_with(b"@@")) {
            let [(position, mut old), (_, mut new)] =
                ranges(header).ok_or_else(|| self.fault("expected `@@ -START,COUNT +START,COUNT @@`"))?;
            let mut hunk =
                Hunk { patch_line: self.at + 1, position: Some(position), is_counted: true, ..Hunk::default() };
            let heading = memchr::memmem::find(&header[2..], b"@@").map(|at| header[at + 4..].trim_ascii());
            hunk.heading = heading.filter(|text| !text.is_empty()).map(Heading);
            hunk.repeats_heading = hunks.last().and_then(|before| before.heading).map(|before| before.0) == heading;
            self.at += 1;
            while old > 0 || new > 0 || self.line().is_some_and(|line| line.starts_with(b"\\")) {
                match self.line() {
                    Some([b'\\', ..]) => {
                        if let Some(last) = hunk.lines.last_mut() {
                            last.has_newline = false;
                        }
                    }
                    Some([b' ', text @ ..] | text @ []) if old > 0 && new > 0 => {
                        old -= 1;
                        new -= 1;
                        hunk.lines.push(Line::new(Sign::Context, text));
                    }
                    Some([b'-', text @ ..]) if old > 0 => {
                        old -= 1;
                        hunk.lines.push(Line::new(Sign::Removed, text));
                    }
                    Some([b'+', text @ ..]) if new > 0 => {
                        new -= 1;
                        hunk.lines.push(Line::new(Sign::Added, text));
                    }
                    _ => {
                        return Err(self.fault(&format!(
                            "the hunk at line {} does not have the lines that its header counts",
                            hunk.patch_line
                        )));
                    }
                }
                self.at += 1;
            }
            // `-- ` starts a mail's signature.
            let continues = self.line().is_some_and(|line| {
                matches!(line, [b'+' | b'-', ..] | [b' ', _, ..]) && line.trim_ascii_end() != b"--"
            });
            if continues && !self.at_file_header() {
                return Err(
                    self.fault(&format!("the hunk at line {} has more lines than its header counts", hunk.patch_line))
                );
            }
            hunks.push(hunk);
        }
        Ok(hunks)
    }
}

fn path(name: &[u8]) -> PathBuf {
    path_from_bytes(name).into_owned()
}

/// `diff -N` dates an absent file at the epoch, in local time.
fn is_dated_at_epoch(header: &[u8]) -> bool {
    let seconds = || {
        let mut words = str::from_utf8(header.rsplit(|&byte| byte == b'\t').next()?).ok()?.split(' ');
        let day = match words.next()? {
            "1970-01-01" => 0.0,
            "1969-12-31" => -86_400.0,
            _ => return None,
        };
        let time = words.next()?.split(':').try_fold(0.0, |sum, part| Some(sum * 60.0 + part.parse::<f64>().ok()?))?;
        let zone = words.next().map_or(Some(0), |zone| zone.replace(':', "").parse::<i16>().ok())?;
        Some(day + time - f64::from(zone / 100 * 60 + zone % 100) * 60.0)
    };
    seconds() == Some(0.0)
}

/// For the old side and the new: how many lines come before the hunk, and how many it has.
pub(super) fn ranges(header: &[u8]) -> Option<[(usize, usize); 2]> {
    let mut words = header.split(|&byte| byte == b' ').skip(1);
    let mut range = |sign: char| {
        let text = str::from_utf8(words.next()?).ok()?.strip_prefix(sign)?;
        let (start, count) = text.split_once(',').unwrap_or((text, "1"));
        let (start, count) = (start.parse::<u32>().ok()? as usize, count.parse().ok()?);
        Some((if count == 0 { start } else { start.saturating_sub(1) }, count))
    };
    Some([range('-')?, range('+')?])
}

/// The one file that `a/NAME b/NAME` names. A name may hold spaces, so the line is cut in half.
fn shared_name(names: &[u8]) -> Option<PathBuf> {
    let (old, new) = match unquote(names) {
        Some((old, rest)) => (old, unquote(rest.trim_ascii_start())?.0),
        None => (names[..names.len() / 2].to_vec(), names.get(names.len() / 2 + 1..)?.to_vec()),
    };
    let unprefixed = |name: &[u8]| name.splitn(2, |&byte| byte == b'/').nth(1).map(path);
    if old == new { Some(path(&old)) } else { unprefixed(&old).filter(|old| Some(old) == unprefixed(&new).as_ref()) }
}

/// Reads a name in git's C-style quotes, and returns what follows it.
fn unquote(text: &[u8]) -> Option<(Vec<u8>, &[u8])> {
    let (mut rest, mut name) = (text.strip_prefix(b"\"")?, Vec::new());
    loop {
        let (byte, after) = match rest {
            [] => return None,
            [b'"', after @ ..] => return Some((name, after)),
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', after @ ..] => {
                ((a & 3) << 6 | (b & 7) << 3 | c & 7, after)
            }
            [b'\\', letter, after @ ..] => {
                (b"abtnvfr".iter().position(|known| known == letter).map_or(*letter, |index| 7 + index as u8), after)
            }
            [byte, after @ ..] => (*byte, after),
        };
        name.push(byte);
        rest = after;
    }
}
