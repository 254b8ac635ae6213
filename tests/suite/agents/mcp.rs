//! The MCP server on the wire. `tests/clients` drives it with the official client too.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use rstest::rstest;
use serde_json::{Value, json};

use crate::support::{World, binary};

struct Client {
    server: Child,
    replies: BufReader<ChildStdout>,
}

impl Client {
    fn start(world: &World, arguments: &[&str], roots: Option<&[&str]>) -> Self {
        let mut server = world
            .command(binary())
            .arg("mcp")
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut client = Self { replies: BufReader::new(server.stdout.take().unwrap()), server };
        let capabilities = if roots.is_some() { json!({"roots": {}}) } else { json!({}) };
        client.request("initialize", json!({"protocolVersion": "2025-06-18", "capabilities": capabilities, "clientInfo": {"name": "test", "version": "0"}}));
        client.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        if let Some(roots) = roots {
            let roots: Vec<_> = roots.iter().map(|root| json!({"uri": world.expand(root)})).collect();
            let id = client.receive()["id"].clone();
            client.send(json!({"jsonrpc": "2.0", "id": id, "result": {"roots": roots}}));
        }
        client
    }

    fn send(&mut self, line: impl ToString) {
        self.server.stdin.as_mut().unwrap().write_all((line.to_string() + "\n").as_bytes()).unwrap();
    }

    fn receive(&mut self) -> Value {
        let mut line = String::new();
        self.replies.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap()
    }

    fn request(&mut self, method: &str, params: Value) -> Value {
        self.send(json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}));
        self.receive()["result"].take()
    }

    /// The text, and whether it is an error.
    fn call(&mut self, name: &str, arguments: Value) -> (String, bool) {
        let result = self.request("tools/call", json!({"name": name, "arguments": arguments}));
        (result["content"][0]["text"].as_str().unwrap().to_owned(), result["isError"] == true)
    }

    fn can_read(&mut self, path: &str) -> bool {
        !self.call("read_text_file", json!({"path": path})).1
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        drop(self.server.stdin.take());
        assert!(self.server.wait().unwrap().success() || std::thread::panicking());
    }
}

#[rstest]
#[case::folders(&["."], None, [true, true, false])]
#[case::narrowed(&["."], Some(&["file://{base}/project/s%20b"][..]), [false, true, false])]
#[case::never_widened(&["s b"], Some(&["file://{base}"][..]), [false, true, false])]
#[case::no_workspace_open(&["."], Some(&[][..]), [true, true, false])]
#[case::client_alone(&[], Some(&["{base}/outside"][..]), [false, false, true])]
#[case::nothing(&[], None, [false; 3])]
fn roots(#[case] folders: &[&str], #[case] client_roots: Option<&[&str]>, #[case] expected: [bool; 3]) {
    let world = World::new(&["a: x", "s b/a: x", "../outside/a: x"]);
    let mut client = Client::start(&world, folders, client_roots);
    assert_eq!(
        ["project/a", "project/s b/a", "outside/a"]
            .map(|path| client.can_read(world.base.join(path).to_str().unwrap())),
        expected
    );
}

#[test]
fn with_no_roots_the_refusal_says_how_to_give_one() {
    let world = World::new(&[]);
    assert!(
        Client::start(&world, &[], None).call("list_directory", json!({"path": "."})).0.contains("saferoot mcp DIR")
    );
    world.run(&["mcp", "missing"]).expect(1, "not a directory");
}

#[test]
fn bad_requests_get_errors_and_the_server_goes_on() {
    let world = World::new(&["a: x"]);
    let mut client = Client::start(&world, &["."], None);
    client.send("{not json");
    assert_eq!(client.receive()["error"]["code"], -32700);
    client.send(format!(r#"{{"method":"tools/call","params":{{"x":"{}"}},"id":7}}"#, "x".repeat(65 << 20)));
    let refusal = client.receive();
    assert!(refusal["id"] == 7 && refusal["error"]["message"].as_str().unwrap().contains("64 MB"));
    let (text, is_error) = client.call("write_file", json!({"path": "a"}));
    assert!(
        is_error && text.contains("NOT WRITTEN") && text.ends_with("MCP error -32602: `content` is required"),
        "{text}"
    );
    assert!(client.call("turn_footer", json!({})).0.contains("`content` is required"));
    client.call("set_env", json!({"path": ".env.local", "key": "PIN", "value": 48151623}));
    let turn = client.call("turn_footer", json!({})).0;
    assert!(turn.contains("`value`: expected a string") && !turn.contains("48151623"), "{turn}");
    let remark = json!({"path": "absent", "edits": [{"oldText": "a", "newText": "b", "description": "why"}]});
    assert!(client.call("edit_file", remark).0.contains("no such file"));
    let misplaced = json!({"path": "a", "edits": [{"oldText": "a", "newText": "b", "dryRun": true}]});
    assert!(client.call("edit_file", misplaced).0.contains("unknown field `dryRun`"));
    assert!(client.call("write_file", json!({"path": "a", "content": "", "dry_run": true})).1);
    assert!(client.call("nonsense", json!({})).1);
    assert_eq!(client.call("read_text_file", json!({"path": "a"})), ("x".into(), false));
}

#[test]
fn flags_hide_changes_and_soften_refusals() {
    let world = World::new(&[".env: x"]);
    let whole = Client::start(&world, &["."], None).request("tools/list", json!({}));
    assert!(whole["tools"].as_array().unwrap().len() == 27 && whole.to_string().len() < 19_000);
    let mut client = Client::start(&world, &[".", "--read-only", "--refusals-as-results"], None);
    assert!(
        client.request("tools/list", json!({}))["tools"]
            .as_array()
            .unwrap()
            .iter()
            .all(|tool| tool["annotations"]["readOnlyHint"] == true)
    );
    assert!(client.call("write_file", json!({"path": "a", "content": ""})).1 && !world.exists("a"));
    let (text, is_error) = client.call("read_text_file", json!({"path": ".env"}));
    assert!(!is_error && text.contains("rule dotenv"), "{text}");
}

#[test]
fn a_turn_is_shown_and_taken_back_and_an_earlier_one_stays() {
    let world = World::new(&[]);
    let (mut client, mut other) = (Client::start(&world, &["."], None), Client::start(&world, &["."], None));
    client.call("write_file", json!({"path": "earlier", "content": "kept\n"}));
    client.call("turn_footer", json!({"end_turn": true}));
    for name in ["a", "b"] {
        client.call("write_file", json!({"path": name, "content": format!("text of {name}\n")}));
    }
    other.call("write_file", json!({"path": "foreign", "content": "text of another\n"}));
    let (patch, _) = client.call("diff", json!({"turn": true}));
    let shown = ["+text of a\n", "+text of b\n", "kept", "another"].map(|text| patch.contains(text));
    assert_eq!(shown, [true, true, false, false], "{patch}");
    let (status, _) = client.call("status", json!({}));
    assert!(status.contains("earlier") && !status.contains("foreign"), "{status}");
    assert!(!client.call("undo", json!({"turn": true})).1);
    assert_eq!(["earlier", "a", "b", "foreign"].map(|name| world.exists(name)), [true, false, false, true]);
}

#[test]
fn undo_reaches_only_this_connection() {
    let world = World::new(&[]).with_var("SAFEROOT_SESSION", "shared");
    let [mut one, mut other] = [(); 2].map(|()| Client::start(&world, &["."], None));
    one.call("write_file", json!({"path": "a", "content": "x"}));
    assert!(other.call("undo", json!({})).1 && other.call("undo", json!({"id": 1})).1 && world.exists("a"));
    assert!(!one.call("undo", json!({"all": true})).1 && !world.exists("a"));
}

#[test]
fn pages_continue_through_a_long_line() {
    let content = format!("first\n{}\nlast", "é".repeat(300_000));
    let world = World::new(&[&format!("a: {content}")]);
    std::fs::File::create(world.path("sparse")).unwrap().set_len(1 << 30).unwrap();
    let mut client = Client::start(&world, &["."], None);
    let (mut next, mut seen) = (json!(0), String::new());
    while !next.is_null() {
        let mut page = client
            .request("tools/call", json!({"name": "read_file_page", "arguments": {"path": "a", "byte_offset": next}}));
        seen += page["content"][0]["text"].as_str().unwrap().rsplit_once("\n[saferoot]").unwrap().0;
        next = page["structuredContent"]["next_byte_offset"].take();
    }
    assert!(seen == content);
    assert!(
        client
            .call("read_text_file", json!({"path": "sparse"}))
            .0
            .contains("Continue with read_file_page and byte_offset=")
    );
}

fn call_line(id: usize, name: &str, arguments: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": {"name": name, "arguments": arguments}})
}

#[cfg(unix)]
#[test]
fn calls_on_one_path_keep_their_order_and_are_answered_after_the_input_ends() {
    let world = World::new(&["link -> log"]);
    let mut client = Client::start(&world, &["."], None);
    for id in 0..40 {
        let path = if id % 2 == 0 { "log" } else { "./link" };
        client.send(call_line(id, "append_file", json!({"path": path, "content": format!("{id} ")})));
    }
    client.send(call_line(40, "read_text_file", json!({"path": "log"})));
    drop(client.server.stdin.take());
    let replies: Vec<Value> = (0..=40).map(|_| client.receive()).collect();
    assert_eq!(replies[40]["result"]["content"][0]["text"], (0..40).map(|id| format!("{id} ")).collect::<String>());
}

#[cfg(unix)]
#[test]
fn a_cancelled_write_does_not_land_and_holds_up_no_other_path() {
    let world = World::new(&["locked/", "free/"]);
    let mut client = Client::start(&world, &["."], None);
    let rival = std::fs::File::open(world.path("locked")).unwrap();
    rival.lock().unwrap();
    client.send(call_line(7, "write_file", json!({"path": "locked/a", "content": "x"})));
    client.send(json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 7}}));
    assert!(client.call("write_file", json!({"path": "free/a", "content": "x"})).0.contains("VERIFIED"));
    rival.unlock().unwrap();
    assert!(client.call("turn_footer", json!({})).0.contains("cancelled") && !world.exists("locked/a"));
}

#[cfg(unix)]
#[test]
fn a_call_behind_a_moved_link_keeps_its_place() {
    let world = World::new(&["real/f: old", "locked/link -> ../real", "free/f: x"]);
    let mut client = Client::start(&world, &["."], None);
    let rival = std::fs::File::open(world.path("locked")).unwrap();
    rival.lock().unwrap();
    client.send(call_line(2, "move_file", json!({"source": "locked/link", "destination": "locked/new"})));
    client.send(call_line(3, "read_text_file", json!({"path": "locked/link/f"})));
    assert!(client.can_read("free/f"));
    client.send(call_line(4, "write_file", json!({"path": "locked/new/f", "content": "new"})));
    client.send(call_line(5, "read_text_file", json!({"path": "real/f"})));
    client.request("ping", json!({}));
    rival.unlock().unwrap();
    let replies: Vec<Value> = (2..=5).map(|_| client.receive()).collect();
    let result = |id: u64| &replies.iter().find(|reply| reply["id"] == id).unwrap()["result"];
    assert_eq!((&result(3)["isError"], &result(5)["content"][0]["text"]), (&json!(true), &json!("new")));
}

#[cfg(unix)]
#[test]
fn changes_that_wait_for_a_lock_hold_up_no_read() {
    let world = World::new(&["locked/", "free: x"]);
    let mut client = Client::start(&world, &["."], None);
    let rival = std::fs::File::open(world.path("locked")).unwrap();
    rival.lock().unwrap();
    for id in 10..30 {
        client.send(call_line(id, "write_file", json!({"path": format!("locked/{id}"), "content": "x"})));
    }
    assert_eq!(client.call("read_text_file", json!({"path": "free"})).0, "x");
    rival.unlock().unwrap();
    assert!((10..30).all(|_| client.receive()["result"]["isError"] != true));
}

#[test]
fn a_policy_applies_as_soon_as_it_is_saved_and_a_broken_one_refuses() {
    let world = World::new(&["site.pem: key", "a: 1"]);
    let mut client = Client::start(&world, &["."], None);
    assert!(client.can_read("site.pem"));
    world.add(&["protected-paths.toml: [[rule]]\nid = 'k'\npaths = ['*.pem']\ndeny = ['read']\nreason = 'Keys.'"]);
    assert_eq!([client.can_read("site.pem"), client.can_read("a")], [false, true]);
    world.add(&["protected-paths.toml: [[rule"]);
    assert!(!client.can_read("a"));
    std::fs::remove_file(world.path("protected-paths.toml")).unwrap();
    assert!(client.can_read("site.pem"));
}

#[test]
fn a_client_that_fails_to_give_its_roots_is_served_nothing() {
    let world = World::new(&["a: 1"]);
    let mut client = Client::start(&world, &["."], Some(&["file://{base}/project"]));
    assert!(client.can_read("a"));
    client.send(json!({"jsonrpc": "2.0", "method": "notifications/roots/list_changed"}));
    client.send(call_line(5, "read_text_file", json!({"path": "a"})));
    let id = client.receive()["id"].clone();
    client.send(json!({"jsonrpc": "2.0", "id": id, "error": {"code": -32603, "message": "busy"}}));
    assert_eq!(client.receive()["result"]["isError"], true);
}

#[test]
fn a_stateless_client_is_asked_for_its_roots_in_the_answer() {
    let world = World::new(&["a: 1", "open/b: 2"]);
    let mut client = Client::start(&world, &["."], None);
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {"roots": {}},
    });
    let mut params = json!({"name": "list_directory", "arguments": {"path": "."}, "_meta": meta});
    assert_eq!(client.request("tools/call", params.clone())["inputRequests"]["roots"]["method"], "roots/list");
    params["inputResponses"] = json!({"roots": {"roots": [{"uri": world.expand("file://{base}/project/open")}]}});
    assert_eq!(client.request("tools/call", params)["content"][0]["text"], "[FILE] b");
}

#[cfg(target_os = "linux")]
#[test]
fn replies_that_are_not_read_do_not_pile_up() {
    let world = World::new(&[&format!("big: {}", "a line of text\n".repeat(60_000))]);
    let mut client = Client::start(&world, &["."], None);
    for id in 0..100 {
        client.send(call_line(id, "read_text_file", json!({"path": "big"})));
    }
    for _ in 0..100 {
        client.replies.skip_until(b'\n').unwrap();
    }
    let status = std::fs::read_to_string(format!("/proc/{}/status", client.server.id())).unwrap();
    let peak_kb: usize = status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap();
    assert!(peak_kb < 80_000, "{peak_kb} KB");
}

#[cfg(unix)]
#[test]
fn a_server_whose_journal_is_removed_starts_a_new_one() {
    let world = World::new(&["keep: precious"]);
    let mut client = Client::start(&world, &["."], None);
    client.call("write_file", json!({"path": "a", "content": "1"}));
    std::fs::remove_dir_all(world.path("~/.local")).unwrap();
    client.call("delete_file", json!({"path": "keep"}));
    world.run(&["undo"]).expect(0, "VERIFIED restored");
    assert_eq!(world.read("keep"), "precious");
}

#[rstest]
#[case("write_file", "a.yml", "key: real\n", "key: ***\n")]
#[case("write_file", "a.txt", "one\ntwo\n", "1|one\n2|two\n")]
#[case("append_file", "a.pdf", "%PDF-1.7\n", "Dear all\n")]
#[case("append_file", "a.ipynb", "{\"cells\": []}", "print(1)\n")]
fn a_write_that_destroys_needs_force(#[case] tool: &str, #[case] path: &str, #[case] old: &str, #[case] new: &str) {
    let world = World::new(&[&format!("{path}: {old}")]);
    let mut client = Client::start(&world, &["."], None);
    let (text, is_error) = client.call(tool, json!({"path": path, "content": new}));
    assert!(is_error && text.contains("force: true") && world.read(path) == old, "{text}");
    assert!(!client.call(tool, json!({"path": path, "content": new, "force": true})).1);
    assert!(world.read(path).ends_with(new));
}

#[rstest]
#[case("edit_file", json!({"path": "a", "edits": [{"oldText": "real", "newText": "***"}]}))]
#[case("apply_patch", json!({"patch": "*** Update File: a\n-key: real\n+key: ***\n"}))]
#[case("apply_patch", json!({"patch": "*** Delete File: a\n*** Add File: a\n+key: ***\n"}))]
fn an_edit_or_patch_that_destroys_fails(#[case] tool: &str, #[case] arguments: Value) {
    let world = World::new(&["a: key: real\n"]);
    let (text, is_error) = Client::start(&world, &["."], None).call(tool, arguments);
    assert!(is_error && text.contains("force: true") && world.read("a") == "key: real\n", "{text}");
}

#[cfg(unix)]
#[rstest]
fn the_text_tools_decode_utf16(#[values(u16::to_le_bytes, u16::to_be_bytes)] order: fn(u16) -> [u8; 2]) {
    let world = World::new(&[]);
    let bytes: Vec<u8> = "\u{feff}é\n\u{10a}\nend".encode_utf16().flat_map(order).collect();
    std::fs::write(world.path("a"), &bytes).unwrap();
    let mut client = Client::start(&world, &["."], None);
    assert_eq!(client.call("read_text_file", json!({"path": "a"})).0, "é\n\u{10a}\nend");
    assert_eq!(client.call("read_text_file", json!({"path": "a", "tail": 2})).0, "\u{10a}\nend");
    assert_eq!(world.guard().read_text("a").unwrap(), "é\n\u{10a}\nend");
    assert_eq!(world.run(&["read", "a", "--offset=2", "--limit=1"]).stdout, "\u{10a}\n");
    world.shell("$SAFEROOT read a | cmp - a").expect(0, "");
    let payload = json!({"hook_event_name": "plugin_file_admit", "tool_name": "read_file", "tool_input": {"path": "a", "offset": 2}, "extra": {"backend": "local"}});
    assert_eq!(world.pipe(payload.to_string(), &["hook", "hermes"]).json()["page"]["content"], "2|\u{10a}\n3|end");
    let page = client.request("tools/call", json!({"name": "read_file_page", "arguments": {"path": "a", "limit": 1}}));
    let hash = &page["structuredContent"]["sha256"];
    assert!(
        hash.is_string()
            && !client.call("append_file", json!({"path": "a", "content": "!", "expected_sha256": hash})).1
    );
}

#[test]
fn with_mask_no_result_holds_a_value() {
    use crate::secrets::masked_verbs::{MASK, VALUE, world_with_secret};
    let world = world_with_secret(&[&format!("named/{VALUE}.log: x")]);
    let mut client = Client::start(&world, &[".", "--mask"], None);
    for (name, arguments) in [
        ("read_text_file", json!({"path": "ci.yml", "tail": 3})),
        ("read_file_page", json!({"path": "ci.yml"})),
        ("read_multiple_files", json!({"paths": ["ci.yml", VALUE]})),
        ("search_files_content", json!({"path": ".", "query": "token"})),
        ("directory_tree", json!({"path": "named"})),
        ("edit_file", json!({"path": "ci.yml", "edits": [{"oldText": "jobs", "newText": "tasks"}]})),
        ("diff", json!({})),
    ] {
        let result = client.request("tools/call", json!({"name": name, "arguments": arguments})).to_string();
        assert!(result.contains(MASK) && !result.contains(VALUE), "{name}: {result}");
    }
    assert!(client.call("set_env", json!({"path": ".env.local", "key": "SALT", "generate": 8})).0.contains("added"));
    assert!(client.call("env_keys", json!({"path": ".env.local"})).0.ends_with("EMPTY  (empty)\nSALT\n"));
}
