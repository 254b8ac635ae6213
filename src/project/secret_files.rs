//! The files besides dotenv files that values are learnt from. The names are data, in `secret-files.toml`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use rustc_hash::FxHashSet;
use serde::Deserialize;

use crate::environment::Environment;
use crate::secrets::secret_assignments;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Listed {
    names: Vec<String>,
    colons: BTreeMap<String, usize>,
    home: Home,
}

#[derive(Deserialize)]
struct Home {
    files: Vec<String>,
}

static LISTED: LazyLock<Listed> =
    LazyLock::new(|| toml::from_str(include_str!("secret-files.toml")).expect("secret-files.toml is valid"));

pub(super) fn is_secret_file(name: &[u8]) -> bool {
    // Every name in the project comes by here.
    static LENGTHS: LazyLock<FxHashSet<(usize, u8)>> =
        LazyLock::new(|| exact().map(|name| (name.len(), name.as_bytes()[0])).collect());
    static PATTERNS: LazyLock<Vec<(&str, &str)>> =
        LazyLock::new(|| LISTED.names.iter().filter_map(|name| name.split_once('*')).collect());
    fn exact() -> impl Iterator<Item = &'static String> {
        LISTED.names.iter().chain(LISTED.colons.keys())
    }
    let may_be_exact = name.first().is_some_and(|first| LENGTHS.contains(&(name.len(), first.to_ascii_lowercase())));
    (may_be_exact && exact().any(|listed| listed.as_bytes().eq_ignore_ascii_case(name)))
        || PATTERNS.iter().any(|(start, end)| name.ends_with(end.as_bytes()) && name.starts_with(start.as_bytes()))
}

pub(super) fn in_the_home(environment: &Environment) -> Vec<PathBuf> {
    let own = environment.home().into_iter().flat_map(|home| LISTED.home.files.iter().map(move |name| home.join(name)));
    own.chain(environment.hermes_homes().iter().map(|home| home.join("config.yaml"))).collect()
}

/// Each secret with its name. In a file that is a credential itself, any word may be one.
pub(super) fn secrets_in(path: &Path, content: &[u8], is_credential: bool) -> Vec<(String, String)> {
    let content = crate::transform::encoding::as_text(content);
    let (mut found, text) = (secret_assignments(&content), String::from_utf8_lossy(&content));
    if let Some(&place) = path.file_name().and_then(|name| LISTED.colons.get(name.to_str()?)) {
        let secrets = text
            .lines()
            .filter(|line| !line.starts_with('#'))
            .filter_map(|line| line.splitn(place + 1, ':').nth(place));
        found.extend(secrets.map(|secret| ("PASSWORD".to_owned(), secret.to_owned())));
    }
    let words = text.split(|c: char| c.is_whitespace() || "\"',<>".contains(c));
    let loose =
        words.filter(|word| (is_credential && word.len() >= 20) || (word.contains("://") && word.contains('@')));
    found.extend(loose.map(|word| (String::new(), word.to_owned())));
    if text.contains("\"env\"")
        && let Ok(json) = serde_json::from_str(crate::text::without_bom(&text))
    {
        add_variables(&json, &mut found);
    }
    found
}

/// What MCP settings give their servers, which counts as a dotenv file's lines do.
fn add_variables(json: &serde_json::Value, found: &mut Vec<(String, String)>) {
    for (name, inner) in json.as_object().into_iter().flatten() {
        let variables = inner.as_object().filter(|_| name == "env").into_iter().flatten();
        found.extend(variables.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned()))));
        add_variables(inner, found);
    }
}
