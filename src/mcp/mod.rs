//! The MCP server: the reference filesystem server's tools and saferoot's own, over stdio.

mod backlog;
mod order;
mod result;
mod roots;
mod scope;
mod transport;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult, PaginatedRequestParams,
    ServerCapabilities, ServerConfig,
};
use rmcp::service::{NotificationContext, RequestContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};

use self::backlog::Backlog;
use self::order::Queue;
pub(crate) use self::result::Refusals;
use self::roots::{ClientRoots, ForCall};
use self::scope::Scope;
use crate::error::{Code, Error, Failure};
use crate::guard::{Guard, GuardBuilder};
pub(crate) use crate::tools::Offer;
use crate::tools::{self, OwnChanges, ToolResult, Tools};

const INSTRUCTIONS: &str = "A change is saved only if its footer says VERIFIED. \
    A refusal is final: follow its remedy, and do not retry by another route.";

/// Serves one client until its input ends.
pub(crate) fn serve(
    builder: GuardBuilder,
    folders: &[PathBuf],
    offer: Offer,
    refusals: Refusals,
) -> Result<(), Failure> {
    let backlog = Arc::new(Backlog::new());
    let transport = transport::Stdio::start(Arc::clone(&backlog));
    let server = Server {
        scope: Scope::new(builder, folders)?,
        offer,
        refusals,
        own: Arc::default(),
        roots: ClientRoots::default(),
        arrival: tokio::sync::Mutex::default(),
        queue: Queue::default(),
        backlog,
    };
    crate::sys::allow_many_open_files();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().max_blocking_threads(16).build()?;
    let ended = runtime.block_on(async { rmcp::service::serve_directly(server, transport, None).waiting().await });
    ended.map(drop).map_err(|error| Failure::new(Code::Io, error.to_string()))
}

struct Server {
    scope: Scope,
    offer: Offer,
    refusals: Refusals,
    own: Arc<OwnChanges>,
    roots: ClientRoots,
    /// Held from a call's arrival until it has its place in the queue. It is given out in order.
    arrival: tokio::sync::Mutex<()>,
    queue: Queue,
    backlog: Arc<Backlog>,
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("saferoot", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools: Result<_, _> = tools::descriptions(self.offer).map(serde_json::from_value).collect();
        Ok(ListToolsResult::with_all_items(tools.map_err(internal)?))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let arrival = self.arrival.lock().await;
        let guard = match self.roots.for_call(&request, &context).await {
            ForCall::Ask(question) => return Ok(CallToolResponse::InputRequired(question)),
            ForCall::Known(folders) => folders.and_then(|folders| self.scope.guard(folders)),
        };
        let reply = match guard {
            Err(failure) => ToolResult::from(&Error::from(failure)),
            Ok(guard) => {
                let footprint = order::footprint(&request.name, request.arguments.as_ref(), &guard);
                let changes = footprint.changes;
                let place = self.queue.take_place(&request.name, footprint);
                drop(arrival);
                self.queue.wait_for_turn(&place).await;
                self.backlog.reserve_reply(&context.id, changes).await;
                self.perform(request, &guard, &context).await?
            }
        };
        Ok(result::for_client(reply, self.refusals).map_err(internal)?.into())
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        self.roots.ask(&context.peer);
    }

    async fn on_roots_list_changed(&self, context: NotificationContext<RoleServer>) {
        self.roots.ask(&context.peer);
    }
}

impl Server {
    /// A plain read is bounded, and quicker than handing it to a thread. Anything else may wait or run long.
    async fn perform(
        &self,
        request: CallToolRequestParams,
        guard: &Guard,
        context: &RequestContext<RoleServer>,
    ) -> Result<ToolResult, ErrorData> {
        let is_plain_read = request.name == "read_text_file";
        let cancel = Arc::new(AtomicBool::new(context.ct.is_cancelled()));
        let tools = Tools::new(guard, Arc::clone(&self.own), Arc::clone(&cancel), self.offer);
        let run = move || tools.call_value(&request.name, request.arguments.unwrap_or_default().into());
        if is_plain_read {
            return Ok(run());
        }
        let mut work = tokio::task::spawn_blocking(run);
        let done = tokio::select! {
            done = &mut work => done,
            () = context.ct.cancelled() => {
                cancel.store(true, Ordering::Relaxed);
                work.await
            }
        };
        done.map_err(internal)
    }
}

fn internal(error: impl ToString) -> ErrorData {
    ErrorData::internal_error(error.to_string(), None)
}
