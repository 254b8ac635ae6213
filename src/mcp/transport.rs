//! One JSON-RPC message a line. rmcp's own stdio transport has no limit on a line's length, and
//! answers nothing to a line that it cannot read.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::sync::Arc;

use rmcp::RoleServer;
use rmcp::model::{
    ClientJsonRpcMessage, ClientNotification, ClientRequest, JsonRpcError, JsonRpcMessage, JsonRpcRequest,
    JsonRpcResponse, ServerJsonRpcMessage,
};
use rmcp::transport::Transport;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::mpsc::{Receiver, Sender, channel};

use super::backlog::Backlog;

const MAX_REQUEST_BYTES: u64 = 64 << 20;
const PIECE_BYTES: usize = 64 << 10;
const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;

/// How many messages the reading thread may be ahead of the server.
const MOST_READ_AHEAD: usize = 16;

pub(super) struct Stdio {
    messages: Receiver<ClientJsonRpcMessage>,
    backlog: Arc<Backlog>,
}

impl Stdio {
    pub(super) fn start(backlog: Arc<Backlog>) -> Self {
        let (sender, messages) = channel(MOST_READ_AHEAD);
        crate::sys::widen_standard_pipes();
        let readers_backlog = Arc::clone(&backlog);
        std::thread::spawn(move || read_messages(&sender, &readers_backlog));
        Self { messages, backlog }
    }
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let written = write_line(&message);
        match &message {
            JsonRpcMessage::Response(JsonRpcResponse { id, .. })
            | JsonRpcMessage::Error(JsonRpcError { id: Some(id), .. }) => {
                self.backlog.remove(id);
            }
            _ => {}
        }
        std::future::ready(written)
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        let message = self.messages.recv().await;
        match &message {
            // The end of input ends the server, and what was sent before it is still owed an answer.
            None => self.backlog.until_empty().await,
            Some(JsonRpcMessage::Notification(note)) => {
                if let ClientNotification::CancelledNotification(cancelled) = &note.notification
                    && let Some(id) = &cancelled.params.request_id
                {
                    self.backlog.remove(id);
                }
            }
            Some(_) => {}
        }
        message
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A long message goes out in pieces, so that the client reads its start while the rest is being escaped.
fn write_line(message: &impl Serialize) -> io::Result<()> {
    let mut output = BufWriter::with_capacity(PIECE_BYTES, io::stdout().lock());
    serde_json::to_writer(&mut output, message)?;
    output.write_all(b"\n")?;
    output.flush()
}

/// rmcp tries each kind of message in turn, on a copy. A tool's arguments can be long, and are kept out of that.
fn parse(line: &[u8]) -> serde_json::Result<ClientJsonRpcMessage> {
    let mut json: Value = serde_json::from_slice(line)?;
    let is_tool_call = json["method"] == "tools/call";
    let arguments = json.pointer_mut("/params/arguments").and_then(Value::as_object_mut);
    let arguments = if is_tool_call { arguments.map(std::mem::take) } else { None };
    let mut message = serde_json::from_value(json)?;
    if let JsonRpcMessage::Request(JsonRpcRequest { request: ClientRequest::CallToolRequest(call), .. }) = &mut message
    {
        call.params.arguments = arguments;
    }
    Ok(message)
}

/// Just enough of a message to address an error to it.
#[derive(Deserialize)]
struct Addressed {
    #[serde(default)]
    id: Value,
    method: Option<serde::de::IgnoredAny>,
}

fn reject(id: &Value, code: i32, message: &str) -> io::Result<()> {
    write_line(&json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}}))
}

fn read_messages(sender: &Sender<ClientJsonRpcMessage>, backlog: &Backlog) -> io::Result<()> {
    let mut input = BufReader::with_capacity(256 << 10, io::stdin().lock());
    loop {
        let mut line = Vec::new();
        if (&mut input).take(MAX_REQUEST_BYTES + 1).read_until(b'\n', &mut line)? == 0 {
            return Ok(());
        }
        if line.len() as u64 > MAX_REQUEST_BYTES && !line.ends_with(b"\n") {
            // The id may come last, so the rest is parsed as it passes, and not kept.
            let mut rest = BufReader::new(line.as_slice().chain(RestOfLine { input: &mut input, ended: false }));
            let id = serde_json::from_reader(&mut rest).map_or(Value::Null, |request: Addressed| request.id);
            io::copy(&mut rest, &mut io::sink())?;
            reject(
                &id,
                INVALID_REQUEST,
                "the request is over the limit of 64 MB; write the file in parts with append_file",
            )?;
        } else if !line.trim_ascii().is_empty() {
            match parse(&line) {
                Ok(message) => {
                    if let JsonRpcMessage::Request(call) = &message
                        && matches!(call.request, ClientRequest::CallToolRequest(_))
                    {
                        backlog.admit(call.id.clone(), line.len());
                    }
                    sender.blocking_send(message).map_err(io::Error::other)?;
                }
                Err(error) => answer_unreadable(&line, &error)?,
            }
        }
    }
}

fn answer_unreadable(line: &[u8], error: &serde_json::Error) -> io::Result<()> {
    if let Ok(batch) = serde_json::from_slice::<Vec<Addressed>>(line) {
        let error = json!({"code": INVALID_REQUEST, "message": "batches are not served; send one message a line"});
        let requests = batch.iter().filter(|message| !message.id.is_null());
        let answers: Vec<_> =
            requests.map(|request| json!({"jsonrpc": "2.0", "id": request.id, "error": error})).collect();
        return if answers.is_empty() { Ok(()) } else { write_line(&answers) };
    }
    match serde_json::from_slice::<Addressed>(line) {
        // A notification gets no answer, good or bad.
        Ok(Addressed { id: Value::Null, method: Some(_) }) => Ok(()),
        Ok(Addressed { id, .. }) => reject(&id, INVALID_REQUEST, &format!("not a valid request: {error}")),
        Err(_) => reject(
            &Value::Null,
            if error.is_data() { INVALID_REQUEST } else { PARSE_ERROR },
            &format!("not a JSON-RPC message: {error}"),
        ),
    }
}

struct RestOfLine<'a, R> {
    input: &'a mut R,
    ended: bool,
}

impl<R: BufRead> Read for RestOfLine<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.ended {
            return Ok(0);
        }
        let available = self.input.fill_buf()?;
        let length = memchr::memchr(b'\n', available).map_or(available.len(), |at| at + 1).min(buffer.len());
        buffer[..length].copy_from_slice(&available[..length]);
        self.ended = buffer[..length].ends_with(b"\n");
        self.input.consume(length);
        Ok(length)
    }
}
