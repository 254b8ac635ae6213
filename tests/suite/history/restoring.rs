//! Merges, redo, databases and granted folders.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};

use rstest::rstest;

use super::checkpoints::job;
use super::whose_work::Call;
use crate::support::World;

fn lines(changed: &[(usize, &str)]) -> String {
    let text = |number| {
        changed.iter().find(|(at, _)| *at == number).map_or(format!("line {number}"), |(_, text)| text.to_string())
    };
    (0..30).map(|number| text(number) + "\r\n").collect()
}

#[test]
fn a_later_edit_elsewhere_is_merged_over_several_changes_and_redo_brings_all_back() {
    let world = World::new(&[]).with_var("SAFEROOT_SESSION", "s");
    fs::write(world.path("a"), lines(&[])).unwrap();
    job(&world, "sed -i 's/line 3\\r/one\\r/' a");
    job(&world, "sed -i 's/line 9\\r/two\\r/' a");
    let all = lines(&[(3, "one"), (9, "two"), (20, "mine")]);
    fs::write(world.path("a"), &all).unwrap();
    world.run(&["undo", "--turn"]).expect(0, "[merged");
    assert_eq!(world.read("a"), lines(&[(20, "mine")]));
    world.run(&["redo"]).expect(0, "VERIFIED");
    assert_eq!(world.read("a"), all);
    world.run(&["redo"]).expect(1, "there is no undo to take back");
}

#[test]
fn an_overlapping_edit_stays_a_conflict() {
    let world = World::new(&[]);
    fs::write(world.path("a"), lines(&[])).unwrap();
    job(&world, "sed -i 's/line 3\\r/one\\r/' a");
    fs::write(world.path("a"), lines(&[(3, "one, and mine")])).unwrap();
    world.run(&["undo"]).expect(1, "changed since");
    assert_eq!(world.read("a"), lines(&[(3, "one, and mine")]));
}

/// A process that keeps `app.db` open.
struct Server(Child);

impl Server {
    fn start(world: &World) -> Self {
        let code = "import sqlite3, sys\ndb = sqlite3.connect('app.db', isolation_level=None)\n\
                    for line in sys.stdin: print(db.execute(line).fetchall(), flush=True)";
        Self(world.command("python3").args(["-c", code]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap())
    }

    fn ask(&mut self, statement: &str) -> String {
        writeln!(self.0.stdin.as_mut().unwrap(), "{statement}").unwrap();
        let mut answer = String::new();
        BufReader::new(self.0.stdout.as_mut().unwrap()).read_line(&mut answer).unwrap();
        answer.trim().to_owned()
    }

    fn with_orders(world: &World, mode: &str) -> Self {
        let mut server = Self::start(world);
        server.ask(&format!("pragma journal_mode = {mode}"));
        server.ask("create table orders (id)");
        server.ask("insert into orders values (1), (2)");
        server
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

#[rstest]
fn a_database_is_restored_under_its_running_server(#[values("wal", "delete")] mode: &str) {
    let world = World::new(&[]);
    let mut server = Server::with_orders(&world, mode);
    let call = Call::begin(&world, "s", 1, "make migrate");
    server.ask("delete from orders");
    call.end().expect(0, "1 file: edited app.db.");
    world.run(&["undo", "--yes"]).expect(0, "through SQLite");
    assert_eq!(server.ask("select count(*) from orders"), "[(2,)]");
    world.run(&["redo"]).expect(0, "through SQLite");
    assert_eq!(server.ask("select count(*) from orders"), "[(0,)]");
    server.ask("insert into orders values (3)");
    drop(server);
    assert_eq!(Server::start(&world).ask("select id from orders"), "[(3,)]");
}

#[rstest]
fn a_deleted_database_comes_back_with_what_was_in_its_log(
    #[values("app.db", "app.db app.db-wal app.db-shm")] names: &str,
) {
    let world = World::new(&[]);
    drop(Server::with_orders(&world, "wal"));
    job(&world, &format!("rm {names}")).expect(0, "1 file: deleted app.db.");
    world.run(&["undo"]).expect(0, "VERIFIED");
    assert_eq!(Server::start(&world).ask("select count(*) from orders"), "[(2,)]");
}

#[test]
fn to_delete_a_databases_log_is_to_edit_the_database_and_a_namesake_is_a_file_of_its_own() {
    let world = World::new(&[]);
    drop(Server::with_orders(&world, "wal"));
    world.run(&["run", "--confine", "none", "--", "rm -f app.db-wal app.db-shm"]).expect(0, "edited app.db");
    world.run(&["undo"]).expect(0, "VERIFIED");
    assert_eq!(Server::start(&world).ask("select count(*) from orders"), "[(2,)]");
    world.add(&["app.db-journal: my diary"]);
    job(&world, "rm app.db-journal").expect(0, "deleted app.db-journal");
}

#[test]
fn a_granted_folder_is_checkpointed() {
    let world = World::new(&["../outside/library/draft: mine"]);
    let line = "echo lost > ../outside/library/draft";
    world.run(&["run", "--confine", "none", "--allow-write", "../outside/library", "--", line]).expect(0, "CHANGED");
    world.run(&["undo"]).expect(0, "VERIFIED");
    assert_eq!(world.read("../outside/library/draft"), "mine");
    world.run(&["redo"]).expect(0, "VERIFIED");
}

#[rstest]
#[case("rm -r config; ln -s shared config")]
#[case("rm -r config; ln -s config config")]
fn a_folder_that_was_replaced_with_a_link_comes_back(#[case] script: &str) {
    let world = World::new(&["config/app.yml: mine", "shared/app.yml: theirs"]);
    let before = world.snapshot();
    job(&world, script);
    world.run(&["undo"]).expect(0, "VERIFIED");
    assert_eq!(world.snapshot(), before);
}

#[test]
fn a_hidden_file_is_never_merged() {
    let world = World::new(&[".env: A=1\nB=1\nC=1\nD=1\n"]);
    job(&world, "sed -i s/A=1/A=2/ .env").expect(0, "CHANGED");
    world.shell("sed -i s/D=1/D=2/ .env").expect(0, "");
    world.run(&["undo"]).expect(1, "it has changed since");
    world.run(&["undo", "--force"]).expect(0, "VERIFIED");
    assert_eq!(world.read(".env"), "A=1\nB=1\nC=1\nD=1\n");
}

#[rstest]
#[case("chmod 700 a", "true", 0o644)]
#[case("true", "chmod 700 a", 0o700)]
fn a_merge_takes_back_the_commands_mode_and_keeps_the_users(
    #[case] agent: &str,
    #[case] user: &str,
    #[case] mode: u32,
) {
    let world = World::new(&["a: 1\n2\n3\n4\n"]);
    world.chmod("a", 0o644);
    job(&world, &format!("sed -i s/1/x/ a; {agent}")).expect(0, "CHANGED");
    world.shell(&format!("sed -i s/4/y/ a; {user}")).expect(0, "");
    world.run(&["undo"]).expect(0, "merged");
    assert_eq!((&*world.read("a"), world.mode("a")), ("1\n2\n3\ny\n", mode));
}

#[test]
fn a_path_chooses_the_last_change_that_still_stands_there() {
    let world = World::new(&["a: 0", "b: 0"]);
    for script in ["echo 1 > a", "echo 2 > a; echo 2 > b", "echo 3 > b"] {
        job(&world, script).expect(0, "CHANGED");
    }
    for left in ["1\n", "0"] {
        world.run(&["undo", "--path", "a"]).expect(0, "VERIFIED");
        assert_eq!((&*world.read("a"), &*world.read("b")), (left, "3\n"));
    }
}

#[test]
fn a_move_is_found_by_its_old_path() {
    let world = World::new(&["d/a: 0"]);
    world.run(&["mv", "d/a", "b"]).expect(0, "VERIFIED");
    world.run(&["undo", "--path", "d"]).expect(0, "VERIFIED");
    assert!(world.exists("d/a") && !world.exists("b"));
}

#[test]
fn force_straight_after_a_skip_must_name_its_change() {
    let world = World::new(&["a: 0", "b: 0"]);
    job(&world, "echo 1 > a").expect(0, "CHANGED");
    job(&world, "echo 1 > b").expect(0, "CHANGED");
    world.add(&["b: mine"]);
    world.run(&["undo", "--skip-conflicts"]).expect(1, "it has changed since");
    world.run(&["undo", "--dry-run"]).expect(0, "/a");
    world.run(&["undo", "--force"]).expect(1, "skipped part of change 2, so say which is meant");
    world.run(&["undo", "2", "--force"]).expect(0, "VERIFIED");
    assert_eq!((&*world.read("a"), &*world.read("b")), ("1\n", "0"));
}
