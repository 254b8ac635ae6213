//! The checkpoint as the first reviewer. It approves a command whose every loss it can take back.

use super::{Approval, Checkpointing};
use crate::approvals::{Approvals, Approver, CommandVerdict, Judgement};
use crate::history::Basis;
use crate::settings::approvals::{ApprovalMode, Settings, Unattended};

impl Approvals {
    fn may_checkpoint_answer(&self, judgement: &Judgement, settings: &Settings) -> bool {
        settings.mode == ApprovalMode::Smart
            && judgement.stakes.is_complete
            && judgement.may_write
            && judgement.env_type == "local"
            && !judgement.is_asked_each_time()
            && Unattended::of(self.guard.environment()).is_none()
            && self.guard.history().largest_kept().is_some()
    }

    /// Says what would be lost and whether the checkpoint would approve, without taking one.
    pub(in crate::approvals) fn foresee_checkpoint(&self, judgement: &mut Judgement, settings: &Settings) {
        if judgement.verdict == CommandVerdict::AskApproval {
            let appraisal = self.guard.history().appraise(&judgement.stakes, Basis::Disk);
            judgement.undoable = appraisal.is_kept && self.may_checkpoint_answer(judgement, settings);
            judgement.loss = appraisal.loss;
        }
    }

    /// `None` if the question stands. The judgement then says what would be lost.
    pub(super) fn ask_checkpoint(
        &self,
        judgement: &mut Judgement,
        settings: &Settings,
        checkpointing: Checkpointing,
    ) -> Option<Approval> {
        let may_answer = checkpointing == Checkpointing::Follows && self.may_checkpoint_answer(judgement, settings);
        let basis = if may_answer { Basis::Checkpoint(&judgement.writes) } else { Basis::Disk };
        let appraisal = self.guard.history().appraise(&judgement.stakes, basis);
        judgement.undoable = may_answer && appraisal.is_kept;
        judgement.loss = appraisal.loss;
        if !judgement.undoable {
            return None;
        }
        let approval = Approval::granted(
            judgement.clone(),
            Approver::Checkpoint,
            "approved by the checkpoint, which can take it back",
        );
        Some(Approval { kept_bytes: Some(appraisal.bytes), ..approval })
    }
}
