//! Lets git work under confinement, while no command can make it start a program later.

mod config_copy;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use self::config_copy::ConfigCopy;
use super::git::{config, links};
use super::messages;
use super::span::Span;
use crate::project::Project;
use crate::project::{Git, git_settings};
use crate::resolve::ProtectedPaths;
use crate::sandbox::notice::Notice;
use crate::sandbox::plan::facts::Facts;
use crate::sandbox::plan::layout::Layout;
use crate::sandbox::plan::stand_in::StandIn;
use crate::sys::{self, Kind};

/// The configs of further repositories stay read-only.
const MOST_COPIES: usize = 64;

fn is_config(path: &Path) -> bool {
    (path.ends_with("config") || path.ends_with("config.worktree")) && path.iter().any(|part| part == ".git")
}

/// The files of git's that a command can change, and that are checked when it ends.
#[derive(Serialize, Deserialize, Default)]
pub(super) struct GitFiles {
    copies: Vec<ConfigCopy>,
    /// Each with its text.
    links: Vec<(PathBuf, String)>,
    scratch_configs: Vec<PathBuf>,
    /// At level `writes`, where the real files are writable.
    #[serde(skip)]
    open_configs: Vec<(PathBuf, String)>,
}

/// What checking has dealt with.
#[derive(Default)]
pub(super) struct Checked {
    pub(super) notices: Vec<Notice>,
    /// Protected paths whose change is no cause for alarm.
    pub(super) excused: BTreeSet<PathBuf>,
}

impl GitFiles {
    /// Makes the private copies, and enters them in the layout.
    pub(super) fn begin(project: &Project, facts: &Facts, layout: &mut Layout, id: &str) -> Self {
        let with_text = |path: &PathBuf| Some((path.clone(), config::read(project, path).ok()?));
        let mut git_files = Self { links: facts.loose_links.iter().filter_map(with_text).collect(), ..Self::default() };
        let is_lendable = |path: &&PathBuf| {
            is_config(path) || facts.outside_git_folders.iter().any(|git| git.join("config") == **path)
        };
        let mut configs = Vec::from_iter(facts.protected.paths.keys().filter(|path| is_config(path)));
        configs.extend(layout.read_only.iter().filter(is_lendable));
        configs.retain(|path| facts.git.is_some() && layout.may_write(path) && path.to_str().is_some());
        let cwd = project.cwd();
        let shared_depth = |path: &Path| path.iter().zip(cwd).take_while(|(ours, theirs)| ours == theirs).count();
        configs.sort_by_cached_key(|path| (std::cmp::Reverse(shared_depth(path)), path.iter().count(), *path));
        configs.dedup();
        git_files.scratch_configs = configs.iter().filter(|path| facts.scratch.holds(path)).copied().cloned().collect();
        for config in configs.into_iter().take(MOST_COPIES) {
            if layout.read_only.contains(config) {
                let name = config.file_name().unwrap_or_default().display();
                git_files.copies.extend(ConfigCopy::make(project, config, format!("saferoot-{id}.{name}")));
            } else if !facts.scratch.holds(config) {
                git_files.open_configs.extend(with_text(config));
            }
        }
        // Git follows a link before it takes its lock, so it can replace the copy as it would the file.
        let links = git_files.copies.iter().map(|copy| (copy.config.clone(), StandIn::Link(PathBuf::from(&copy.copy))));
        layout.replaced.extend(links);
        git_files
    }

    pub(super) fn remove_copies(&self, project: &Project) {
        self.copies.iter().for_each(|copy| copy.remove_copy(project));
    }

    pub(super) fn merge_copies(&mut self, project: &Project, git: Option<&Git>) -> Vec<Notice> {
        let Some(git) = git else { return Vec::new() };
        self.copies
            .iter_mut()
            .flat_map(|copy| [copy.check_real(project, git), copy.merge_back(project, git)])
            .flatten()
            .collect()
    }

    pub(super) fn has_lent(&self, config: &Path) -> bool {
        self.copies.iter().any(|copy| copy.config == config)
    }

    /// Returns whether the command has copied a repository, whose config is now mended.
    pub(super) fn mend_duplicates(&self, project: &Project, now: &ProtectedPaths) -> bool {
        let links = now.paths.iter().filter(|(path, found)| found.stat.kind == Kind::Link && is_config(path));
        let mut has_mended = false;
        for (path, _) in links {
            has_mended |= self.copies.iter().any(|copy| copy.mend_duplicate(project, path));
        }
        has_mended
    }

    /// Looks at the links and configs that changed in `span`, given the protected paths before it and now.
    pub(super) fn check(
        &self,
        project: &Project,
        facts: &Facts,
        [before, now]: [&ProtectedPaths; 2],
        span: Span,
    ) -> Checked {
        let mut checked = Checked::default();
        self.check_links(project, now, span, &mut checked);
        let Some(git) = &facts.git else { return checked };
        for (path, old) in &self.open_configs {
            let text = config::read(project, path).ok().filter(|_| span.saw_change_of(path));
            let changes = text.and_then(|text| git_settings::changes(git, path, old, &text).ok());
            if changes.is_some_and(|changes| changes.others.is_empty()) {
                checked.excused.insert(path.clone());
            }
        }
        for path in now.paths.keys().filter(|path| is_config(path) && span.saw_change_of(path)) {
            // Git replaces a config to change it, so the birth of its folder tells a new one.
            let made = if path.ends_with("config") { path.parent().unwrap_or(path) } else { path };
            let is_new = !before.paths.contains_key(path) && span.saw_birth_of(made);
            if (is_new || self.scratch_configs.contains(path)) && !facts.is_granted(path) {
                match drop_harmful_keys(project, git, path) {
                    Ok(dropped) => {
                        checked
                            .notices
                            .extend((!dropped.is_empty()).then(|| messages::dropped_keys(project, path, &dropped)));
                        checked.excused.insert(path.clone());
                    }
                    Err(error) => checked.notices.push(messages::config_not_checked(project, path, &error)),
                }
            }
        }
        checked
    }

    fn check_links(&self, project: &Project, now: &ProtectedPaths, span: Span, checked: &mut Checked) {
        for (link, text) in &self.links {
            let is_bent = match sys::ambient_lstat(link) {
                // Without this file, git takes the folder for a repository with a config of its own.
                Err(_) => link.ends_with("commondir") && link.parent().is_some_and(|folder| span.saw_change_of(folder)),
                Ok(stat) => {
                    stat.kind != Kind::Folder
                        && span.saw_change_of(link)
                        && config::read(project, link).ok().as_ref() != Some(text)
                        && !links::is_sound(project, link, now)
                }
            };
            if is_bent && links::restore(project, link, text).is_err() {
                continue;
            }
            checked.notices.extend(is_bent.then(|| messages::link_restored(project, link)));
            checked.excused.insert(link.clone());
        }
    }
}

/// The file as it was stays beside it, in case that someone else made the repository meanwhile.
fn drop_harmful_keys(project: &Project, git: &Git, path: &Path) -> std::io::Result<Vec<String>> {
    let text = config::read(project, path)?;
    let dropped = git_settings::changes(git, path, "", &text)?.others;
    if !dropped.is_empty() {
        links::restore(project, &path.with_extension("dropped"), &text)?;
        config::save(project, git, path, &Vec::from_iter(dropped.iter().map(|key| (key.clone(), Vec::new()))))?;
    }
    Ok(dropped)
}

/// Excuses what `git init`, `clone`, `submodule add` and `worktree add` make, and notes the scratch among it.
pub(super) fn excuse_new_repositories(
    project: &Project,
    facts: &Facts,
    [before, now]: [&ProtectedPaths; 2],
    span: Span,
    checked: &mut Checked,
) {
    let was_missing = |path: &Path| !before.paths.contains_key(path);
    let is_in_new_tree = |path: &Path| {
        let mut new_folders = path.ancestors().skip(1).take_while(|folder| span.saw_birth_of(folder));
        new_folders.any(|folder| folder.join(".git").exists() && !facts.tops.iter().any(|top| top.starts_with(folder)))
    };
    let mut scratch = Vec::new();
    for path in now.paths.keys().filter(|path| was_missing(path) || facts.scratch.holds(path)) {
        let is_new = was_missing(path);
        let is_new_scratch = is_new && is_in_new_tree(path);
        let is_harmless = if path.iter().all(|part| part != ".git") {
            is_new_scratch
        } else if path.ends_with("hooks") {
            let has_new_hook = has_new_hook(path, span);
            // The look for changed names passes over what is inside a folder.
            if has_new_hook && !is_new {
                checked.notices.push(Notice::protected_name("changed", path, "git-hooks"));
            }
            !has_new_hook
        } else if path.parent().is_some_and(|folder| folder.ends_with("hooks")) {
            is_sample(path)
        } else {
            links::is_link_file(path) && links::is_sound(project, path, now)
        };
        if is_harmless {
            checked.excused.insert(path.clone());
        }
        if is_new_scratch || !is_new {
            scratch.push(path);
        }
    }
    facts.scratch.remember(project, &scratch);
    let gone = before.paths.keys().filter(|path| facts.scratch.holds(path) && !now.paths.contains_key(*path));
    checked.excused.extend(gone.cloned());
}

fn has_new_hook(hooks: &Path, span: Span) -> bool {
    let is_new_hook = |path: PathBuf| !is_sample(&path) && span.saw_change_of(&path);
    let Ok(entries) = std::fs::read_dir(hooks) else { return true };
    hooks.is_symlink() || entries.flatten().map(|entry| entry.path()).any(is_new_hook)
}

/// Git copies these into each new repository, and never starts one.
fn is_sample(hook: &Path) -> bool {
    hook.extension().is_some_and(|end| end == "sample")
}
