//! What common tools need of a confined command, as `tools.toml` lists it.

use std::path::PathBuf;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::environment::Environment;

pub(super) static TOOLS: LazyLock<Tools> =
    LazyLock::new(|| toml::from_str(include_str!("tools.toml")).expect("tools.toml is tested"));

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Tools {
    pub(super) cache: Vec<Cache>,
    pub(super) served: Vec<String>,
    pub(super) token_words: Vec<String>,
    pub(super) need: Vec<Need>,
    pub(super) litter: Vec<String>,
    apart: std::collections::BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Cache {
    pub(super) tools: Vec<String>,
    pub(super) variable: Option<String>,
    default: Option<String>,
    inner: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Need {
    pub(super) signs: Vec<String>,
    pub(super) hidden: String,
    pub(super) grant: String,
    /// `setup` grants it to this program alone.
    pub(super) program: Option<String>,
}

/// A build daemon would carry a build across the confinement, in either direction.
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(super) fn keep_daemons_apart(command: &mut std::process::Command, temp: &std::path::Path) {
    for (name, value) in &TOOLS.apart {
        let own = std::env::var(name).unwrap_or_default();
        command.env(name, value.replace("{temp}", &temp.to_string_lossy()).replace("{own}", &own).trim_start());
    }
}

/// Where the caches are if no variable moves them, each from `~`.
pub(crate) fn usual_caches() -> impl Iterator<Item = String> {
    TOOLS.cache.iter().filter_map(|cache| {
        let default = cache.default.as_ref()?;
        Some(cache.inner.as_ref().map_or(default.clone(), |inner| format!("{default}/{inner}")))
    })
}

impl Cache {
    pub(super) fn folder(&self, environment: &Environment) -> Option<PathBuf> {
        let moved = self.variable.as_ref().and_then(|variable| environment.path(variable));
        let mut folder = moved.or_else(|| Some(environment.absolute(self.default.as_ref()?.as_ref())))?;
        folder.extend(&self.inner);
        Some(folder)
    }
}
