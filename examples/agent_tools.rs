//! A whole tool loop, with a scripted model in the place of a real one.

use saferoot::Guard;
use serde_json::{Value, json};

/// Takes a request in the form of Anthropic's Messages, and answers with one block.
fn model(request: &Value) -> Value {
    let call = |name: &str, input: Value| json!({"type": "tool_use", "id": name, "name": name, "input": input});
    match request["messages"].as_array().map_or(0, Vec::len) {
        1 => call("read_text_file", json!({"path": ".env"})),
        3 => call("write_file", json!({"path": "notes/today.md", "content": "Ship it.\n"})),
        5 => call("write_file", json!({"path": "../report.md", "content": "Done.\n"})),
        _ => json!({"type": "text", "text": "I saved the notes and the report."}),
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (project, journal) = (tempfile::tempdir()?, tempfile::tempdir()?);
    // `Guard::project(&project)?` is the same, with the journal in the account's own folder.
    let guard = Guard::builder().project(&project).journal_in(&journal).build()?;
    let tools = guard.tools();

    let mut messages = vec![json!({"role": "user", "content": "Write today's notes, and a report."})];
    let answer = loop {
        let block = model(&json!({"tools": tools.anthropic(), "messages": messages}));
        let Some(name) = block["name"].as_str() else { break block };
        let result = tools.call_value(name, block["input"].clone());
        println!("{name}: {}", result.text);
        let reply = json!({"type": "tool_result", "tool_use_id": block["id"], "content": result.text, "is_error": result.is_error});
        messages
            .extend([json!({"role": "assistant", "content": [block]}), json!({"role": "user", "content": [reply]})]);
    };

    // Whatever the model claims, the footer says what did not land.
    println!("\nmodel: {}\n{}", answer["text"], guard.end_turn()?);
    Ok(())
}
