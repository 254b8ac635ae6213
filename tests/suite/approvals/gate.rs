//! The live gate, through a real terminal and a scripted reviewer.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use rstest::rstest;
use rustix::pty::{self, OpenptFlags};
use saferoot::{Answer, Approvals, Question};
use serde_json::{Value, json};

use crate::support::{World, binary};

/// Needs approval, and harms nothing: the file is the fixture's own.
const FLAGGED: [&str; 5] = ["run", "--confine", "none", "--", "API_TOKEN=hunter2 chmod 666 marker"];

fn world(config: &Value) -> World {
    let world = World::new(&["marker: x", &format!("~/.hermes/config.yaml: {config}")]);
    world.chmod("marker", 0o600);
    world
}

fn has_run(world: &World) -> bool {
    world.mode("marker") == 0o666
}

/// Runs the flagged command on a new terminal, and types `answer` once asked.
fn at_a_terminal(world: &World, answer: &str) -> (Option<i32>, String) {
    let master = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    pty::unlockpt(&master).unwrap();
    let terminal = File::from(
        pty::ioctl_tiocgptpeer(&master, OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap(),
    );
    let [stdin, stdout, stderr] = [terminal.try_clone().unwrap(), terminal.try_clone().unwrap(), terminal];
    let mut child = world
        .command("setsid")
        .args(["--ctty", "--wait", binary()])
        .args(FLAGGED)
        .stdin(stdin)
        .stdout(stdout)
        .stderr(stderr)
        .spawn()
        .unwrap();
    let (master, mut screen) = (File::from(master), String::new());
    for byte in BufReader::new(&master).bytes().map_while(Result::ok) {
        screen.push(char::from(byte));
        if screen.ends_with("(default: deny): ") {
            (&master).write_all(answer.as_bytes()).unwrap();
        }
    }
    (child.wait().unwrap().code(), screen)
}

#[rstest]
#[case("o\n", true, "approved by the user")]
#[case("Session\n", true, "approved by the user")]
#[case("d\n", false, "Do not retry")]
#[case("yes please\n", false, "the user denied it")]
#[case("\x04", false, "the user denied it")]
fn a_person_answers(#[case] answer: &str, #[case] runs: bool, #[case] message: &str) {
    let world = world(&json!({}));
    let (code, screen) = at_a_terminal(&world, answer);
    assert!(
        screen.contains("world/other-writable")
            && screen.contains("API_TOKEN=[masked:API_TOKEN]")
            && screen.contains(message),
        "{screen}"
    );
    assert_eq!((code, has_run(&world)), (Some(if runs { 0 } else { 3 }), runs));
}

#[test]
fn silence_denies_and_always_is_saved() {
    let silent = world(&json!({"approvals": {"timeout": 0.2}}));
    let (code, screen) = at_a_terminal(&silent, "");
    assert!(code == Some(3) && screen.contains("approvals.timeout") && !has_run(&silent), "{screen}");
    let world = world(&json!({}));
    at_a_terminal(&world, "c\n");
    world.run(&["config", "get", "command_allowlist"]).expect(0, "- world/other-writable permissions");
    world.run(&FLAGGED).expect(0, "");
}

#[test]
fn always_allows_that_command_and_no_other() {
    let world = world(&json!({}));
    assert!(at_a_terminal(&world, "a\n").1.contains("allows this exact command"));
    world.run(&FLAGGED).expect(0, "");
    let approvals = Approvals::new(&world.guard());
    for command in ["rm -r a*", "cd x && rm -r b"] {
        assert!(approvals.approve(command, Some(&|_: &Question| Answer::AlwaysThisCommand)).unwrap().is_granted);
    }
    let commands = ["rm -r a*", "cd x && rm -r b", "rm -r ab", "rm -r b", "chmod 666 marker"];
    assert_eq!(commands.map(|command| approvals.test(command).unwrap().exit_code), [0, 0, 2, 2, 2]);
    assert!(!world.read("~/.hermes/config.yaml").contains("hunter2"));
}

#[rstest]
#[case("HERMES_CRON_SESSION", "1", "cron_mode")]
#[case("HERMES_SINGLE_QUERY_SESSION", "true", "single_query_mode")]
#[case("HERMES_SESSION_PLATFORM", "webhook", "unattended_mode")]
#[case("NO_MARKER", "", "unattended_mode")]
fn with_nobody_to_ask_a_setting_decides(#[case] marker: &str, #[case] value: &str, #[case] setting: &str) {
    let world = world(&json!({})).with_var(marker, value);
    world.run(&FLAGGED).expect(3, &format!("approvals.{setting} is deny")).expect(3, "Find another way");
    assert!(!world.run(&["why"]).expect(0, setting).stdout.contains("hunter2") && !has_run(&world));
    world.run(&["config", "set", &format!("approvals.{setting}"), "approve"]);
    world.run(&["run", "--confine", "none", "--yolo", "--", "echo 'unclosed"]).expect(3, "only a person");
    assert!(world.run(&FLAGGED).code == 0 && has_run(&world));
}

#[test]
fn a_session_answer_covers_its_category_and_no_other() {
    let approvals = Approvals::new(&World::new(&[]).guard());
    assert!(approvals.approve("rm -r a", Some(&|_: &Question| Answer::Session)).unwrap().is_granted);
    assert_eq!(
        ["rm -r b", "rm -r b; git stash clear"].map(|command| approvals.approve(command, None).unwrap().is_granted),
        [true, false]
    );
}

#[rstest]
#[case(200, " approve\n", true, "approved once by the reviewer")]
#[case(200, "DENY", false, "the reviewer judged")]
#[case(200, "ESCALATE", false, "nobody is there")]
#[case(200, "I would APPROVE", false, "The reviewer failed: it answered none of")]
#[case(401, "APPROVE", false, "The reviewer failed: it answered with HTTP status 401")]
#[case(429, "APPROVE", true, "approved once by the reviewer")]
fn smart_mode_goes_by_the_reviewer(
    #[case] status: u16,
    #[case] word: &'static str,
    #[case] runs: bool,
    #[case] message: &str,
) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let world = world(
        &json!({"auxiliary": {"approval": {"base_url": format!("http://{}/v1/", listener.local_addr().unwrap()), "model": "m", "api_key": "${KEY}"}}}),
    ).with_var("KEY", "k");
    let serve = move |status: u16| {
        let (stream, _) = listener.accept().unwrap();
        let mut reader = BufReader::new(&stream);
        let head: Vec<String> = (&mut reader)
            .lines()
            .map(|line| line.unwrap().to_lowercase())
            .take_while(|line| !line.is_empty())
            .collect();
        let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).unwrap();
        let request: Value = serde_json::from_reader(reader.take(length)).unwrap();
        let body = json!({"choices": [{"message": {"content": word}}]}).to_string();
        write!(&stream, "HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len())
            .unwrap();
        (head, request)
    };
    let server = std::thread::spawn(move || {
        let first = serve(status);
        if status == 429 { serve(200) } else { first }
    });
    world.run(&FLAGGED).expect(if runs { 0 } else { 3 }, message);
    let (head, request) = server.join().unwrap();
    let asked: Value = serde_json::from_str(request["messages"][1]["content"].as_str().unwrap()).unwrap();
    assert!(head[0].starts_with("post /v1/chat/completions") && head.contains(&"authorization: bearer k".to_owned()));
    assert_eq!((&asked["command"], has_run(&world)), (&json!("API_TOKEN=[masked:API_TOKEN] chmod 666 marker"), runs));
}

#[test]
fn a_value_written_to_a_secret_file_stays_out_of_the_log() {
    let world = World::new(&[]);
    world.run(&["run", "--confine", "none", "--", "echo DB=hunter2 >> .env.local"]).expect(0, "");
    assert!(!world.run(&["log", "--json"]).expect(0, "may hold a secret").stdout.contains("hunter2"));
}
