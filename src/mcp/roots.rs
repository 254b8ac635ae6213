//! The client's roots. A client that says it has some is served nothing until it has given them.
#![expect(deprecated, reason = "clients in use still send roots")]

use std::path::PathBuf;
use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, ErrorCode, InputRequest, InputRequiredResult, ListRootsRequest, ListRootsResult,
};
use rmcp::service::{RequestContext, ServiceError};
use rmcp::{Peer, RoleServer};
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use crate::error::{Code, Failure};

const PATIENCE: Duration = Duration::from_secs(10);
/// From this version on a server sends no requests, and asks within its answer to each call.
const STATELESS_SINCE: &str = "2026-07-28";
const QUESTION: &str = "roots";

/// `None` narrows nothing: clients send an empty list when they have no workspace open.
pub(super) type Folders = Option<Vec<PathBuf>>;

#[derive(Clone, Default)]
enum Knowledge {
    #[default]
    NotAsked,
    Awaited {
        since: Instant,
    },
    Known(Result<Folders, Failure>),
}

#[derive(Default)]
pub(super) struct ClientRoots {
    /// With the number of the latest question, whose answer alone counts.
    state: watch::Sender<(u64, Knowledge)>,
}

pub(super) enum ForCall {
    Known(Result<Folders, Failure>),
    /// The client is to send the call again, with its roots.
    Ask(InputRequiredResult),
}

fn not_given(cause: impl std::fmt::Display) -> Failure {
    Failure::new(Code::Config, format!("the client has roots and has not given them ({cause}), so nothing is served"))
}

fn folders(answer: &ListRootsResult) -> Folders {
    let paths = answer.roots.iter().filter_map(|root| crate::tools::file_uri::to_path(&root.uri));
    let usable = paths.filter(|path| path.is_absolute() && path.is_dir());
    (!answer.roots.is_empty()).then(|| usable.collect())
}

impl ClientRoots {
    pub(super) async fn for_call(&self, call: &CallToolRequestParams, context: &RequestContext<RoleServer>) -> ForCall {
        if context.client_capabilities().is_none_or(|capabilities| capabilities.roots.is_none()) {
            return ForCall::Known(Ok(None));
        }
        if context.protocol_version().is_none_or(|version| version.as_str() < STATELESS_SINCE) {
            return ForCall::Known(self.of_session(&context.peer).await);
        }
        match call.input_responses.as_ref().and_then(|responses| responses.get(QUESTION)) {
            Some(answer) => {
                ForCall::Known(serde_json::from_value(answer.clone()).map(|answer| folders(&answer)).map_err(not_given))
            }
            None => {
                let question = (QUESTION.to_owned(), InputRequest::ListRoots(ListRootsRequest::default()));
                ForCall::Ask(InputRequiredResult::from_input_requests([question].into()))
            }
        }
    }

    async fn of_session(&self, client: &Peer<RoleServer>) -> Result<Folders, Failure> {
        if matches!(self.state.borrow().1, Knowledge::NotAsked | Knowledge::Known(Err(_))) {
            self.ask(client);
        }
        let mut state = self.state.subscribe();
        loop {
            let knowledge = state.borrow_and_update().1.clone();
            match knowledge {
                Knowledge::Known(folders) => return folders,
                Knowledge::Awaited { since } if timeout_at(since + PATIENCE, state.changed()).await.is_ok() => {}
                _ => return Err(not_given("it has not answered yet")),
            }
        }
    }

    /// Asks a client that keeps a session. Its earlier roots are void from now on, and a late answer counts.
    pub(super) fn ask(&self, client: &Peer<RoleServer>) {
        if client.peer_info().is_none_or(|info| info.capabilities.roots.is_none()) {
            return;
        }
        let number = self.state.borrow().0 + 1;
        self.state.send_replace((number, Knowledge::Awaited { since: Instant::now() }));
        let (state, client) = (self.state.clone(), client.clone());
        tokio::spawn(async move {
            let answer = match client.list_roots().await {
                Ok(answer) => Ok(folders(&answer)),
                // Some clients declare roots and have no such thing.
                Err(ServiceError::McpError(error)) if error.code == ErrorCode::METHOD_NOT_FOUND => Ok(None),
                Err(error) => Err(not_given(error)),
            };
            if state.borrow().0 == number {
                state.send_replace((number, Knowledge::Known(answer)));
            }
        });
    }
}
