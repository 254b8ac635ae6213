//! Codex's `config.toml`, which says which hooks may run, and what its shell's environment holds.

use std::path::Path;

use serde_json::json;
use toml_edit::{DocumentMut, Item, Table, TableLike};

use super::PROTOCOL;
use crate::agents::agent::Settings;
use crate::agents::hook_settings::{self, needs_install, unusable};
use crate::agents::own_sandbox::Limits;
use crate::agents::shell::{INSIDE, startup_variables};
use crate::error::{At, Code, Failure};
use crate::text::{BOM, sha256_hex, utf8, without_bom};

const TRUST: &[&str] = &["hooks", "state"];
const VARIABLES: &[&str] = &["shell_environment_policy", "set"];
const FEATURES: &[&str] = &["features"];
/// Without a terminal a command has no standard input, so `write_stdin`, which no hook sees, has nowhere to type.
const TERMINAL_FEATURE: &str = "unified_exec_tty";
/// Tells our value for that feature from the user's own.
const MARK: &str = " # saferoot";

const CHOSEN_PROFILE: &str = "default_permissions";
const PROFILE: &[&str] = &["permissions", "saferoot"];

/// One hook in `hooks.json`. Codex trusts it by its place in the file, and by a hash of it.
pub(super) struct ListedHook {
    key: String,
    hash: String,
    is_ours: bool,
}

pub(super) fn hooks(file: &Settings, program: &str) -> Result<Vec<ListedHook>, Failure> {
    let settings = hook_settings::parse_value(&file.text).at(&file.path)?;
    // Codex resolves a link in `CODEX_HOME`, and not one at `~/.codex`.
    let resolved = file.path.parent().and_then(|home| dunce::canonicalize(home).ok()).zip(file.path.file_name());
    let mut spellings = vec![file.path.clone()];
    spellings.extend(resolved.map(|(home, name)| home.join(name)).filter(|path| *path != file.path));
    let mut listed = Vec::new();
    for (event, groups) in settings["hooks"].as_object().into_iter().flatten() {
        let event = snake_case(event);
        for (outer, group) in groups.as_array().into_iter().flatten().enumerate() {
            for (inner, hook) in group["hooks"].as_array().into_iter().flatten().enumerate() {
                let (command, timeout) = (&hook["command"], &hook["timeout"]);
                let hooks = json!([{"async": false, "command": command, "timeout": timeout, "type": "command"}]);
                let mut identity = json!({"event_name": event, "hooks": hooks});
                if let Some(matcher) = group.get("matcher") {
                    identity["matcher"] = matcher.clone();
                }
                listed.extend(spellings.iter().map(|path| {
                    ListedHook {
                        key: format!("{}:{event}:{outer}:{inner}", utf8(path)),
                        hash: format!("sha256:{}", sha256_hex(identity.to_string().as_bytes())),
                        is_ours: command
                            .as_str()
                            .is_some_and(|command| hook_settings::setup_of(&PROTOCOL, program, command).is_some()),
                    }
                }));
            }
        }
    }
    Ok(listed)
}

fn snake_case(name: &str) -> String {
    let spaced: String = name.chars().flat_map(|c| c.is_uppercase().then_some('_').into_iter().chain([c])).collect();
    spaced.trim_start_matches('_').to_lowercase()
}

pub(super) struct Config {
    document: DocumentMut,
    has_bom: bool,
    has_crlf: bool,
}

impl Config {
    pub(super) fn parse(text: &str) -> Result<Self, Failure> {
        // The error's whole text quotes the line, which may hold a key.
        let document = without_bom(text).parse().map_err(|error: toml_edit::TomlError| unusable(error.message()))?;
        Ok(Self { document, has_bom: text.starts_with(BOM), has_crlf: text.contains("\r\n") })
    }

    pub(super) fn into_text(self) -> String {
        let text = format!("{}{}", if self.has_bom { BOM } else { "" }, self.document);
        if self.has_crlf { text.replace("\r\n", "\n").replace('\n', "\r\n") } else { text }
    }

    fn get(&self, table: &[&str], key: &str) -> Option<&Item> {
        table.iter().chain([&key]).try_fold(self.document.as_item(), |item, name| item.get(name))
    }

    pub(super) fn writable_roots(&self) -> Vec<String> {
        let roots = self.get(&["sandbox_workspace_write"], "writable_roots").and_then(Item::as_array);
        roots.into_iter().flatten().filter_map(|root| root.as_str().map(str::to_owned)).collect()
    }

    /// Makes the table if it is missing.
    fn table(&mut self, path: &[&str]) -> Result<&mut dyn TableLike, Failure> {
        let mut table: &mut dyn TableLike = self.document.as_table_mut();
        for name in path {
            if !table.contains_key(name) {
                let mut new = Table::new();
                new.set_implicit(true);
                table.insert(name, Item::Table(new));
            }
            let inner = table.get_mut(name).and_then(Item::as_table_like_mut);
            table = inner.ok_or_else(|| unusable(format_args!("`{name}` must be a table")))?;
        }
        Ok(table)
    }

    /// Tables that it leaves empty go too.
    fn remove(&mut self, table: &[&str], key: &str) -> Option<Item> {
        self.get(table, key)?;
        let entries = self.table(table).ok()?;
        let removed = entries.remove(key);
        if let (true, Some((name, above))) = (entries.is_empty(), table.split_last()) {
            self.remove(above, name);
        }
        removed
    }

    /// Records what Codex would after asking. Whoever runs `install` has given that answer.
    pub(super) fn trust_ours(&mut self, hooks: &[ListedHook]) -> Result<(), Failure> {
        for hook in hooks.iter().filter(|hook| hook.is_ours) {
            self.remove(TRUST, &hook.key);
            self.table(&[TRUST, &[&hook.key]].concat())?.insert("trusted_hash", toml_edit::value(&hook.hash));
        }
        Ok(())
    }

    /// The user's hooks that stood after ours have moved up, and their trust must follow them.
    pub(super) fn forget_ours(&mut self, before: &[ListedHook], after: &[ListedHook]) -> Result<(), Failure> {
        let (ours, others): (Vec<_>, Vec<_>) = before.iter().partition(|hook| hook.is_ours);
        for hook in ours {
            self.remove(TRUST, &hook.key);
        }
        for (old, new) in others.into_iter().zip(after).filter(|(old, new)| old.key != new.key) {
            if let Some(state) = self.remove(TRUST, &old.key) {
                self.table(TRUST)?.insert(&new.key, state);
            }
        }
        Ok(())
    }

    pub(super) fn confine(&mut self, own_folder: &Path) -> Result<(), Failure> {
        for (name, path) in startup_variables(own_folder) {
            if self.table(VARIABLES)?.insert(name, toml_edit::value(utf8(&path).as_str())).is_some() {
                return Err(unusable(format_args!(
                    "`{}.{name}` is taken, and confinement needs it",
                    VARIABLES.join(".")
                )));
            }
        }
        if self.get(FEATURES, TERMINAL_FEATURE).is_none() {
            let mark = if self.document.get(FEATURES[0]).is_some_and(Item::is_inline_table) { "" } else { MARK };
            self.table(FEATURES)?
                .insert(TERMINAL_FEATURE, toml_edit::value(toml_edit::Value::from(false).decorated(" ", mark)));
        }
        Ok(())
    }

    pub(super) fn stop_confining(&mut self, own_folder: &Path) {
        for (name, path) in startup_variables(own_folder) {
            let value = self.get(VARIABLES, name).and_then(Item::as_str).map(Path::new);
            if value.is_some_and(|value| value == path || value.starts_with(own_folder)) {
                self.remove(VARIABLES, name);
            }
        }
        let comment = self.get(FEATURES, TERMINAL_FEATURE).and_then(|item| item.as_value()?.decor().suffix()?.as_str());
        if comment.is_some_and(|comment| comment.trim() == MARK.trim()) {
            self.remove(FEATURES, TERMINAL_FEATURE);
        }
    }

    /// A permission profile, which is how Codex's own sandbox is told of paths. Its `network` is left to the user.
    pub(super) fn add_profile(&mut self, limits: &Limits) -> Result<(), Failure> {
        let is_taken = |key: &&str| self.get(&[], key).is_some_and(|value| value.as_str() != Some(PROFILE[1]));
        if let Some(key) = [CHOSEN_PROFILE, "sandbox_mode"].into_iter().find(is_taken) {
            return Err(unusable(format_args!("`{key}` is set, and would take the place of saferoot's profile")));
        }
        let mut set = |table: &[&str], key: &str, value: &str| {
            if self.get(table, key).and_then(Item::as_str) != Some(value) {
                self.table(table)?.insert(key, toml_edit::value(value));
            }
            Ok::<_, Failure>(())
        };
        set(&[], CHOSEN_PROFILE, PROFILE[1])?;
        set(PROFILE, "extends", ":workspace")?;
        let files = [PROFILE, &["filesystem"]].concat();
        limits.writable.iter().try_for_each(|path| set(&files, path, "write"))?;
        limits.hidden.iter().try_for_each(|path| set(&files, path, "deny"))?;
        // Codex would keep all of `.git` read-only, and no command may leave the sandbox to commit.
        let in_project = [&files[..], &[":workspace_roots"]].concat();
        let git = [(".git", "write"), (".git/config", "read"), (".git/hooks", "read")];
        git.into_iter().try_for_each(|(path, access)| set(&in_project, path, access))
    }

    pub(super) fn remove_profile(&mut self) {
        if self.get(&[], CHOSEN_PROFILE).and_then(Item::as_str) == Some(PROFILE[1]) {
            self.remove(&[], CHOSEN_PROFILE);
        }
        for key in ["extends", "filesystem"] {
            self.remove(PROFILE, key);
        }
    }

    /// For the user's file and a project's alike. `own_folder` is given if the install confines.
    pub(super) fn require_nothing_against(&self, own_folder: Option<&Path>) -> Result<(), Failure> {
        let fault = |text: String| Err(Failure::new(Code::Config, text));
        if let Some(name) =
            ["hooks", "codex_hooks"].iter().find(|name| self.get(FEATURES, name).and_then(Item::as_bool) == Some(false))
        {
            return fault(format!("features.{name} is false, so the guard never runs where this file applies"));
        }
        if self.get(&[], "allow_managed_hooks_only").and_then(Item::as_bool) == Some(true) {
            return fault("allow_managed_hooks_only is true, so the guard never runs".to_owned());
        }
        let Some(own_folder) = own_folder else { return Ok(()) };
        let kept = self.get(&VARIABLES[..1], "include_only").and_then(Item::as_array).filter(|names| !names.is_empty());
        for (name, path) in startup_variables(own_folder) {
            let is_changed = self.get(VARIABLES, name).is_some_and(|value| value.as_str() != path.to_str());
            let is_dropped =
                kept.is_some_and(|kept| !kept.iter().any(|kept| [Some(name), Some("*")].contains(&kept.as_str())));
            if is_changed || is_dropped {
                return fault(format!("{} changes or leaves out {name}, so commands are not confined", VARIABLES[0]));
            }
        }
        self.get(VARIABLES, INSIDE).map_or(Ok(()), |_| fault(format!("it sets {INSIDE}, so commands are not confined")))
    }

    pub(super) fn require_installed(&self, hooks: &[ListedHook], own_folder: Option<&Path>) -> Result<(), Failure> {
        for hook in hooks.iter().filter(|hook| hook.is_ours) {
            let state = |key| self.get(TRUST, &hook.key)?.get(key);
            if state("trusted_hash").and_then(Item::as_str) != Some(&hook.hash)
                || state("enabled").and_then(Item::as_bool) == Some(false)
            {
                return Err(needs_install("Codex does not trust the hooks, or has them turned off, so it skips them"));
            }
        }
        if own_folder.into_iter().flat_map(startup_variables).any(|(name, _)| self.get(VARIABLES, name).is_none()) {
            return Err(needs_install("the shell's start-up file has been taken out, so commands are not confined"));
        }
        Ok(())
    }
}
