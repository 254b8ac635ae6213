//! Which folders the server reaches: those on its command line, narrowed by the client's roots.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use super::roots::Folders;
use crate::decision::Access;
use crate::environment::Environment;
use crate::error::{Code, Failure};
use crate::guard::{Guard, GuardBuilder};
use crate::sys::StampedFile;

const COMMAND_LINE: &str = "the allowed directories";
const CLIENT: &str = "the client's roots";

pub(super) struct Scope {
    builder: GuardBuilder,
    has_folders: bool,
    last: Mutex<Option<Built>>,
}

/// A guard, and what it was built from.
struct Built {
    guard: Guard,
    client: Folders,
    policy_files: Vec<StampedFile>,
}

fn limited(builder: GuardBuilder, source: &str, folders: &[PathBuf]) -> GuardBuilder {
    builder.limit(source, Access::Read, folders.to_vec()).limit(source, Access::Write, folders.to_vec())
}

impl Scope {
    pub(super) fn new(builder: GuardBuilder, named: &[PathBuf]) -> Result<Self, Failure> {
        let environment = Environment::from_process()?;
        let (folders, unusable): (Vec<_>, Vec<_>) =
            named.iter().map(|folder| environment.absolute(folder)).partition(|folder| folder.is_dir());
        for folder in unusable {
            let failure = Failure::new(Code::NotFound, "this is not a directory").at(folder);
            if folders.is_empty() {
                return Err(failure);
            }
            eprintln!("saferoot: skipping {failure}");
        }
        let mut builder = builder.fresh_session("mcp").environment(environment);
        if let Some(first) = folders.first() {
            builder = limited(builder, COMMAND_LINE, &folders).working_directory(first);
        }
        let scope = Self { builder, has_folders: !folders.is_empty(), last: Mutex::default() };
        scope.guard(None)?;
        Ok(scope)
    }

    /// Relative paths start from the first folder that is allowed.
    fn build(&self, client: Option<&[PathBuf]>) -> Result<Guard, Failure> {
        let Some(client) = client else {
            return if self.has_folders {
                self.builder.clone()
            } else {
                limited(self.builder.clone(), COMMAND_LINE, &[])
            }
            .build();
        };
        let builder = limited(self.builder.clone(), CLIENT, client);
        let guard = builder.clone().build()?;
        match crate::policy::roots::common(guard.roots(), Access::Read).unwrap_or_default().first() {
            Some(first) if *first != guard.environment().cwd => builder.working_directory(first).build(),
            _ => Ok(guard),
        }
    }

    /// The guard for one call. It is built again when the client's roots or a policy file have changed.
    pub(super) fn guard(&self, client: Folders) -> Result<Guard, Failure> {
        let mut last = self.last.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(built) = &*last
            && built.client == client
            && built.policy_files.iter().all(StampedFile::is_current)
        {
            built.guard.own_project().expect_many_calls();
            return Ok(built.guard.clone());
        }
        let guard = self.build(client.as_deref())?;
        *last = Some(Built { policy_files: guard.own_project().policy_stamps(), guard: guard.clone(), client });
        Ok(guard)
    }
}
