//! Reads single values from git's configuration. Every verdict needs these, so there is no time to ask git.

use std::path::{Path, PathBuf};

use path_clean::PathClean;

use crate::environment::Environment;
use crate::sys;

const MAX_CONFIG_BYTES: u64 = 4 << 20;
const MOST_INCLUDED: usize = 64;

/// The values of a key in the sections whose headings start with one of `sections`, which are in lower case.
pub(crate) fn git_values<'a>(config: &'a str, sections: &[&str], wanted: &str) -> Vec<&'a str> {
    let (mut is_in_section, mut values) = (false, Vec::new());
    for mut line in crate::text::without_bom(config).lines().map(str::trim) {
        if line.starts_with('[') {
            is_in_section = sections.iter().any(|start| line.to_ascii_lowercase().starts_with(start));
            line = line.split_once("\"]").or(line.split_once(']')).map_or("", |(_, rest)| rest.trim_start());
        }
        if let Some((key, value)) = line.split_once('=')
            && is_in_section
            && key.trim_end().eq_ignore_ascii_case(wanted)
        {
            let value = value.trim_start();
            values.extend(match value.strip_prefix('"') {
                Some(quoted) => quoted.split('"').next(),
                None => value.split(['#', ';']).next().map(str::trim_end),
            });
        }
    }
    values
}

/// The files that the user's settings and the projects' include, whatever the condition.
pub(super) fn included_files(
    environment: &Environment,
    config_home: Option<PathBuf>,
    projects: &[PathBuf],
) -> Vec<PathBuf> {
    let mut configs = users_git_configs(environment, config_home);
    let nearest = |project: &PathBuf| project.ancestors().map(|top| top.join(".git/config")).find(|it| it.is_file());
    configs.extend(projects.iter().filter_map(nearest));
    configs.dedup();
    included_by(environment, configs)
}

/// The strongest first.
pub(crate) fn users_git_configs(environment: &Environment, config_home: Option<PathBuf>) -> Vec<PathBuf> {
    let homes = environment.homes();
    homes
        .iter()
        .map(|home| home.join(".gitconfig"))
        .chain(config_home.map(|folder| folder.join("git/config")))
        .collect()
}

/// The files that these include, whatever the condition.
pub(crate) fn included_by(environment: &Environment, mut configs: Vec<PathBuf>) -> Vec<PathBuf> {
    let (homes, mut included) = (environment.homes(), Vec::new());
    while let Some(config) = configs.pop().filter(|_| included.len() < MOST_INCLUDED) {
        let text = sys::read_settings(&config, MAX_CONFIG_BYTES).ok().flatten().unwrap_or_default();
        for name in git_values(&text, &["[include]", "[includeif "], "path") {
            let path = match name.strip_prefix("~/").zip(homes.first()) {
                Some((rest, home)) => home.join(rest).clean(),
                None => config.parent().unwrap_or(Path::new("/")).join(name).clean(),
            };
            if !path.is_dir() && !included.contains(&path) {
                configs.push(path.clone());
                included.push(path);
            }
        }
    }
    included
}
