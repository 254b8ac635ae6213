//! Keeps a mask that was read from being written back over its value.

use std::io::{self, Read};

use memchr::memmem;

use crate::change::{Content, read_at_most, read_whole};
use crate::error::{Code, Failure};
use crate::guard::Guard;
use crate::resolve::Target;
use crate::secrets::redactions::MASK_START;
use crate::transform::encoding::as_text;
use crate::transform::splice::Edit;
use crate::transform::{MAX_EDIT_BYTES, harm};

fn count_masks(text: &[u8]) -> usize {
    memmem::find_iter(text, MASK_START).count()
}

fn holds_mask(mut content: impl Read) -> io::Result<bool> {
    let mut window = Vec::new();
    while (&mut content).take(1 << 20).read_to_end(&mut window)? > 0 {
        if count_masks(&window) > 0 {
            return Ok(true);
        }
        window.drain(..window.len().saturating_sub(MASK_START.len()));
    }
    Ok(false)
}

impl Guard {
    /// Fails if a change brings in a mask and takes out a secret. Text about masks may be written freely.
    pub(in crate::guard) fn require_values_kept(&self, old: &[u8], new: &[u8]) -> Result<(), Failure> {
        if !self.masks {
            return Ok(());
        }
        let (old, new) = (as_text(old), as_text(new));
        if count_masks(&new) <= count_masks(&old) {
            return Ok(());
        }
        let masker = self.own_project().masker();
        let kept: rustc_hash::FxHashSet<&[u8]> =
            masker.find(&new).into_iter().map(|(secret, _)| &new[secret]).collect();
        let held = masker.find(&old);
        let loses_secret =
            held.len() > masker.find(&new).len() || held.into_iter().any(|(secret, _)| !kept.contains(&old[secret]));
        // The mask may be of a value that is known no longer.
        if loses_secret || harm::own_mask_hides_value(&old, &new) {
            let cause = format!(
                "a {MASK_START}…] would replace the real value in the file; edit around it, and leave it out of the new text"
            );
            return Err(Failure::new(Code::Masked, cause));
        }
        Ok(())
    }

    /// Fails if an edit has matched inside a secret that its author cannot see. That would spoil the value and
    /// show the rest of it.
    pub(in crate::guard) fn require_no_value_cut(&self, old: &[u8], new: &[u8], edits: &[Edit]) -> Result<(), Failure> {
        let Some(masker) = self.exit_masker() else { return Ok(()) };
        let (old, new) = (as_text(old), as_text(new));
        let held = masker.find(&old);
        if held.is_empty() {
            return Ok(());
        }
        let kept: rustc_hash::FxHashSet<&[u8]> =
            masker.find(&new).into_iter().map(|(secret, _)| &new[secret]).collect();
        let is_spelt_out = |value: &[u8]| edits.iter().any(|edit| memmem::find(&edit.old, value).is_some());
        let count = |text: &[u8], value: &[u8]| memmem::find_iter(text, value).count();
        // A value that is masked by its key comes to light when the key changes.
        let is_cut = |value: &[u8]| {
            let is_left_bare = count(&new, value) >= count(&old, value);
            !kept.contains(value) && !is_spelt_out(value) && (count(&new, value) == 0 || is_left_bare)
        };
        match held.into_iter().find(|(secret, _)| is_cut(&old[secret.clone()])) {
            Some((_, key)) => Err(Failure::new(
                Code::Masked,
                format!(
                    "the old text also matches inside {MASK_START}{key}] or its key; give more of the text around it"
                ),
            )),
            None => Ok(()),
        }
    }

    /// As [`Self::require_values_kept`], for a whole file, which is read only if the content holds a mask.
    pub(in crate::guard) fn require_values_kept_in(
        &self,
        target: &Target,
        content: &Content<'_>,
    ) -> Result<(), Failure> {
        let old = || read_whole(target, MAX_EDIT_BYTES);
        match content {
            _ if !self.masks || !target.is_readable() => Ok(()),
            Content::Bytes(new) if count_masks(&as_text(new)) > 0 => self.require_values_kept(&old()?, new),
            Content::Spooled(staged, new) if holds_mask(staged.rewound()?)? => {
                self.require_values_kept(&old()?, &read_at_most(staged.rewound()?, new.len, MAX_EDIT_BYTES)?)
            }
            _ => Ok(()),
        }
    }
}
