//! UTF-16 files, and writes that destroy what was there.

use std::fs;

use rstest::rstest;
use saferoot::{Code, Edit, WriteOptions};

use crate::support::{World, code, verified};

#[rstest]
fn utf16_is_changed_in_its_own_byte_order(#[values(u16::to_le_bytes, u16::to_be_bytes)] order: fn(u16) -> [u8; 2]) {
    let encoded = |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(order).collect::<Vec<u8>>();
    let world = World::new(&[]);
    let guard = world.guard();
    fs::write(world.path("a"), encoded("é=1\r\nb=𝄞\r\n")).unwrap();
    assert!(verified(guard.edit("a", &[Edit::new("é=1", "é=2\nn=0")])).diff().unwrap().contains("+n=0"));
    assert!(guard.patch("*** Update File: a\n-n=0\n+n=1\n")[0].is_verified());
    assert!(guard.append("a", "c\r\n").is_verified() && guard.append("a", encoded("d")).is_verified());
    assert_eq!(fs::read(world.path("a")).unwrap(), encoded("é=2\r\nn=1\r\nb=𝄞\r\nc\r\nd"));
    #[cfg(feature = "search")]
    assert_eq!(guard.search(".", &saferoot::Search::text("é=2")).unwrap().matches.len(), 1);
    assert!(verified(guard.write("a", "plain")).footer().contains("was UTF-16"));
}

#[rstest]
fn malformed_utf16_is_left_alone(#[values(b"\xff\xfea\0b", b"\xff\xfea\0\0\xd8")] bytes: &[u8]) {
    let world = World::new(&[]);
    fs::write(world.path("a"), bytes).unwrap();
    for receipt in [world.guard().edit("a", &[Edit::new("a", "b")]), world.guard().append("a", "b")] {
        assert_eq!(code(&receipt), Some(Code::InvalidInput));
    }
    assert_eq!(fs::read(world.path("a")).unwrap(), bytes);
}

#[test]
fn harm_fails_a_careful_write_and_is_a_note_elsewhere() {
    let world = World::new(&["a: key=real\n", "b: key=real\n", "c: key=real\n"]);
    let guard = world.guard();
    let careful = |name: &str| guard.write_with(name, &b"key=***\n"[..], &WriteOptions::new().careful(true));
    assert!(careful("a").footer().contains("force: true") && world.read("a") == "key=real\n");
    assert!(verified(careful("new")).notes().is_empty());
    let patched = guard.patch("*** Update File: c\n-key=real\n+key=***\n").remove(0);
    for receipt in [guard.write("a", "key=***\n"), guard.edit("b", &[Edit::new("real", "***")]), patched] {
        assert_eq!(verified(receipt).notes(), ["a mask stands where the file had a real value"]);
    }
}

#[test]
fn losing_most_of_a_large_file_is_a_note() {
    let long = "line\n".repeat(2000);
    let world = World::new(&[&format!("a: {long}"), &format!("b: {long}")]);
    for receipt in [world.guard().write("a", "x\n"), world.guard().edit("b", &[Edit::new(long, "x\n")])] {
        assert_eq!(verified(receipt).notes(), ["most of the file is gone: it shrank from 10000 to 2 bytes"]);
    }
}

#[test]
fn a_dotenv_change_confirms_no_guess() {
    let world = World::new(&[".env.local: PIN=1\n"]);
    let guard = world.guard();
    assert_eq!(guard.set_env(".env.local", "PIN", "1").footer(), guard.set_env(".env.local", "PIN", "2").footer());
    assert_eq!(guard.unset_env(".env.local", "PIN").footer(), guard.unset_env(".env.local", "PIN").footer());
}

#[cfg(unix)]
#[test]
fn the_dialect_is_that_of_the_file_a_link_leads_to() {
    let world = World::new(&["d/.envrc: use nix\n", "link -> d/.envrc"]);
    assert!(world.guard().set_env("link", "K", "v").is_verified());
    assert_eq!(world.read("d/.envrc"), "use nix\nexport K=v\n");
}

#[rstest]
#[case("key=real\n", "key=***", "a mask")]
#[case("%PDF-1.7\n", "Dear all", "a PDF")]
#[case(&"line\n".repeat(2000), "x", "most of the file is gone")]
fn a_patch_that_deletes_and_adds_a_file_overwrites_it(#[case] old: &str, #[case] new: &str, #[case] note: &str) {
    let world = World::new(&[&format!("a: {old}")]);
    world.pipe(format!("*** Delete File: a\n*** Add File: a\n+{new}\n"), &["patch"]).expect(0, note);
}

#[test]
fn the_command_line_writes_a_mask_to_an_unreadable_file_with_a_note() {
    let world = World::new(&[".env.local: A=real\n"]);
    world.pipe("A=***\n", &["write", ".env.local"]).expect(0, "looks masked");
    world.pipe("B=***\n", &["write", "--append", ".env.local"]).expect(0, "looks masked");
    assert_eq!(world.read(".env.local"), "A=***\nB=***\n");
}
