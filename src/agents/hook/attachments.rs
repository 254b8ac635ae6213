//! Files that a prompt attaches with `@`. The agent reads them itself, with no tool call, so all that a hook can do is to
//! stop the prompt.

use std::path::Path;

use crate::decision::{Access, Verdict};
use crate::footer;
use crate::guard::Guard;

/// A pasted diff or log has many an `@` that is no attachment.
const MOST_MARKS: usize = 10_000;

/// Where each `@` is that may start a name.
pub(super) fn marks(prompt: &str) -> impl Iterator<Item = usize> {
    let starts_name = |at: &usize| {
        !prompt[..*at].ends_with(char::is_alphanumeric) && prompt[at + 1..].starts_with(|c: char| !c.is_whitespace())
    };
    prompt.match_indices('@').map(|(at, _)| at).filter(starts_name)
}

/// Each name after an `@`, in the forms that an agent may take it in.
fn mentioned(prompt: &str) -> Vec<String> {
    let mut names = Vec::new();
    for at in marks(prompt) {
        let rest = &prompt[at + 1..prompt.ceil_char_boundary(at + 4096)];
        let name = match rest.strip_prefix('"') {
            Some(quoted) => quoted.split('"').next().unwrap_or_default().to_owned(),
            None => rest.replace("\\ ", "\0").split(char::is_whitespace).next().unwrap_or_default().replace('\0', " "),
        };
        // As in `@app.log#L10-20` and at the end of a sentence.
        let bare = name
            .split('#')
            .next()
            .unwrap_or_default()
            .trim_end_matches(['.', ',', ';', ':', '!', '?', ')', '\'', '`'])
            .to_owned();
        names.extend([name, bare]);
    }
    names.dedup();
    names
}

/// Why a prompt must not be sent, if one of its attachments is hidden or holds a secret.
pub(super) fn objection(guard: &Guard, prompt: &str) -> Option<String> {
    let objection_to = |name: &String| {
        let path = guard.environment().absolute(Path::new(name));
        if !path.is_file() {
            return None;
        }
        let decision = guard.check(&path, Access::Read);
        if decision.verdict == Verdict::Protected {
            return Some(format!("{name} is protected by rule {}", decision.rule.unwrap_or_default()));
        }
        let key = guard.masks().then(|| guard.own_project().first_secret_in(&path))??;
        Some(format!("{name} holds a secret ({key}). Name it without the @, and the agent reads it with that masked"))
    };
    let cause = match marks(prompt).nth(MOST_MARKS) {
        Some(_) => format!("it has more than {MOST_MARKS} names after an @, which are too many to check"),
        None => mentioned(prompt).iter().find_map(objection_to)?,
    };
    Some(footer::remark(format_args!(
        "Your message was not sent, since an attachment goes to the model as it is, and {cause}."
    )))
}
