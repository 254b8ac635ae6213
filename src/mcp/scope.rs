//! Which folders the server reaches: those on its command line, narrowed by the client's roots.

use std::path::PathBuf;
use std::time::Duration;

use rmcp::{Peer, RoleServer};
use tokio::sync::RwLock;

use crate::decision::Access;
use crate::environment::Environment;
use crate::error::{Code, Failure};
use crate::guard::{Guard, GuardBuilder};

const COMMAND_LINE: &str = "the allowed directories";
const CLIENT: &str = "the client's roots";
const ROOTS_PATIENCE: Duration = Duration::from_secs(5);

pub(super) struct Scope {
    builder: GuardBuilder,
    has_folders: bool,
    /// Held for writing while the client is asked, so that no call runs under roots it has withdrawn.
    guard: RwLock<Result<Guard, Failure>>,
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
        let mut scope = Self {
            builder,
            has_folders: !folders.is_empty(),
            guard: RwLock::new(Err(Failure::new(Code::Io, "not started"))),
        };
        *scope.guard.get_mut() = Ok(scope.build(None)?);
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
        match guard.common_roots(Access::Read).unwrap_or_default().first() {
            Some(first) if *first != guard.environment().cwd => builder.working_directory(first).build(),
            _ => Ok(guard),
        }
    }

    pub(super) async fn guard(&self) -> Result<Guard, Failure> {
        self.guard.read().await.clone().inspect(|guard| guard.expect_many_calls())
    }

    /// An empty list narrows nothing: clients send one when they have no workspace open.
    #[expect(deprecated, reason = "clients in use still send roots")]
    pub(super) async fn ask_client(&self, client: &Peer<RoleServer>) {
        if client.peer_info().is_none_or(|info| info.capabilities.roots.is_none()) {
            return;
        }
        let mut guard = self.guard.write().await;
        let Ok(Ok(answer)) = tokio::time::timeout(ROOTS_PATIENCE, client.list_roots()).await else { return };
        let folder =
            |uri: &str| url::Url::parse(uri).map_or_else(|_| Some(PathBuf::from(uri)), |url| url.to_file_path().ok());
        let folders: Vec<PathBuf> = answer
            .roots
            .iter()
            .filter_map(|root| folder(&root.uri))
            .filter(|path| path.is_absolute() && path.is_dir())
            .collect();
        *guard = self.build((!answer.roots.is_empty()).then_some(&folders));
    }
}
