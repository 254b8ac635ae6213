//! What a confined command finds in place of a hidden path.

use std::path::{Path, PathBuf};

use crate::project::Project;
use crate::sandbox::git::MAX_TEXT_BYTES;
use crate::sandbox::tools::TOOLS;
use crate::secrets::secret_parts;
use crate::sys;

/// Each is an inode of its own, so that git and file watchers take it for an ordinary file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(in crate::sandbox) enum StandIn {
    /// A folder that cannot be entered.
    Folder,
    /// A file that cannot be opened.
    Closed,
    Text {
        content: Vec<u8>,
        mode: u32,
    },
    Link(PathBuf),
}

/// The files that are served without their tokens, each with its stand-in.
pub(in crate::sandbox) fn served(project: &Project) -> impl Iterator<Item = (PathBuf, StandIn)> {
    TOOLS.served.iter().filter_map(|name| {
        let path = project.environment().absolute(Path::new(name));
        let text = sys::read_settings(&path, MAX_TEXT_BYTES).ok()??;
        Some((project.resolved(&path), StandIn::Text { content: without_tokens(&text).into_bytes(), mode: 0o600 }))
    })
}

/// Keeps the sections and the plain settings. A comment goes too, since old tokens end up there.
fn without_tokens(text: &str) -> String {
    let mut kept = String::new();
    let mut is_in_kept_setting = false;
    for line in crate::text::without_bom(text).lines().filter(|line| !line.trim().is_empty()) {
        let bare = line.trim();
        let is_comment = bare.starts_with(['#', ';']) || bare.starts_with("// ");
        let is_structure = (bare.starts_with('[') && bare.ends_with(']')) || bare.ends_with('{') || bare == "}";
        let (name, value) = bare.split_once('=').or_else(|| bare.split_once(':')).unwrap_or(("", bare));
        let is_kept = match name.trim() {
            _ if is_comment => false,
            "" => is_structure || (is_in_kept_setting && line.starts_with([' ', '\t'])),
            name => !holds_token(name, value.trim()) && secret_parts("", name).is_empty(),
        };
        if !is_comment {
            is_in_kept_setting = is_kept && !is_structure;
        }
        if is_kept {
            kept += &without_secret_parts(line, value.trim());
            kept.push('\n');
        }
    }
    kept
}

fn holds_token(name: &str, value: &str) -> bool {
    let name = name.to_ascii_lowercase();
    // The variable is the command's to read already.
    let is_variable = value
        .strip_prefix("${")
        .and_then(|rest| rest.strip_suffix('}'))
        .is_some_and(|name| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_'));
    let is_plain = name.ends_with("registry") || is_variable || ["true", "false"].contains(&value);
    !is_plain && TOOLS.token_words.iter().any(|word| name.contains(word))
}

/// A registry's address stays, less its login and any token in its path.
fn without_secret_parts(line: &str, value: &str) -> String {
    let mut line = match line.split_once("://").and_then(|(start, rest)| Some((start, rest.rsplit_once('@')?.1))) {
        Some((start, place)) => format!("{start}://{place}"),
        None => line.to_owned(),
    };
    for part in secret_parts("", value.trim_matches(['"', '\''])) {
        line = line.replace(&part, "hidden");
    }
    line
}

#[cfg(test)]
mod tests {
    #[rstest::rstest]
    #[case("\u{feff}@auth0:registry=https://npm.example/\r\n", "@auth0:registry=https://npm.example/\n")]
    #[case("//npm.example/:_authToken=abc\n_auth = abc\nalways-auth=true\n", "always-auth=true\n")]
    #[case("//npm.example/:_authToken=${NPM_TOKEN}\n", "//npm.example/:_authToken=${NPM_TOKEN}\n")]
    #[case("; _authToken=old\n# abc\nfund=false\n", "fund=false\n")]
    #[case("registry=https://sam:p@ss@npm.example/\n", "registry=https://npm.example/\n")]
    #[case("registry=https://npm.example/t9Kq2mXw7Rb4Zc1v8Hd3/sam/\n", "registry=https://npm.example/hidden/sam/\n")]
    #[case("[a]\nservers =\n  one\nPassword: a=b\n  more\n[b]\n", "[a]\nservers =\n  one\n[b]\n")]
    #[case("credentials \"x\" {\n  token = <<E\n  abc\n  E\n}\n", "credentials \"x\" {\n}\n")]
    fn settings_stay_and_tokens_go(#[case] text: &str, #[case] expected: &str) {
        assert_eq!(super::without_tokens(text), expected);
    }
}
