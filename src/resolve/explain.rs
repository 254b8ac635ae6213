//! Puts verdicts into words.

use std::path::Path;

use super::Resolver;
use super::locate::Hop;
use super::names::Denial;
use crate::decision::{Access, Decision, Verdict};
use crate::policy::roots::{self, Roots};
use crate::text::utf8;

/// Why a path is refused.
pub(super) enum Objection<'a> {
    Invalid(String),
    Protected(Denial),
    Folder,
    Special,
    Outside(&'a Roots),
    /// Removing or renaming a root changes the folder above it.
    IsRoot(&'a Roots),
}

impl Resolver {
    pub(super) fn explain(
        &self,
        asked: &Path,
        resolved: Option<&Path>,
        hops: &[Hop],
        access: Access,
        objection: Option<Objection<'_>>,
    ) -> Decision {
        let resolved = resolved.map(utf8);
        let links = hops.iter().map(|hop| format!("{} is a link to {}", utf8(&hop.link), utf8(&hop.target)));
        let mut decision = Decision {
            path: utf8(asked),
            trace: links.chain(resolved.iter().map(|path| path.as_str().to_owned())).collect(),
            resolved,
            access,
            verdict: Verdict::Allow,
            rule: None,
            pattern: None,
            source: None,
            locked: false,
            reason: None,
            remedy: None,
        };
        let Some(objection) = objection else { return decision };
        let (verdict, reason, remedy) = match objection {
            Objection::Invalid(cause) => {
                (Verdict::InvalidPath, format!("{cause}."), "Give the path of a file.".to_owned())
            }
            Objection::Folder => (
                Verdict::SpecialFile,
                "this is a directory, not a file.".to_owned(),
                "Name a file inside it.".to_owned(),
            ),
            Objection::Special => {
                let reason = "this is a FIFO, socket or device, not a regular file.";
                (Verdict::SpecialFile, reason.to_owned(), "Name a regular file.".to_owned())
            }
            Objection::Protected(Denial { hit, because }) => {
                let rule = self.policy.rule(hit);
                decision.rule = Some(rule.id.clone());
                decision.pattern = Some(self.policy.pattern(hit).to_owned());
                decision.source = Some(rule.source.clone());
                decision.locked = rule.locked;
                decision.trace.extend(because);
                (Verdict::Protected, rule.reason.clone(), rule.remedy_for(access).to_owned())
            }
            Objection::Outside(limit) | Objection::IsRoot(limit) => {
                decision.rule = Some(if access == Access::Write { "safe-root" } else { "read-root" }.to_owned());
                decision.source = Some(limit.source.clone());
                let folders =
                    if limit.exact.is_empty() { "none given".to_owned() } else { roots::listed(&limit.exact, ", ") };
                let reason = match objection {
                    Objection::IsRoot(_) => {
                        format!("a root of {} ({folders}) cannot itself be moved or deleted.", limit.source)
                    }
                    _ => format!("outside {} ({folders}).", limit.source),
                };
                (Verdict::OutsideRoot, reason, self.where_instead(limit, access))
            }
        };
        Decision { verdict, reason: Some(reason), remedy: Some(remedy), ..decision }
    }

    fn where_instead(&self, limit: &Roots, access: Access) -> String {
        let verb = if access == Access::Write { "Write" } else { "Read" };
        match roots::common(&self.roots, access).filter(|folders| !folders.is_empty()) {
            Some(folders) => format!("{verb} under {} instead.", roots::listed(&folders, " or ")),
            None if limit.exact.is_empty() => {
                "Ask the user to name a folder, as in `saferoot mcp DIR`, or to give one as a root in the client."
                    .to_owned()
            }
            None => "The roots in force have no folder in common. Ask the user which is meant.".to_owned(),
        }
    }
}
