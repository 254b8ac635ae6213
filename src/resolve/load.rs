//! Finds and reads the policy files that apply.

use std::path::{Path, PathBuf};

use path_clean::PathClean;

use super::{Expect, Resolver, trust};
use crate::decision::{Access, Verdict};
use crate::environment::Environment;
use crate::error::{Code, Failure};
use crate::policy::{Anchors, BUILT_IN, Draft, FILE_NAME, IgnoreFile, Origin, Policy, Source};
use crate::sys;
use crate::text::one_line;

const MAX_POLICY_BYTES: u64 = 1 << 20;
const MOST_IGNORE_FILES: usize = 16;
/// Of all together, since the policy is compiled once more for each.
const MAX_IGNORE_BYTES: usize = 256 << 10;

/// Where the user's own policy file is, whether or not it exists.
pub(crate) fn user_policy(environment: &Environment) -> Option<PathBuf> {
    Some(config_home(environment)?.join("saferoot").join(FILE_NAME))
}

fn config_home(environment: &Environment) -> Option<PathBuf> {
    environment.path("XDG_CONFIG_HOME").or_else(|| Some(environment.home()?.join(".config")))
}

impl Resolver {
    /// Where the user's programs keep their settings.
    pub(crate) fn config_home(&self) -> Option<PathBuf> {
        config_home(&self.environment)
    }
}

/// `projects` are the working directories and the roots. Files at or above each of them apply.
pub(super) fn load(environment: &Environment, projects: &[PathBuf], named: &[PathBuf]) -> Result<Policy, Failure> {
    let mut sources = Vec::new();
    let user = user_policy(environment);
    if let Some(path) = &user
        && let Some(text) = read(path)?
    {
        sources.push(Source::new(Origin::User(path.clone()), text));
    }

    let first_project = sources.len();
    let mut seen: Vec<PathBuf> = user.iter().cloned().collect();
    for folder in projects.iter().flat_map(|project| project.ancestors()) {
        let path = folder.join(FILE_NAME);
        if seen.contains(&path) {
            continue;
        }
        // A copy of the built-in file adds nothing.
        if let Some(text) = read(&path)?.filter(|text| text != BUILT_IN) {
            refuse_link_to_secret(&path, environment)?;
            sources.push(Source::new(Origin::Project(path.clone()), text));
        }
        seen.push(path);
    }

    for path in named {
        let text = read(path)?.ok_or_else(|| Failure::new(Code::Config, "this policy file does not exist").at(path))?;
        let path = dunce::canonicalize(path).map_err(|error| unreadable(path, &error))?;
        sources.push(Source::new(Origin::Named(path, projects.to_vec()), text));
    }
    if let Some(user) = &user {
        trust::mark_trusted(&mut sources[first_project..], user)?;
    }
    let included = super::git_config::included_files(environment, config_home(environment), projects);
    let mut loaded = with_ignore_files(&mut sources, environment, projects)
        .and_then(|()| compile_with(sources.clone(), environment, included));
    if loaded.as_ref().is_ok_and(|policy| policy.warnings.is_empty()) {
        return loaded;
    }
    for secret in secret_sources(&sources, environment, projects, named)? {
        match &mut loaded {
            Err(failure) if failure.path().is_some_and(|path| path == secret) => {
                *failure =
                    Failure::new(Code::Config, "this is not a valid policy, and is protected, so it is not quoted")
                        .at(secret);
            }
            Err(_) => {}
            Ok(policy) => {
                let start = format!("{}: ", one_line(&secret));
                for warning in policy.warnings.iter_mut().filter(|warning| warning.starts_with(&start)) {
                    let line = warning[start.len()..].split(':').next().unwrap_or_default();
                    *warning = format!("{start}{line}: a pattern seems mistyped");
                }
            }
        }
    }
    loaded
}

/// The labels of the sources that the sound ones make unreadable, under any name. Faults quote a file's words.
fn secret_sources(
    sources: &[Source],
    environment: &Environment,
    projects: &[PathBuf],
    named: &[PathBuf],
) -> Result<Vec<String>, Failure> {
    let sound = sources.iter().filter(|&source| compile(vec![source.clone()], environment).is_ok());
    let resolver = judging_by(compile(sound.cloned().collect(), environment)?, environment, projects);
    let is_protected = |path: &Path| resolver.check(path, Access::Read, Expect::File).verdict == Verdict::Protected;
    let is_secret = |path: &PathBuf| {
        is_protected(path)
            || named.iter().any(|name| is_protected(name) && dunce::canonicalize(name).is_ok_and(|real| real == *path))
    };
    Ok(sources
        .iter()
        .filter(|source| source.origin.path().is_some_and(is_secret))
        .map(|source| source.origin.label())
        .collect())
}

/// A resolver with no roots, to judge the files that a policy is made from.
fn judging_by(policy: Policy, environment: &Environment, projects: &[PathBuf]) -> Resolver {
    Resolver {
        environment: environment.clone(),
        policy,
        roots: Vec::new(),
        root_folders: projects.to_vec(),
        ways_to_roots: Vec::new(),
        projects: Vec::new(),
        other_names: Default::default(),
        spellings: Default::default(),
        use_openat2: false,
    }
}

/// Reads the files that rules name in `paths_from`. Patterns are printed, and a cloned repository
/// chooses the file, so each must be one that the rest of the policy lets be read.
fn with_ignore_files(sources: &mut [Source], environment: &Environment, projects: &[PathBuf]) -> Result<(), Failure> {
    let (mut named, mut bytes) = (Vec::new(), 0);
    for source in sources.iter_mut() {
        for (name, offset) in source.ignore_file_names() {
            if source.ignore_files.iter().any(|file| file.name == name) {
                continue;
            }
            let fault = |cause: &str| source.fault(offset, &format!("paths_from {name:?}: {cause}"));
            if named.len() == MOST_IGNORE_FILES {
                return Err(fault(&format!("at most {MOST_IGNORE_FILES} ignore files can be in force")));
            }
            let file = read_ignore_file(source, &name).map_err(|cause| fault(&cause))?;
            bytes += file.text.len();
            if bytes > MAX_IGNORE_BYTES {
                return Err(fault(&format!("ignore files can hold at most {} KB together", MAX_IGNORE_BYTES >> 10)));
            }
            named.push((file.path.clone(), fault("this file is protected, so it cannot give patterns")));
            source.ignore_files.push(file);
        }
    }
    for (path, fault) in named {
        // An ignore file may well list itself.
        let mut others = sources.to_vec();
        for source in &mut others {
            source.ignore_files.retain(|file| file.path != path);
        }
        if !judging_by(compile(others, environment)?, environment, projects)
            .check(&path, Access::Read, Expect::File)
            .is_allowed()
        {
            return Err(fault);
        }
    }
    Ok(())
}

fn read_ignore_file(source: &Source, name: &str) -> Result<IgnoreFile, String> {
    let folder = source.origin.path().and_then(|policy| policy.parent()).ok_or("the policy has no folder")?;
    let outside = || "the file must lie under the policy's own folder".to_owned();
    let path = folder.join(name).clean();
    if !path.starts_with(folder.clean()) || name.starts_with('~') {
        return Err(outside());
    }
    let real = |path: &Path| dunce::canonicalize(path).map_err(|error| format!("cannot read it: {error}"));
    if !real(&path)?.starts_with(real(folder)?) {
        return Err(outside());
    }
    let text = sys::read_settings(&path, MAX_POLICY_BYTES).map_err(|error| format!("cannot read it: {error}"))?;
    Ok(IgnoreFile { name: name.to_owned(), path, text: text.ok_or("it does not exist")? })
}

/// The built-in rules with `overlays` added, anchored where the environment says.
fn compile(overlays: Vec<Source>, environment: &Environment) -> Result<Policy, Failure> {
    compile_with(overlays, environment, Vec::new())
}

fn compile_with(
    overlays: Vec<Source>,
    environment: &Environment,
    git_includes: Vec<PathBuf>,
) -> Result<Policy, Failure> {
    let draft = Draft::new(overlays);
    let link = environment.binary.iter().filter(|binary| binary.is_symlink());
    let linked_to = link.filter_map(|link| dunce::canonicalize(link).ok());
    let anchors = Anchors {
        homes: environment.homes(),
        hermes_homes: environment.hermes_homes(),
        binary: environment.binary.iter().cloned().chain(linked_to).collect(),
        git_includes,
        variables: draft.variables().into_iter().map(|name| (name.clone(), environment.paths(&name))).collect(),
    };
    draft.compile(&anchors)
}

fn read(path: &Path) -> Result<Option<String>, Failure> {
    match sys::read_settings(path, MAX_POLICY_BYTES) {
        // Inside a folder that this user cannot enter, there is no policy of theirs to miss.
        Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied && sys::ambient_lstat(path).is_err() => {
            Ok(None)
        }
        other => other.map_err(|error| unreadable(path, &error)),
    }
}

fn unreadable(path: &Path, error: &std::io::Error) -> Failure {
    Failure::new(Code::Config, format!("cannot read this policy file: {error}")).at(path)
}

/// A parse error quotes a word of the file, and a cloned repository chooses where its link leads.
fn refuse_link_to_secret(path: &Path, environment: &Environment) -> Result<(), Failure> {
    if !path.is_symlink() {
        return Ok(());
    }
    let target = dunce::canonicalize(path).map_err(|error| unreadable(path, &error))?;
    match compile(Vec::new(), environment)?.denial_of(&target, false, Access::Read) {
        Some(_) => Err(Failure::new(Code::Config, "this policy file is a link to a protected file").at(path)),
        None => Ok(()),
    }
}

#[cfg(all(test, unix))]
mod tests {
    use rstest::rstest;

    use super::{Access, Environment, compile};

    #[rstest]
    #[case("/home/sam/.netrc")]
    #[case("/home/real/.netrc")]
    #[case("/opt/h/profiles/other/home/.netrc")]
    #[case("/opt/bin/saferoot")]
    #[case("/k/b")]
    fn each_anchor_comes_from_the_environment(#[case] path: &str) {
        let is_protected = |environment: &Environment| {
            compile(Vec::new(), environment).unwrap().denial_of(path.as_ref(), false, Access::Write).is_some()
        };
        let mut environment = Environment::new("/srv/app")
            .with_var("HOME", "/home/sam")
            .with_var("HERMES_HOME", "/opt/h/profiles/work")
            .with_var("KUBECONFIG", "/k/a:/k/b");
        environment.account_home = Some("/home/real".into());
        environment.binary = Some("/opt/bin/saferoot".into());
        assert!(is_protected(&environment) && !is_protected(&Environment::new("/srv/app")));
    }
}
