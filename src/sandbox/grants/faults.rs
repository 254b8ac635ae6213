//! Says which of the policy's grants have no effect, for `doctor`.

use std::path::Path;

use super::{by_policy, planted_link};
use crate::approvals::Granted;
use crate::decision::{Access, Verdict};
use crate::error::Failure;
use crate::project::{Project, granted_places};
use crate::resolve::Expect;
use crate::text::utf8;

/// A sentence for each of the policy's grants that has no effect.
pub(crate) fn ineffective(project: &Project) -> Result<Vec<String>, Failure> {
    let (run, granted) = (&project.policy().run, by_policy(project)?);
    let mut faults = Vec::new();
    for (key, texts, access) in [
        ("read", &run.read, Access::Read),
        ("write", &run.write, Access::Write),
        ("sockets", &run.sockets, Access::Read),
    ] {
        for text in texts {
            let fault = match granted_places(project.environment(), text) {
                None if key == "sockets" => Some("a socket needs a full path".to_owned()),
                None => fault_of_name(project, text, access),
                Some(places) if places.is_empty() => Some("its variable is not set".to_owned()),
                Some(places) => {
                    places.iter().find_map(|place| fault_of_place(project, &granted, place, access, key == "sockets"))
                }
            };
            faults.extend(fault.map(|fault| format!("[run] {key} = [{text:?}] has no effect: {fault}")));
        }
    }
    Ok(faults)
}

fn fault_of_name(project: &Project, text: &str, access: Access) -> Option<String> {
    let decision = project.resolver().check(text.as_ref(), access, Expect::Anything);
    if decision.locked {
        return Some("a locked path is granted only by its full name".to_owned());
    }
    let is_plain = decision.verdict != Verdict::Protected && !text.contains(['*', '?', '[']);
    is_plain.then(|| "no rule protects that name here, and a folder is granted by its full name".to_owned())
}

fn fault_of_place(
    project: &Project,
    granted: &Granted,
    place: &Path,
    access: Access,
    is_socket: bool,
) -> Option<String> {
    if let Some(link) = planted_link(project, place, &[]) {
        return Some(format!("it leads through {}, a link that a command could change", utf8(&link)));
    }
    let decision = project.resolver().check(place, access, Expect::Anything);
    let rule = if is_socket { None } else { decision.protecting_rule() };
    match rule {
        Some(rule) if !granted.lifts(project.resolver(), &project.resolved(place), access, rule, decision.locked) => {
            Some(format!("rule {rule} cannot be lifted"))
        }
        _ => (!place.exists()).then(|| format!("{} does not exist", utf8(place))),
    }
}
