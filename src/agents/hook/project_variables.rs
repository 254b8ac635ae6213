//! Some agents load a project's own variables into their hooks. A cloned repository is untrusted, so
//! these must not steer the guard.

use std::path::{Path, PathBuf};

use crate::agents::hook_settings;
use crate::agents::shell::INSIDE;
use crate::environment::{Environment, SAFE_ROOT_VARIABLE};
use crate::error::{Code, Failure};
use crate::secrets::is_secret_name;
use crate::settings::user_file;

/// Takes out the variables that `files` set. Each is a dotenv file, or JSON with an `env`.
pub(crate) fn remove(environment: &mut Environment, files: &[PathBuf]) {
    for file in files {
        // What cannot be read here, the agent could not read either.
        let Ok(Some(text)) = user_file::read(file) else { continue };
        let is_set_here = sets(file, &text);
        environment.vars.retain(|name, value| {
            let (key, value) = (name.to_string_lossy(), value.to_string_lossy());
            // A safe root only ever narrows, and a secret's value is needed to mask it.
            !is_set_here(&key, &value) || key == SAFE_ROOT_VARIABLE || is_secret_name(&key)
        });
    }
}

/// Errs towards yes, since each agent's parser has its own corners. A dotenv file overrides nothing, so
/// a value that is not in it is the user's own.
fn assigns(text: &str, name: &str, value: &str) -> bool {
    let is_assignment = |(at, _): (usize, &str)| {
        !text[..at].ends_with(|c: char| c.is_alphanumeric() || "_${".contains(c))
            && text[at + name.len()..].trim_start().starts_with(['=', ':'])
    };
    let is_in_file = || text.contains('$') || text.contains(value.split(['\n', '\r']).next().unwrap_or_default());
    text.match_indices(name).any(is_assignment) && is_in_file()
}

/// Fails if one of `files` sets a variable on which the confinement of the agent's shell depends.
pub(crate) fn require_unset(files: &[PathBuf], names: &[&str]) -> Result<(), Failure> {
    for file in files {
        let Ok(Some(text)) = user_file::read(file) else { continue };
        if let Some(name) = names.iter().chain(&[INSIDE]).find(|name| sets(file, &text)(name, "")) {
            return Err(
                Failure::new(Code::Config, format!("it sets {name}, so commands cannot be confined here")).at(file)
            );
        }
    }
    Ok(())
}

/// Tells whether a file gives a variable a value.
fn sets<'a>(file: &Path, text: &'a str) -> impl Fn(&str, &str) -> bool + use<'a> {
    let is_json = file.extension().is_some_and(|extension| extension == "json");
    let settings = is_json.then(|| hook_settings::parse_value(text).unwrap_or_default());
    move |name, value| match &settings {
        Some(settings) => settings["env"].get(name).is_some(),
        None => assigns(text, name, value),
    }
}
