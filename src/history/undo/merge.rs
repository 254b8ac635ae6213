//! Takes a change out of a text file that has been edited elsewhere since.

use std::io::Read;

use similar::TextMerge;

use super::assess::Assessor;
use super::forecast::Forecast;
use crate::journal::{RecordedStep, State, Visibility, hash_from_hex};
use crate::resolve::Target;
use crate::text::sha256_hex;

const MOST_BYTES: u64 = 2 << 20;

impl Assessor<'_> {
    /// `None` if the edits overlap or touch, or a version is not at hand.
    pub(super) fn merged(
        &self,
        step: &RecordedStep,
        target: &Target,
        now: &State,
        forecast: &Forecast,
    ) -> Option<Vec<u8>> {
        // Whether a merge succeeds would tell something about a secret.
        if step.unseen || !target.is_readable() {
            return None;
        }
        let text = |state| self.text_of(state, target, forecast);
        let (before, after, now) = (text(&step.before)?, text(&step.after)?, text(now)?);
        let merge = TextMerge::from_lines(&after[..], &now[..], &before[..]);
        let mut merged = Vec::new();
        (!merge.is_conflicted() && merge.to_writer(&mut merged).is_ok()).then_some(merged)
    }

    /// From the forecast, the store or the disk.
    fn text_of(&self, state: &State, target: &Target, forecast: &Forecast) -> Option<Vec<u8>> {
        let file = state.as_file().filter(|file| !file.secret)?;
        let sha256 = file.sha256.as_deref()?;
        if let Some(merged) = forecast.merged(sha256) {
            return Some(merged.clone());
        }
        let source: Box<dyn Read> = match self.history.journal().ok()?.version(&hash_from_hex(sha256)?).ok()? {
            Some(version) if version.visibility == Visibility::Secret => return None,
            Some(version) => version.open().ok()?,
            None => Box::new(target.open().ok()?),
        };
        let mut content = Vec::new();
        source.take(MOST_BYTES).read_to_end(&mut content).ok()?;
        (sha256_hex(&content) == sha256 && !content.contains(&0)).then_some(content)
    }
}
