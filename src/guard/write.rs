//! Creates, overwrites and appends.

use std::borrow::Cow;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use super::Guard;
use crate::change::{Content, Fingerprint, Metadata, Plan, Put, judge_one_locked, require_writable};
use crate::change::{read_at_most, read_whole};
use crate::commit::{HiddenFiles, require_not_hidden};
use crate::decision::Access;
use crate::error::{Code, Error, Failure};
use crate::receipt::{Action, Receipt};
use crate::resolve::{Expect, Follow, Target};
use crate::transform::{MAX_EDIT_BYTES, dotenv, encoding, harm, syntax};

/// A stream longer than this goes to the disk as it arrives.
const MOST_BYTES_IN_MEMORY: usize = syntax::MAX_CHECKED_BYTES;

const BREAK_ADDED: &str = "a line break was added first, since the file ended without one";
const HOW_TO_INSIST: &str = "Change only the part that you mean to. If this is intended, repeat the call with \
    `force: true`, or where the tool does not take that, delete the file first";

const HOW_TO_INSIST_ON_EDIT: &str = "Change only the part that you mean to. If this is intended, write the whole file \
    with `force: true`, or where the tool does not take that, delete the file in a call of its own first";

/// How a write treats a file that exists. By default it is overwritten.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct WriteOptions {
    append: bool,
    create_new: bool,
    careful: bool,
    expected_sha256: Option<String>,
}

impl WriteOptions {
    /// Creates or overwrites.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds to the end of the file.
    pub fn append(self, append: bool) -> Self {
        Self { append, ..self }
    }

    /// Fails if the file exists.
    pub fn create_new(self, create_new: bool) -> Self {
        Self { create_new, ..self }
    }

    /// Fails, rather than adding a note, if the content plainly destroys the file's: a mask or U+FFFD
    /// over real bytes, a read's line numbers, text over a document or notebook, or anything over a
    /// hidden file. For an agent's tools.
    pub fn careful(self, careful: bool) -> Self {
        Self { careful, ..self }
    }

    /// Fails unless the file now has this SHA-256, so that a write based on an old read is not lost.
    pub fn expect_sha256(self, hex: impl Into<String>) -> Self {
        Self { expected_sha256: Some(hex.into()), ..self }
    }
}

/// Fails unless the target's content has the hash that the caller last saw.
pub(super) fn require_sha256(target: &Target, expected: Option<&str>) -> Result<(), Failure> {
    let Some(expected) = expected else { return Ok(()) };
    if expected.len() != 64 || !expected.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Err(Failure::new(Code::InvalidInput, "the expected SHA-256 must be 64 hex digits"));
    }
    if target.stat().is_none() {
        return Err(Failure::new(Code::Conflict, "a hash was expected, but the file does not exist"));
    }
    if Fingerprint::of_stream(target.open()?)?.sha256.eq_ignore_ascii_case(expected) {
        return Ok(());
    }
    Err(Failure::new(Code::Conflict, "the file has changed since it was read; read it again"))
}

impl Guard {
    /// Creates or overwrites a file, and any missing parents.
    ///
    /// Unlike [`std::fs::write`], it is atomic and synced, and the file is read back.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> Receipt {
        self.write_bytes(path.as_ref(), content.as_ref(), &WriteOptions::new().careful(self.is_careful))
    }

    /// Adds to the end of a file, or creates it. The whole file is replaced, so this is atomic too.
    pub fn append(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> Receipt {
        self.write_bytes(path.as_ref(), content.as_ref(), &WriteOptions::new().append(true).careful(self.is_careful))
    }

    /// Writes a stream of any length in bounded memory.
    ///
    /// ```
    /// use saferoot::{Guard, Status, WriteOptions};
    ///
    /// # let project = tempfile::tempdir()?;
    /// # let path = project.path().join("a.txt");
    /// let guard = Guard::from_env()?;
    /// let only_new = WriteOptions::new().create_new(true);
    /// assert_eq!(guard.write_with(&path, &b"first"[..], &only_new).status(), Status::Verified);
    /// assert_eq!(guard.write_with(&path, &b"second"[..], &only_new).status(), Status::Failed);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn write_with(&self, path: impl AsRef<Path>, mut content: impl Read, options: &WriteOptions) -> Receipt {
        let (path, options) = (path.as_ref(), &options.clone().careful(options.careful || self.is_careful));
        let mut plan = || -> Result<Plan<'_>, Error> {
            let target = self.judge_for_write(path, options)?;
            let mut head = Vec::new();
            (&mut content).take(MOST_BYTES_IN_MEMORY as u64 + 1).read_to_end(&mut head).map_err(Failure::from)?;
            if head.len() <= MOST_BYTES_IN_MEMORY {
                return self.plan_write(path, Content::Bytes(head.into()), options);
            }
            self.plan_write(path, Content::spool(&target, head.as_slice().chain(&mut content))?, options)
        };
        self.conclude(Action::Write, path, Follow::All, plan())
    }

    pub(crate) fn write_bytes(&self, path: &Path, content: &[u8], options: &WriteOptions) -> Receipt {
        self.conclude(
            Action::Write,
            path,
            Follow::All,
            self.plan_write(path, Content::Bytes(Cow::Borrowed(content)), options),
        )
    }

    /// The same guard, whose writes are all [careful](WriteOptions::careful), whose edits and patches fail where such a write would, and which replaces or deletes
    /// no hidden file.
    #[must_use]
    pub fn careful(&self) -> Self {
        Self { is_careful: true, ..self.forced_if(false) }
    }

    /// Answers harm that an edit or a patch does.
    pub(super) fn fail_or_note(&self, harm: Option<String>, receipt: &mut Receipt) -> Result<(), Failure> {
        if self.is_careful
            && let Some(harm) = &harm
        {
            return Err(Failure::new(Code::InvalidInput, format!("{harm}. {HOW_TO_INSIST_ON_EDIT}")));
        }
        receipt.notes.extend(harm);
        Ok(())
    }

    /// Comparing a hash with a file that may not be read would let its content be guessed.
    fn judge_for_write(&self, path: &Path, options: &WriteOptions) -> Result<Target, Error> {
        match options.expected_sha256 {
            Some(_) => self.resolver.judge_read_and_write(path, Expect::File),
            None => self.resolver.judge(path, Access::Write, Expect::File),
        }
    }

    fn plan_write<'a>(&self, path: &Path, mut content: Content<'a>, options: &WriteOptions) -> Result<Plan<'a>, Error> {
        let (target, locks) = judge_one_locked(|| self.judge_for_write(path, options))?;
        if options.create_new && target.stat().is_some() {
            return Err(Failure::new(Code::AlreadyExists, "the file exists, and only a new one was to be made").into());
        }
        require_sha256(&target, options.expected_sha256.as_deref())?;
        require_writable(&target)?;
        let mut receipt = Receipt::new(Action::Created, target.path());
        if options.careful && !options.append && self.committer.hidden_files != HiddenFiles::ReplaceIfSaved {
            require_not_hidden(&target)?;
        }
        if target.stat().is_some() {
            // With masking on, a mask may well be one that the caller was shown.
            let options = &options.clone().careful(options.careful || (self.masks && !target.is_readable()));
            receipt.action = if options.append { Action::Appended } else { Action::Overwritten };
            receipt.unseen = options.append && !target.is_readable();
            content = if options.append {
                review_append(&target, &content, options, &mut receipt)?;
                appended(&target, content, &mut receipt)?
            } else {
                self.require_values_kept_in(&target, &content)?;
                review_overwrite(&target, &content, options, &mut receipt)?;
                content
            };
        }
        let mut plan = Plan::new(locks);
        plan.report(receipt);
        plan.add(target, Put::op(content, Metadata::default()), None);
        Ok(plan)
    }
}

/// The start of a file. One that this user cannot open can still be replaced, and has none.
fn head_of(target: &Target) -> Vec<u8> {
    let mut head = Vec::new();
    if let Ok(file) = target.open() {
        let _ = file.take(harm::HEAD_BYTES).read_to_end(&mut head);
    }
    head
}

/// The old content must not sway the answer, so any masked value counts.
fn unseen_harm(new: &[u8]) -> Option<String> {
    dotenv::require_unmasked(new).err().map(|_| "a value looks masked, and may replace the real one".to_owned())
}

fn fail_or_note(harm: Option<String>, options: &WriteOptions, receipt: &mut Receipt) -> Result<(), Failure> {
    if options.careful
        && let Some(harm) = &harm
    {
        return Err(Failure::new(Code::InvalidInput, format!("{harm}. {HOW_TO_INSIST}")));
    }
    receipt.notes.extend(harm);
    Ok(())
}

/// Looks for harm that an addition does to a file that exists.
fn review_append(
    target: &Target,
    addition: &Content<'_>,
    options: &WriteOptions,
    receipt: &mut Receipt,
) -> Result<(), Failure> {
    let Content::Bytes(new) = addition else { return Ok(()) };
    if !target.is_readable() {
        return fail_or_note(unseen_harm(new), options, receipt);
    }
    let old = || read_whole(target, harm::MAX_COMPARED_BYTES).ok();
    fail_or_note(harm::by_addition(target.path(), &head_of(target), new, old), options, receipt)
}

/// Looks for harm that new content does to a file that exists.
fn review_overwrite(
    target: &Target,
    content: &Content<'_>,
    options: &WriteOptions,
    receipt: &mut Receipt,
) -> Result<(), Failure> {
    if !target.is_readable() {
        receipt.note("unseen content was replaced");
        let harm = if let Content::Bytes(new) = content { unseen_harm(new) } else { None };
        return fail_or_note(harm, options, receipt);
    }
    let old_len = target.existing()?.len;
    let new = match content {
        Content::Bytes(new) => new,
        Content::Spooled(_, fingerprint) => {
            receipt.notes.extend(harm::lost_bulk(old_len, fingerprint.len));
            return Ok(());
        }
        _ => return Ok(()),
    };
    let head = head_of(target);
    let old = |limit: u64| read_whole(target, limit).ok();
    let harm = harm::to_document(target.path(), &head, new)
        .or_else(|| harm::to_content(target.path(), new, || old(harm::MAX_COMPARED_BYTES)));
    fail_or_note(harm, options, receipt)?;
    receipt.notes.extend(harm::lost_encoding(&head, new));
    receipt.notes.extend(syntax::breakage(target.path(), new, || old(syntax::MAX_CHECKED_BYTES as u64)));
    receipt.notes.extend(harm::lost_bulk(old_len, new.len() as u64));
    Ok(())
}

fn appended<'a>(target: &Target, addition: Content<'a>, receipt: &mut Receipt) -> Result<Content<'a>, Failure> {
    if encoding::is_utf16(&head_of(target)) {
        return appended_to_utf16(target, addition, receipt);
    }
    if let (true, Content::Bytes(new)) = (target.is_readable() && syntax::is_checked(target.path()), &addition)
        && let Ok(old) = read_whole(target, syntax::MAX_CHECKED_BYTES as u64)
    {
        receipt.notes.extend(syntax::breakage(target.path(), &[&old[..], new].concat(), || Some(&old)));
    }
    let mut old = target.open()?;
    let mut separator = &b""[..];
    // The caller cannot see that the last line is unfinished, and would run into its value.
    if receipt.unseen
        && target.existing()?.len > 0
        && !matches!(&addition, Content::Bytes(new) if matches!(**new, [] | [b'\r' | b'\n', ..]))
    {
        let mut last = [0];
        old.seek(SeekFrom::End(-1)).and_then(|_| old.read_exact(&mut last)).and_then(|()| old.rewind())?;
        if last != *b"\n" {
            separator = b"\n";
            receipt.note(BREAK_ADDED);
        }
    }
    Ok(Content::Stream(Box::new(move || Ok(Box::new(old.chain(separator).chain(addition.into_stream()?))))))
}

fn appended_to_utf16<'a>(
    target: &Target,
    addition: Content<'a>,
    receipt: &mut Receipt,
) -> Result<Content<'a>, Failure> {
    let mut bytes = read_whole(target, MAX_EDIT_BYTES)?;
    let old_text = encoding::decode(&bytes)?;
    let addition = read_at_most(addition.into_stream()?, 0, MAX_EDIT_BYTES)?;
    let is_unfinished = !old_text.is_empty() && !old_text.ends_with('\n');
    if receipt.unseen && is_unfinished && !matches!(addition[..], [] | [b'\r' | b'\n', ..]) {
        bytes.extend(encoding::encode_like(&bytes, b"\n")?);
        receipt.note(BREAK_ADDED);
    }
    bytes.extend(encoding::addition_for(&bytes, &addition)?);
    receipt.note("the text was added as UTF-16, which the file is");
    Ok(Content::Bytes(bytes.into()))
}
