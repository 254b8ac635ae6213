//! Puts verdicts into words.

use std::path::Path;

use super::Resolver;
use super::locate::Hop;
use super::objection::{Denial, Objection};
use crate::decision::{Access, Decision, Verdict};
use crate::policy::roots::{self, Roots};
use crate::text::utf8;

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
            Objection::Protected(denial) => {
                let rule = self.cite(denial, &mut decision);
                (Verdict::Protected, rule.reason.clone(), rule.remedy_for(access).to_owned())
            }
            Objection::Exposes(denial, exposed) => {
                self.cite(denial, &mut decision);
                let reason =
                    format!("This would take the protection from {exposed}, which has it through another name.");
                (Verdict::Protected, reason, "Ask the user to make this change.".to_owned())
            }
            Objection::LeadsToRoot(limit) => {
                decision.rule = Some("safe-root".to_owned());
                decision.source = Some(limit.source.clone());
                let reason = format!("a link here would decide where a root of {} is.", limit.source);
                (Verdict::OutsideRoot, reason, "Ask the user to make this change.".to_owned())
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

    /// Names the rule of a denial in the decision.
    fn cite(&self, denial: Denial, decision: &mut Decision) -> &crate::policy::Rule {
        let rule = self.policy.rule(denial.hit);
        decision.rule = Some(rule.id.clone());
        decision.pattern = Some(self.policy.pattern(denial.hit).to_owned());
        decision.source = Some(rule.source.clone());
        decision.locked = rule.locked;
        decision.trace.extend(denial.because);
        rule
    }

    fn where_instead(&self, limit: &Roots, access: Access) -> String {
        let verb = if access == Access::Write { "Write" } else { "Read" };
        match roots::common(&self.roots, access).filter(|folders| !folders.is_empty()) {
            Some(folders) => {
                let or_add = if access == Access::Write { roots::how_to_add(&self.roots) } else { "" };
                format!("{verb} under {} instead.{or_add}", roots::listed(&folders, " or "))
            }
            None if limit.exact.is_empty() => {
                "Ask the user to name a folder, as in `saferoot mcp DIR`, or to give one as a root in the client."
                    .to_owned()
            }
            None => "The roots in force have no folder in common. Ask the user which is meant.".to_owned(),
        }
    }
}

/// Verdicts for paths that are only mentioned, as in a shell command, and never opened.
impl Resolver {
    /// By the name alone, for another machine's path or one that is only partly known.
    pub(crate) fn check_name(&self, path: &Path, is_folder: bool, access: Access) -> Decision {
        let name = path_clean::clean(self.environment.absolute(path));
        let objection = self.policy.denial_of(&name, is_folder, access).map(|hit| Objection::Protected(hit.into()));
        self.explain(path, Some(&name), &[], access, objection)
    }

    /// The refusal that deleting or moving a folder meets in the protected names beneath it.
    pub(crate) fn check_beneath(&self, folder: &Path, is_local: bool) -> Option<Decision> {
        let by_name =
            || self.policy.denial_beneath(&self.policy.matcher.walk(folder, true), Access::Write).map(Denial::from);
        let denial = if is_local { self.denial_beneath(folder, Access::Write) } else { by_name() }?;
        Some(self.explain(folder, Some(folder), &[], Access::Write, Some(Objection::Protected(denial))))
    }

    /// The refusal that a resolved path meets in the roots, whatever the rules say.
    pub(crate) fn check_roots(&self, resolved: &Path, access: Access) -> Option<Decision> {
        Some(self.explain(
            resolved,
            Some(resolved),
            &[],
            access,
            Some(Objection::Outside(self.outside(resolved, access)?)),
        ))
    }
}
