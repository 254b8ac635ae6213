//! Secrets that are in no dotenv file of the project, and the ways around a tool's result.

use rstest::rstest;
use serde_json::{Value, json};

use crate::support::{Ran, World};

/// Nothing but its file tells that it is a secret.
const WORDS: &str = "Blue7Horse";

#[rstest]
#[case(".npmrc: //registry.example.test/:_password=V")]
#[case("infra/prod.tfvars: db_password = \"V\"")]
#[case(".streamlit/secrets.toml: [db]\r\npassword = 'V'\r\n")]
#[case(".mcp.json: \u{feff}{\"mcpServers\": {\"a\": {\"env\": {\"ADS_PASS\": \"V\"}}}}")]
#[case("~/.m2/settings.xml: <server><password>V</password></server>")]
#[case("~/.hermes/config.yaml: mcp_servers:\n  ads:\n    env:\n      ADS_TOKEN: V")]
#[case("db/.pgpass: host:5432:app:sam:V")]
#[case(".env~: PASSWORD=V")]
#[case("../shop/.env: DB_PASSWORD=V")]
#[case(".env: PASSWORD=${PASSWORD:-V}")]
#[case(".env: PASSWORD=V#staging")]
#[case(".env: password: V")]
#[case(".env: set PASSWORD=“V”")]
#[case(".envrc: export PASSWORD=V;")]
#[case(".envrc: [ -n \"$CI\" ] || export PASSWORD=V")]
fn a_value_is_learnt_from(#[case] file: &str) {
    let world = World::new(&[&file.replace('V', WORDS), &format!("app.log: signed in with {WORDS} today")]);
    world.run(&["--mask", "read", "app.log"]).expect(0, "signed in with [masked:");
}

#[test]
fn a_neighbours_placeholders_are_no_secrets() {
    let settings = "REDIS_PASSWORD=redis_password\nDB_PASSWORD=change-me-2";
    let code = "redis_password = 'change-me-2'";
    let world = World::new(&[&format!("../shop/.env: {settings}"), "../shop/.env.example: DB_PASSWORD=change-me-2"]);
    world.add(&[&format!("a.py: {code}")]);
    assert_eq!(world.run(&["--mask", "read", "a.py"]).stdout, code);
    world.add(&[".env: DB_PASSWORD=change-me-2"]);
    world.run(&["--mask", "read", "a.py"]).expect(0, "'[masked:DB_PASSWORD]'");
}

#[cfg(target_os = "linux")]
#[test]
fn a_credential_that_a_command_may_read_is_masked() {
    let world =
        World::new(&[&format!("~/.netrc: machine a login sam password {WORDS}"), "job.sh: cut -d' ' -f6 ~/.netrc"]);
    world.add(&["~/.config/saferoot/protected-paths.toml: [run]\nread = [\"~/.netrc\"]"]);
    world.run(&["run", "--", "sh", "job.sh"]).expect(0, "[masked:password]");
}

fn hook(world: &World, payload: impl AsRef<[u8]>) -> Ran {
    world.pipe(payload, &["hook", "claude-code", "--mask"])
}

#[rstest]
#[case("see @.env.", Some("protected by rule dotenv"))]
#[case("why? @\"my logs/a.log\"", Some("holds a secret (DB_PASSWORD)"))]
#[case("see @my\\ logs/a.log#L1", Some("holds a secret"))]
#[case("see @notes.md, and write to sam@.env", None)]
fn an_attachment_with_a_secret_stops_its_prompt(#[case] prompt: &str, #[case] cause: Option<&str>) {
    let world =
        World::new(&[&format!(".env: DB_PASSWORD={WORDS}"), &format!("my logs/a.log: {WORDS}"), "notes.md: plain"]);
    let ran = hook(&world, json!({"hook_event_name": "UserPromptSubmit", "prompt": prompt}).to_string());
    match cause {
        Some(cause) => assert_eq!(ran.expect(0, cause).json()["decision"], "block"),
        None => assert_eq!(ran.stdout, ""),
    }
}

#[test]
fn an_attachment_that_cannot_be_checked_stops_its_prompt() {
    let world = World::new(&[".env: KEY=1"]);
    let send =
        |prompt: &str| hook(&world, json!({"hook_event_name": "UserPromptSubmit", "prompt": prompt}).to_string());
    send(&format!("{} @.env", "@Override ".repeat(500))).expect(0, "protected by rule dotenv");
    send(&"@a ".repeat(20_000)).expect(0, "too many to check");
    world.add(&["protected-paths.toml: ["]);
    send("see @.env").expect(0, "could not be checked");
    assert_eq!(send("what is wrong with the policy?").stdout, "");
}

fn result_of(stdout: &str) -> String {
    format!(
        r#"{{"hook_event_name": "PostToolUse", "tool_name": "WebFetch", "tool_response": {{"type": "text", "text": "{stdout}"}}}}"#
    )
}

fn shown(ran: &Ran) -> Value {
    ran.json()["hookSpecificOutput"]["updatedToolOutput"].clone()
}

#[test]
fn half_a_character_does_not_unmask_a_result() {
    let world = World::new(&[&format!(".env: DB_PASSWORD={WORDS}")]);
    let ran = hook(&world, result_of(&format!(r"\ud83c\udf89 \\ud83c \ud83c {WORDS}")));
    assert_eq!(shown(&ran)["text"], "🎉 \\ud83c \u{fffd} [masked:DB_PASSWORD]");
}

#[test]
fn a_result_that_cannot_be_masked_is_withheld() {
    let world = World::new(&["protected-paths.toml: not a policy"]);
    let withheld = shown(&hook(&world, result_of(WORDS)));
    assert!(withheld["type"] == "text" && withheld["text"].as_str().unwrap().contains("withheld"), "{withheld}");
    assert_eq!(hook(&World::new(&[]), result_of(&"a".repeat(65 << 20))).json()["continue"], false);
}
