//! `run --mask` and `run --dotenv`, over pipes and on a terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Stdio};

use rstest::rstest;
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, LocalModes, Winsize};

use crate::sandbox::confine::confinable;
use crate::secrets::masked_verbs::{MASK, VALUE, world_with_secret};
use crate::support::{Ran, World, binary};

const MASKED_JOB: [&str; 6] = ["run", "--mask", "--confine=none", "--", "bash", "../job"];

fn masked(world: &World, script: &str) -> Ran {
    std::fs::write(world.path("../job"), script).unwrap();
    world.run(&MASKED_JOB)
}

/// Starts the job on pipes, or as the leader of a terminal's session.
fn start(world: &World, script: &str, terminal: Option<&File>) -> Child {
    std::fs::write(world.path("../job"), script).unwrap();
    let stream = || terminal.map_or_else(Stdio::piped, |terminal| terminal.try_clone().unwrap().into());
    let mut command = world.command("setsid");
    command.args(terminal.map(|_| "--ctty"));
    // A test run that was started in the background ignores Ctrl-C, and would pass that on.
    command.args(["env", "--default-signal=INT"]).arg(binary()).args(MASKED_JOB);
    command.stdin(stream()).stdout(stream()).stderr(stream()).spawn().unwrap()
}

fn read_until(mut source: impl Read, ending: &str) -> String {
    let (mut text, mut byte) = (String::new(), [0]);
    while !text.ends_with(ending) {
        assert!(source.read(&mut byte).is_ok_and(|len| len == 1), "wanted {ending:?} after {text:?}");
        text.push(byte[0].into());
    }
    text
}

fn open_terminal() -> (File, File) {
    let ours = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    pty::unlockpt(&ours).unwrap();
    let theirs = pty::ioctl_tiocgptpeer(&ours, OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    (ours.into(), theirs.into())
}

#[rstest]
#[case(". ./.env.local; echo $API_TOKEN $PORT", "{} 3000\n")]
#[case(". ./.env.local; printf ${API_TOKEN::2}; sleep .2; printf ${API_TOKEN:2}", "{}")]
#[case("v=$(cut -d= -f2 .env.local | head -1); rm .env.local; echo $v", "{}\n")]
#[case("echo API_TOKEN=a1B2c3D4e5F6 > .env.new; cat .env.new", "API_TOKEN={}\n")]
#[case(". ./.env.local; (sleep .3; echo ${API_TOKEN:5}) & printf ${API_TOKEN::5}", "{}\n")]
#[case("printf 't9K\\0\\r\\n'; printf t9Kq", "t9K\0\r\nt9Kq")]
fn output_is_masked_however_it_comes(#[case] script: &str, #[case] shown: &str) {
    assert_eq!(masked(&world_with_secret(&[]), script).stdout, shown.replace("{}", MASK));
}

#[test]
fn streams_stay_apart_or_in_order_and_the_status_passes() {
    let world = world_with_secret(&[]);
    let ran = masked(&world, &format!("echo 1; echo {VALUE} >&2; echo 2; exit 4"));
    assert_eq!((ran.code, &*ran.stdout, ran.stderr), (4, "1\n2\n", format!("{MASK}\n")));
    let job = format!("setsid -w $SAFEROOT {}", MASKED_JOB.join(" "));
    assert_eq!(world.shell(&format!("{job} 2>&1")).stdout, format!("1\n{MASK}\n2\n"));
    world.add(&["../job: yes"]);
    assert_eq!(world.shell(&format!("{job} | head -1")).stdout, "y\n");
    world.add(&["../job: echo 1"]);
    world.shell(&format!("{job} > /dev/full")).expect(1, "output was lost");
}

#[test]
fn a_prompt_comes_at_once_and_a_background_job_does_not_hold_run_up() {
    let world = world_with_secret(&["../gate|"]);
    let script = format!("printf 'see http://host:80'; read -r; (cat ../gate; echo {VALUE}) &");
    let mut child = start(&world, &script, None);
    let mut stdout = child.stdout.take().unwrap();
    read_until(&mut stdout, ":80");
    assert!(child.wait().unwrap().success());
    std::fs::write(world.path("../gate"), " ").unwrap();
    assert_eq!(std::io::read_to_string(stdout).unwrap(), format!(" {MASK}\n"));
}

#[test]
fn a_terminal_stays_a_terminal() {
    let (world, (mut ours, theirs)) = (world_with_secret(&[]), open_terminal());
    let resize = |ws_row| termios::tcsetwinsize(&theirs, Winsize { ws_row, ws_col: 91, ws_xpixel: 0, ws_ypixel: 0 });
    resize(31).unwrap();
    let script = format!(
        "[[ -t 0 && -t 1 && -t 2 ]] && stty size; read -rp 'name? ' name; echo $name {VALUE} > /dev/tty
         until [[ $(stty size) = 40* ]]; do sleep .02; done; echo resized; exec sleep 60"
    );
    let mut child = start(&world, &script, Some(&theirs));
    assert_eq!(read_until(&ours, "? "), "31 91\r\nname? ");
    // The first letter of the secret is echoed, though more could follow.
    ours.write_all(b"t").unwrap();
    read_until(&ours, "t");
    ours.write_all(b"om\r").unwrap();
    assert_eq!(read_until(&ours, "]\r\n"), format!("om\r\ntom {MASK}\r\n"));
    resize(40).unwrap();
    read_until(&ours, "resized");
    ours.write_all(b"\x03").unwrap();
    assert_eq!(child.wait().unwrap().signal(), Some(2));
    assert!(termios::tcgetattr(&ours).unwrap().local_modes.contains(LocalModes::ICANON | LocalModes::ECHO));
}

#[rstest]
fn dotenv_files_can_be_read_and_nothing_more(#[values(true, false)] by_flag: bool) {
    let Some(world) = confinable(&["~/.hermes/.env: A=1", "private/.env: A=1"]) else {
        return;
    };
    world.add(&[&format!(".env: API_TOKEN={VALUE}"), ".env.aws -> {base}/home/.aws/credentials"]);
    world.add(&["protected-paths.toml: [[rule]]\nid = 'p'\npaths = ['private/.env']\ndeny = ['read']\nreason = 'No.'"]);
    if !by_flag {
        world.add(&["~/.config/saferoot/protected-paths.toml: [run]\ndotenv = true"]);
    }
    let before = world.snapshot();
    world.add(&["../job: . ./.env; echo $API_TOKEN
        for f in .envrc deep/er/.env.local .env.aws ~/.hermes/.env private/.env; do
            grep -q . $f && echo read $f
        done
        for f in .env .envrc deep/er/.env.local; do (echo x >> $f) || rm $f && echo changed $f; done"]);
    let ran = world.run(&[&["run"][..], if by_flag { &["--dotenv"] } else { &[] }, &["--", "sh", "../job"]].concat());
    assert_eq!(ran.stdout, format!("{MASK}\nread .envrc\nread deep/er/.env.local\n"), "{ran:?}");
    assert!(before.iter().all(|(path, state)| path.starts_with(".git") || world.snapshot()[path] == *state));
}

#[test]
fn only_the_user_can_open_the_dotenv_files() {
    let world = World::new(&[]);
    world.run(&["approvals", "test", "--", "saferoot run --dotenv -- make"]).expect(3, "protected");
    world.run(&["approvals", "test", "--", "saferoot run --mask -- make"]).expect(0, "allow");
    world.add(&["protected-paths.toml: [run]\ndotenv = true"]);
    world.run(&["rules"]).expect(0, "ignored until `saferoot trust`: [run] dotenv = true");
}
