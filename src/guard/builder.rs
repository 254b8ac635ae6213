//! Sets up a guard.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Guard;
use crate::commit::{Committer, History, Recorder};
use crate::decision::Access;
use crate::environment::Environment;
use crate::error::{At, Code, Failure};
use crate::project::Project;
use crate::resolve::{Limit, Resolver};
use crate::secrets::log_mask;

/// Settings for a [`Guard`].
///
/// ```
/// # let project = tempfile::tempdir()?;
/// let guard = saferoot::Guard::builder().root(&project).build()?;
/// assert!(guard.write(project.path().join("a.txt"), "inside").is_verified());
/// assert!(!guard.write(project.path().join("../a.txt"), "outside").is_verified());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct GuardBuilder {
    environment: Option<Environment>,
    working_directory: Option<PathBuf>,
    limits: Vec<Limit>,
    scratch: Vec<PathBuf>,
    policy_files: Vec<PathBuf>,
    session: Option<String>,
    default_session: Option<String>,
    /// Where relative paths start, unless the working directory is in a root.
    first_root: Option<PathBuf>,
    project: Option<PathBuf>,
    journal_folder: Option<PathBuf>,
    is_for_person: bool,
    masks: bool,
    history: History,
}

impl GuardBuilder {
    /// Uses this environment instead of the process's.
    pub fn environment(self, environment: Environment) -> Self {
        Self { environment: Some(environment), ..self }
    }

    /// Resolves the agent's relative paths against this folder. Relative roots and policy files are
    /// still taken from the environment's own directory, so an agent's `cd` cannot move them.
    pub fn working_directory(self, folder: impl AsRef<Path>) -> Self {
        Self { working_directory: Some(folder.as_ref().to_owned()), ..self }
    }

    /// The safe choices for an agent that works in this folder, which must exist. It is the root and the working
    /// directory, content is [masked](Self::mask), changes are [careful](Guard::careful), there is a journal if that
    /// feature is on, and the session is a new one.
    pub fn project(self, folder: impl AsRef<Path>) -> Self {
        let history = if cfg!(feature = "journal") { History::OfSameRoots } else { self.history };
        let session = self.session.clone().or_else(|| Some(format!("project-{}", crate::text::random_name())));
        Self { project: Some(folder.as_ref().to_owned()), history, session, ..self.mask() }
    }

    /// Limits writes to this folder and any others given so. `HERMES_WRITE_SAFE_ROOT` still applies. If the process
    /// works outside them, relative paths start at the first.
    pub fn root(mut self, folder: impl AsRef<Path>) -> Self {
        self.first_root.get_or_insert_with(|| folder.as_ref().to_owned());
        self.limit("the safe root", Access::Write, [folder.as_ref().to_owned()])
    }

    /// Limits reads to this folder and any others given so.
    pub fn read_root(self, folder: impl AsRef<Path>) -> Self {
        self.limit("the read root", Access::Read, [folder.as_ref().to_owned()])
    }

    /// Adds to the roots that refusals attribute to `source`. With no folders, nothing is admitted.
    pub(crate) fn limit(mut self, source: &str, access: Access, folders: impl IntoIterator<Item = PathBuf>) -> Self {
        match self.limits.iter_mut().find(|limit| limit.source == source && limit.access == access) {
            Some(limit) => limit.folders.extend(folders),
            None => self.limits.push(Limit {
                source: source.to_owned(),
                access,
                folders: folders.into_iter().collect(),
                project: None,
            }),
        }
        self
    }

    /// Adds a safe root beside those given so far. If there are none, refusals attribute it to `source`.
    pub(crate) fn another_root(self, source: &str, folder: PathBuf) -> Self {
        let given = self.limits.iter().find(|limit| limit.access == Access::Write).map(|limit| limit.source.clone());
        self.limit(given.as_deref().unwrap_or(source), Access::Write, [folder])
    }

    /// Makes the project the safe root, unless one is given here or by the environment.
    pub(crate) fn or_project_root(self, environment: &Environment) -> Self {
        if self.given().0.next().is_some() || !environment.paths(crate::environment::SAFE_ROOT_VARIABLE).is_empty() {
            return self;
        }
        let project = Project::top_around(&environment.cwd, environment).to_owned();
        self.limit("the project, since no --root was given", Access::Write, [project.clone()]).with_added_roots(project)
    }

    /// Puts the folders that `saferoot allow` has added to a project beside the safe roots given so far, if there are any.
    pub(crate) fn with_added_roots(mut self, project: PathBuf) -> Self {
        if let Some(limit) = self.limits.iter_mut().find(|limit| limit.access == Access::Write) {
            limit.project = Some(project);
        }
        self
    }

    /// The safe roots and the policy files given so far.
    pub(crate) fn given(&self) -> (impl Iterator<Item = &PathBuf>, &[PathBuf]) {
        (
            self.limits.iter().filter(|limit| limit.access == Access::Write).flat_map(|limit| &limit.folders),
            &self.policy_files,
        )
    }

    /// Adds places beside the safe roots given so far, if there are any. They get no checkpoints.
    pub(crate) fn scratch(mut self, places: &[PathBuf]) -> Self {
        if let Some(limit) = self.limits.iter_mut().find(|limit| limit.access == Access::Write) {
            limit.folders.extend_from_slice(places);
            self.scratch.extend_from_slice(places);
        }
        self
    }

    /// Adds the rules in a policy file, which must exist.
    pub fn policy_file(mut self, file: impl AsRef<Path>) -> Self {
        self.policy_files.push(file.as_ref().to_owned());
        self
    }

    pub(crate) fn masks(&self) -> bool {
        self.masks
    }

    /// Replaces secrets with `[masked:KEY]` in reads, searches, diffs and excerpts, and fails a change that
    /// would write such a mask over its value. `[secrets] mask = true` in a policy file does the same.
    pub fn mask(self) -> Self {
        Self { masks: true, ..self }
    }

    /// Names the session that the journal records. The default is `SAFEROOT_SESSION`.
    pub fn session(self, session: impl Into<String>) -> Self {
        Self { session: Some(session.into()), ..self }
    }

    /// The session to use if neither the caller nor the environment names one.
    pub(crate) fn default_session(self, session: String) -> Self {
        Self { default_session: Some(session), ..self }
    }

    /// As [`Self::default_session`], with a name that no other session has.
    pub(crate) fn fresh_session(self, prefix: &str) -> Self {
        self.default_session(format!("{prefix}-{}", crate::text::random_name()))
    }

    /// Records attempts and keeps previous versions, for history and undo.
    #[cfg(feature = "journal")]
    pub fn journal(self) -> Self {
        Self { history: History::OfSameRoots, ..self }
    }

    /// As [`Self::journal`], in this folder and not the account's. It takes the place of `SAFEROOT_STATE_DIR`.
    #[cfg(feature = "journal")]
    pub fn journal_in(self, folder: impl AsRef<Path>) -> Self {
        Self { journal_folder: Some(folder.as_ref().to_owned()), ..self.journal() }
    }

    /// For the person at the command line, who may replace a hidden file, and see and undo what any guard of theirs did.
    pub(crate) fn for_person(self, keeps_journal: bool) -> Self {
        Self {
            is_for_person: true,
            history: if keeps_journal { History::OfEveryone } else { History::InMemory },
            ..self
        }
    }

    /// Resolves the roots and reads the policy files.
    ///
    /// # Errors
    /// If a policy file or setting cannot be used. The error names the file and line.
    pub fn build(mut self) -> Result<Guard, Failure> {
        let has_own_folder = self.environment.is_some() || self.working_directory.is_some();
        let mut environment = match self.environment.take() {
            // So that the home rules hold with no `HOME`, or a wrong one.
            Some(given) => Environment { account_home: crate::sys::account_home(None), ..given },
            None => Environment::from_process()?,
        };
        if let Some(folder) = &self.journal_folder {
            let folder = environment.absolute(folder);
            environment = environment.with_var("SAFEROOT_STATE_DIR", folder);
        }
        let project = self.project.as_ref().map(|folder| existing_folder(&environment.absolute(folder))).transpose()?;
        if let Some(project) = &project {
            self.working_directory.get_or_insert_with(|| project.clone());
            self = self.root(project);
        } else if !has_own_folder && !self.given().0.any(|root| holds(&environment.absolute(root), &environment.cwd)) {
            self.working_directory = self.first_root.take();
        }
        let is_careful = project.is_some();
        let session = self.session.or_else(|| environment.text("SAFEROOT_SESSION").map(str::to_owned));
        let resolver = Arc::new(Resolver::new(environment, self.working_directory, self.limits, &self.policy_files)?);
        let project = Arc::new(Project::new(Arc::clone(&resolver), &self.scratch));
        if log_mask::is_on() {
            // The log must know this project's secrets before anything is logged about it.
            log_mask::add(&project.masker());
        }
        let recorder = Recorder::new(&project, session.or(self.default_session), self.history)?;
        let masks = self.masks || resolver.policy().masks;
        // With no journal, nobody could give a hidden file's content back.
        let keeps_hidden_files = is_careful || !(recorder.has_journal() || self.is_for_person);
        let guard = Guard { resolver, committer: Committer::new(project, recorder), masks, is_careful };
        Ok(if keeps_hidden_files { guard.forced_if(false) } else { guard })
    }
}

fn existing_folder(folder: &Path) -> Result<PathBuf, Failure> {
    let resolved = dunce::canonicalize(folder).at(folder)?;
    if resolved.is_dir() {
        Ok(resolved)
    } else {
        Err(Failure::new(Code::InvalidInput, "this is not a folder").at(folder))
    }
}

fn holds(root: &Path, folder: &Path) -> bool {
    dunce::canonicalize(root).is_ok_and(|root| folder.starts_with(root))
}
