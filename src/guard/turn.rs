//! The end-of-turn footer, with a journal or without.

use std::path::Path;

use super::Guard;
use crate::commit::TurnReport;
use crate::error::{Code, Failure};
use crate::receipt::Receipt;

impl Guard {
    /// What this session tried and did not achieve, since its last [`Self::end_turn`]. With a journal, that covers
    /// commands and other processes too.
    ///
    /// # Errors
    /// If there is a journal and it cannot be used, since nothing could then have been recorded.
    pub fn turn_report(&self) -> Result<TurnReport, Failure> {
        self.report(false)
    }

    /// As [`Self::turn_report`], and starts a new turn.
    pub fn end_turn(&self) -> Result<TurnReport, Failure> {
        self.report(true)
    }

    /// Gives a change that your own code has turned down a receipt, and a line in the turn's report.
    pub fn reject(&self, path: impl AsRef<Path>, reason: &str) -> Receipt {
        self.committer.reject(path.as_ref(), Failure::new(Code::InvalidInput, reason))
    }

    fn report(&self, ends_turn: bool) -> Result<TurnReport, Failure> {
        #[cfg(feature = "journal")]
        if self.committer.unlanded.is_none() {
            return if ends_turn { self.history().end_turn() } else { self.history().turn_report() };
        }
        let footers = self.committer.unlanded.iter().flat_map(|unlanded| unlanded.footers(self.session(), ends_turn));
        Ok(TurnReport { lines: footers.map(|footer| self.mask(&footer)).collect(), commands: 0 })
    }
}
