//! Journals, policies and installs that the first release left behind. See `tests/released`.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::time::{SystemTime, UNIX_EPOCH};

use rstest::rstest;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::{Ran, World, binary, finish};

const RECORDED_BASE: &str = "/srv/released";
pub const JOURNAL: &str = "~/.local/state/saferoot.journal";

pub fn relocated(world: &World, fixture: &str) -> Value {
    let text = fixture
        .replace(&format!("{RECORDED_BASE}/bin/saferoot"), binary())
        .replace(RECORDED_BASE, &world.expand("{base}"))
        .replace("{large}", &"0123456789".repeat(14_000));
    serde_json::from_str(&text).unwrap()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// Makes a recorded tree, whose entries are `-> target`, `mode content`, or a folder's `mode`.
pub fn plant(world: &World, tree: &Value) {
    for (name, entry) in tree.as_object().unwrap() {
        match text(entry).split_once(' ') {
            Some(("->", target)) => world.add(&[&format!("{name} -> {target}")]),
            Some((mode, content)) => {
                world.add(&[&format!("{name}: {content}")]);
                world.chmod(name, u32::from_str_radix(mode, 8).unwrap());
            }
            None => {
                world.add(&[&format!("{name}/")]);
                world.chmod(name, u32::from_str_radix(text(entry), 8).unwrap());
            }
        }
    }
}

/// A world as the release left it, and what was recorded about it.
fn with_old_journal() -> (World, Value) {
    let world = World::new(&[&format!("{JOURNAL}/versions/")]);
    let recorded = relocated(&world, include_str!("../../released/journal.json"));
    plant(&world, &recorded["tree"]);
    for (name, content) in recorded["versions"].as_object().unwrap() {
        world.add(&[&format!("{JOURNAL}/versions/{name}: {}", text(content))]);
    }
    plant_database(&world, include_bytes!("../../released/journal.db"), 1);
    (world, recorded)
}

/// Puts a recorded database in place, with its paths, times and owners moved to this world.
pub fn plant_database(world: &World, recorded: &[u8], format: u32) -> rusqlite::Connection {
    world.chmod(JOURNAL, 0o700);
    let database = world.path(JOURNAL).join("journal.db");
    fs::write(&database, recorded).unwrap();

    let (old, new) = (RECORDED_BASE, world.expand("{base}"));
    // Inside a step's JSON, a path is a list of bytes.
    let [old_bytes, new_bytes] = [old, &new].map(|path| json!(path.as_bytes()).to_string().replace(']', ""));
    let metadata = database.metadata().unwrap();
    let owner = json!([metadata.uid(), metadata.gid()]);
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis();
    let connection = rusqlite::Connection::open(database).unwrap();
    assert_eq!(connection.pragma_query_value(None, "user_version", |row| row.get(0)), Ok(format));
    let relocation = format!(
        r#"UPDATE events SET
               path = replace(path, '{old}', '{new}'),
               summary = replace(summary, '{old}', '{new}'),
               detail = replace(detail, '{old}', '{new}'),
               time_ms = {now} - 60000 + id;
           UPDATE steps SET
               path = CAST(replace(CAST(path AS TEXT), '{old}', '{new}') AS BLOB),
               before = replace(before, '"owner":[0,0]', '"owner":{owner}'),
               after = replace(after, '{old_bytes}', '{new_bytes}');"#
    );
    connection.execute_batch(&relocation).unwrap();
    connection
}

pub fn assert_log_reads_whole(world: &World, recorded: &Value) {
    let (expected, log) = (recorded["log"].as_array().unwrap(), world.run(&["log", "--json"]).expect(0, "").objects());
    assert_eq!(log.len(), expected.len());
    for (event, expected) in log.iter().zip(expected) {
        for (key, value) in expected.as_object().unwrap() {
            assert!(key == "time" || event.get(key) == Some(value), "{key} differs: {event:#} from {expected:#}");
        }
    }
}

#[test]
fn the_old_log_reads_whole() {
    let (world, recorded) = with_old_journal();
    assert_log_reads_whole(&world, &recorded);
    world.run(&["why", ".env"]).expect(0, "dotenv");
}

#[test]
fn the_old_open_turn_keeps_its_footer() {
    let (world, recorded) = with_old_journal();
    let footer = world.run(&["footer", "--json", "--session=s", "--end-turn"]).expect(1, "open-turn").json();
    assert_eq!(footer["footer"], recorded["footer"]["footer"]);
    world.run(&["footer", "--session=s"]).expect(0, "");
}

#[test]
fn each_old_change_can_be_undone() {
    let (world, recorded) = with_old_journal();
    for change in recorded["changes"].as_array().unwrap().iter().rev() {
        world.run(&["undo", &change["id"].to_string()]).expect(0, "VERIFIED");
        let earlier = World::new(&[]);
        plant(&earlier, &change["before"]);
        assert!(world.snapshot() == earlier.snapshot(), "after undoing {}", change["id"]);
    }
}

#[test]
fn an_old_session_can_be_undone_with_new_changes_on_top() {
    let (world, recorded) = with_old_journal();
    world.pipe("later", &["write", "a", "--session=s"]).expect(0, "VERIFIED");
    world.run(&["undo", "--all", "--session=s"]).expect(0, "VERIFIED");
    let first = World::new(&[]);
    plant(&first, &recorded["changes"][0]["before"]);
    assert!(world.snapshot() == first.snapshot());
}

fn with_old_policies() -> World {
    let user = concat!("~/.config/saferoot/protected-paths.toml: ", include_str!("../../released/user-policy.toml"));
    let project = concat!("protected-paths.toml: ", include_str!("../../released/project-policy.toml"));
    World::new(&[user, project, ".env: K=1", "~/data/", "token: x", "d/token/a: x"])
        .with_var("VAULT", "{base}/outside")
        .with_var("SSH_AUTH_SOCK", "{base}/agent")
}

#[rstest]
#[case(&["--read", "~/vault/a"], Some("vault"))]
#[case(&["--read", "../outside/keys/a"], Some("vault"))]
#[case(&["--read", "~/.hermes/private"], Some("vault"))]
#[case(&["d/a.pem"], Some("vault"))]
#[case(&["d/public.pem"], None)]
#[case(&[".env"], None)]
#[case(&["--read", ".env"], Some("dotenv"))]
#[case(&["deploy/prod/a"], Some("production"))]
#[case(&["--read", "deploy/prod/a"], None)]
#[case(&["d/deploy/prod/a"], None)]
#[case(&["deploy/prod/README.md"], None)]
#[case(&["--read", "token"], Some("token"))]
#[case(&["--read", "d/token/a"], None)]
fn old_policies_give_the_same_verdicts(#[case] arguments: &[&str], #[case] rule: Option<&str>) {
    let decision = with_old_policies().run(&[&["check", "--json"], arguments].concat()).json();
    assert_eq!(decision["verdict"], if rule.is_some() { "protected" } else { "allow" }, "{decision}");
    assert_eq!(decision["rule"].as_str(), rule);
    if rule == Some("vault") {
        assert_eq!(decision["locked"], true);
        assert_eq!([&decision["reason"], &decision["remedy"]], ["Keys stay private.", "Ask the user."]);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn old_grants_reach_a_confined_command() {
    let world = with_old_policies();
    let _agent = std::os::unix::net::UnixListener::bind(world.base.join("agent")).unwrap();
    let plan = world.run(&["run", "--explain", "--json"]).json();
    let lists = |key: &str, name: &str| plan[key].as_array().unwrap().contains(&json!(world.path(name)));
    assert!(lists("writable", "~/data") && lists("hidden", "token"), "{plan:#}");
    assert!(!lists("hidden", ".env") && !lists("hidden", "{base}/agent"), "{plan:#}");
}

/// A world where only the install's own `--root` limits writes, and what was recorded about it.
fn with_old_install(agent: &str) -> (World, Value) {
    let world = World::new(&[".env: K=1", "a: old"]).with_var("HERMES_WRITE_SAFE_ROOT", "");
    let install = relocated(&world, include_str!("../../released/installs.json"))[agent].take();
    for (name, content) in install["files"].as_object().unwrap() {
        world.add(&[&format!("~/{name}: {}", text(content))]);
    }
    // The note is named after the settings' path.
    let settings = world.path(&format!("~/{}", text(&install["settings"])));
    let hash = hex::encode(Sha256::digest(settings.to_str().unwrap()));
    world.add(&[&format!("{JOURNAL}/install-{}.json: {}", &hash[..16], text(&install["note"]))]);
    world.chmod(JOURNAL, 0o700);
    (world, install)
}

fn payload(world: &World, event: &str, tool: &str, input: Value) -> Value {
    json!({"hook_event_name": event, "session_id": "s", "cwd": world.path(""), "tool_name": tool, "tool_input": input})
}

#[rstest]
#[case("claude-code", ["PreToolUse", "PostToolUse", "Stop"], "Write", "Bash")]
#[case("codex", ["PreToolUse", "PostToolUse", "Stop"], "apply_patch", "Bash")]
#[case("gemini", ["BeforeTool", "AfterTool", "AfterAgent"], "write_file", "run_shell_command")]
fn old_hooks_get_the_right_answers(
    #[case] agent: &str,
    #[case] events: [&str; 3],
    #[case] writer: &str,
    #[case] shell: &str,
) {
    let (world, install) = with_old_install(agent);
    let settings: Value =
        serde_json::from_str(&text(&install["files"][text(&install["settings"])]).replace("// mine", "")).unwrap();
    let call = |event: &str, tool: &str, input: Value| -> Ran {
        let command = text(&settings["hooks"][event][0]["hooks"][0]["command"]);
        finish(world.command("sh").args(["-c", command]), payload(&world, event, tool, input).to_string().as_bytes())
    };
    let write = |path: &str| match writer {
        "apply_patch" => json!({"command": format!("*** Begin Patch\n*** Add File: {path}\n+new\n*** End Patch")}),
        _ => json!({"file_path": path, "content": "new\n"}),
    };
    let [before, after, turn_end] = events;

    assert_eq!(call(before, writer, write("b")).expect(0, "").stdout, "");
    world.add(&["b: new\n"]);
    call(after, writer, write("b")).expect(0, "VERIFIED created");
    assert_eq!(call(before, shell, json!({"command": "ls"})).expect(0, "").stdout, "");
    for refused in [call(before, writer, write("../outside/b")), call(before, shell, json!({"command": "cat .env"}))] {
        assert!(refused.stdout.contains(r#""deny""#), "{refused:?}");
    }
    call(turn_end, "", json!({})).expect(0, "1 file change did not land");
}

#[rstest]
#[case("plugin_file_tool", "write_file", json!({"path": "b", "content": "new"}))]
#[case("plugin_command", "terminal", json!({"command": "touch b"}))]
fn the_first_plugins_calls_are_blocked(#[case] event: &str, #[case] tool: &str, #[case] input: Value) {
    let (world, _) = with_old_install("hermes");
    let mut payload = payload(&world, event, tool, input);
    payload["extra"] = json!({"backend": "local", "confine": true, "yolo": false});
    world.pipe(payload.to_string(), &["hook", "hermes"]).expect(2, "run `saferoot setup` again");
    assert!(!world.exists("b"));
}

#[rstest]
fn setup_replaces_an_old_install(#[values("claude-code", "codex", "gemini", "hermes")] agent: &str) {
    let (world, install) = with_old_install(agent);
    if agent == "claude-code" {
        // These settings have a comment, so Claude Code never read them.
        world.run(&["setup", "--yes"]).expect(1, "not plain JSON");
        world.shell("sed -i '/^ *\\/\\//d' ~/.claude/settings.json").expect(0, "");
    }
    world.run(&["doctor"]).expect(1, "saferoot setup");
    world.run(&["setup", "--yes"]).expect(0, "installed, and it refused a test call");
    world.run(&["uninstall", agent]).expect(0, "Restart");
    if agent == "claude-code" {
        return assert!(!world.read("~/.claude/settings.json").contains("saferoot"));
    }
    let left = fs::read_to_string(world.path(&format!("~/{}", text(&install["settings"])))).ok();
    assert_eq!(left.as_deref(), install["original"].as_str());
}

#[rstest]
fn an_old_install_is_removed(
    #[values("claude-code", "codex", "gemini", "hermes")] agent: &str,
    #[values("with its note", "without its note")] how: &str,
) {
    let (world, install) = with_old_install(agent);
    if how == "without its note" {
        fs::remove_dir_all(world.path(JOURNAL)).unwrap();
    }
    world.run(&["uninstall", agent]).expect(0, "Restart");
    let left = fs::read_to_string(world.path(&format!("~/{}", text(&install["settings"])))).ok();
    if how == "with its note" {
        assert_eq!(left.as_deref(), install["original"].as_str());
    }
    assert!(!left.unwrap_or_default().contains("saferoot") && !world.exists("~/.hermes/plugins/saferoot"));
}
