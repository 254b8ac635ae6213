//! Hooks put a masked result in place of one that holds a secret. The shapes are those of the real agents.

use rstest::rstest;
use serde_json::{Value, json};

use crate::secrets::masked_verbs::{MASK, VALUE, world_with_secret};
use crate::support::{Ran, World};

fn hook(world: &World, agent: &str, event: &str, tool: &str, fields: Value) -> Ran {
    let mut payload = json!({"hook_event_name": event, "tool_name": tool, "tool_input": {"command": "ls"}});
    payload.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    world.pipe(payload.to_string(), &["hook", agent])
}

#[rstest]
#[case("claude-code", "PostToolUse", "Bash", json!({"stdout": "{}"}), "/hookSpecificOutput/updatedToolOutput/stdout")]
#[case("claude-code", "PostToolUse", "mcp__db__ask", json!([{"text": "{}"}]), "/hookSpecificOutput/updatedToolOutput/0/text")]
#[case::unreadable_arguments("claude-code", "PostToolUse", "Read", json!("{}"), "/hookSpecificOutput/updatedToolOutput")]
#[case("codex", "PostToolUse", "Bash", json!("{}"), "/reason")]
#[case("gemini", "AfterTool", "run_shell_command", json!({"llmContent": "{}", "returnDisplay": "{}"}), "/reason")]
#[case("gemini", "AfterTool", "web_fetch", json!({"llmContent": "", "error": {"message": "{}"}}), "/reason")]
fn a_result_is_replaced_whole(
    #[case] agent: &str,
    #[case] event: &str,
    #[case] tool: &str,
    #[case] response: Value,
    #[case] pointer: &str,
) {
    let (world, padding) = (world_with_secret(&[]), "x".repeat(20_000));
    let answer = |text: &str| {
        let response: Value = serde_json::from_str(&response.to_string().replace("{}", text)).unwrap();
        hook(&world, agent, event, tool, json!({"tool_response": response}))
    };
    let ran = answer(&format!("{padding} {VALUE} end"));
    assert!(ran.json().pointer(pointer).unwrap().as_str().unwrap().contains(&format!("{padding} {MASK} end")));
    assert!(ran.code == 0 && !ran.stdout.contains(VALUE));
    assert!(answer("nothing secret").objects().iter().all(|reply| reply.pointer(pointer).is_none()));
}

#[test]
fn the_user_is_told_of_a_secret_that_cannot_be_masked() {
    let error = json!({"error": format!("Exit code 1\n{VALUE}")});
    let ran = hook(&world_with_secret(&[]), "claude-code", "PostToolUseFailure", "Bash", error);
    assert!(ran.json()["systemMessage"].as_str().unwrap().contains("reached the model") && !ran.stdout.contains(VALUE));
}

#[test]
fn an_image_is_left_alone() {
    let image = json!({"type": "image", "file": {"base64": format!("AAA/AIza{}/AA", "a1B".repeat(12))}});
    let fields = json!({"tool_input": {"file_path": "a.png"}, "tool_response": image});
    assert_eq!(hook(&World::new(&[]), "claude-code", "PostToolUse", "Read", fields).stdout, "");
}

#[test]
fn an_agents_own_tool_cannot_write_a_mask_over_its_value() {
    let input = json!({"tool_input": {"file_path": "ci.yml", "content": format!("token: {MASK}\n"), "force": true}});
    hook(&world_with_secret(&[]), "claude-code", "PreToolUse", "Write", input)
        .expect(0, "would replace the real value");
}
