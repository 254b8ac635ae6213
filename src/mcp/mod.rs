//! The MCP server: the reference filesystem server's tools and saferoot's own, over stdio.

mod browse;
mod catalog;
mod changes;
mod reads;
mod reply;
mod scope;
mod transport;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Implementation, JsonObject, ListToolsResult, PaginatedRequestParams,
    ServerCapabilities, ServerConfig,
};
use rmcp::service::{NotificationContext, RequestContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde::de::DeserializeOwned;

use self::changes::OwnChanges;
use self::reply::Reply;
use self::scope::Scope;
use crate::error::{Code, Error, Failure};
use crate::guard::{Guard, GuardBuilder};

const INSTRUCTIONS: &str = "A change is saved only if its footer says VERIFIED. A refusal is final: follow its remedy, and do not retry by another route.";

#[derive(Debug, Clone, Copy)]
pub(crate) struct Options {
    pub(crate) read_only: bool,
    pub(crate) refusals_as_results: bool,
}

/// Serves one client until its input ends.
pub(crate) fn serve(builder: GuardBuilder, folders: &[PathBuf], options: Options) -> Result<(), Failure> {
    let transport = transport::Stdio::start();
    let server = Server { scope: Scope::new(builder, folders)?, options, own: Arc::default() };
    crate::sys::allow_many_open_files();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().max_blocking_threads(16).build()?;
    let ended = runtime.block_on(async { rmcp::service::serve_directly(server, transport, None).waiting().await });
    ended.map(drop).map_err(|error| Failure::new(Code::Io, error.to_string()))
}

struct Server {
    scope: Scope,
    options: Options,
    own: Arc<OwnChanges>,
}

/// One call of one tool.
struct Call {
    guard: Guard,
    name: String,
    arguments: JsonObject,
    own: Arc<OwnChanges>,
    cancel: Arc<AtomicBool>,
}

fn bad_arguments(cause: impl std::fmt::Display) -> Failure {
    Failure::new(Code::InvalidInput, format!("MCP error -32602: {cause}"))
}

impl Call {
    /// Removes and reads one argument. An `Option` stands for one that may be absent.
    fn take<T: DeserializeOwned>(&mut self, name: &str) -> Result<T, Failure> {
        let value = self.arguments.swap_remove(name).unwrap_or_default();
        let is_absent = value.is_null();
        serde_json::from_value(value).map_err(|error| match is_absent {
            true => bad_arguments(format_args!("`{name}` is required")),
            false => bad_arguments(format_args!("`{name}`: {}", crate::text::shortened(&error.to_string(), 200))),
        })
    }

    fn flag(&mut self, name: &str) -> Result<bool, Failure> {
        Ok(self.take::<Option<bool>>(name)?.unwrap_or(false))
    }

    fn path(&mut self) -> Result<String, Failure> {
        self.take("path")
    }

    fn run(mut self) -> Reply {
        if let Some(stray) = catalog::stray_argument(&self.name, self.arguments.keys()) {
            return Reply::error(&bad_arguments(format_args!("{} takes no argument {stray:?}", self.name)).into());
        }
        let tool: fn(&mut Self) -> Result<Reply, Error> = match self.name.as_str() {
            "read_text_file" | "read_file" => reads::text,
            "read_file_page" => reads::page,
            "read_media_file" => reads::media,
            "read_multiple_files" => reads::several,
            "write_file" | "append_file" => changes::write,
            "edit_file" => changes::edit,
            "apply_patch" => changes::patch,
            "set_env" => changes::set_env,
            "create_directory" => changes::create_directory,
            "move_file" => changes::rename,
            "delete_file" => changes::delete,
            "undo" => changes::undo,
            "turn_footer" => changes::footer,
            "list_directory" => browse::list,
            "list_directory_with_sizes" => browse::list_with_sizes,
            "directory_tree" => browse::tree,
            "search_files" => browse::search_names,
            "search_files_content" => browse::search_content,
            "get_file_info" => browse::info,
            "list_allowed_directories" => browse::allowed,
            "check_access" => browse::check,
            _ => |call| Err(bad_arguments(format_args!("Tool {} not found", call.name)).into()),
        };
        tool(&mut self).unwrap_or_else(|error| Reply::error(&error))
    }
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
        let tools = catalog::tools(self.options.read_only)
            .map_err(|error| ErrorData::internal_error(error.to_string(), None))?;
        Ok(ListToolsResult::with_all_items(tools))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let reply = match self.scope.guard().await {
            Err(failure) => Reply::error(&failure.into()),
            Ok(_) if self.options.read_only && catalog::changes_things(&request.name) == Some(true) => Reply::error(
                &bad_arguments(format_args!("Tool {} not found: this server is read-only", request.name)).into(),
            ),
            Ok(guard) => {
                let (name, arguments) = (request.name.into_owned(), request.arguments.unwrap_or_default());
                let call = Call { guard, name, arguments, own: Arc::clone(&self.own), cancel: Arc::default() };
                perform(call, &context).await?
            }
        };
        Ok(reply.into_result(self.options).into())
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        self.scope.ask_client(&context.peer).await;
    }

    async fn on_roots_list_changed(&self, context: NotificationContext<RoleServer>) {
        self.scope.ask_client(&context.peer).await;
    }
}

/// A plain read is bounded, and quicker than handing it to a thread. Anything else may wait or run long.
async fn perform(call: Call, context: &RequestContext<RoleServer>) -> Result<Reply, ErrorData> {
    if call.name == "read_text_file" {
        return Ok(call.run());
    }
    let cancel = Arc::clone(&call.cancel);
    let mut work = tokio::task::spawn_blocking(move || call.run());
    let done = tokio::select! {
        done = &mut work => done,
        () = context.ct.cancelled() => {
            cancel.store(true, Ordering::Relaxed);
            work.await
        }
    };
    done.map_err(|error| ErrorData::internal_error(error.to_string(), None))
}
