//! What a write keeps, and how it fails.

use std::io::Read;
use std::os::unix::fs::MetadataExt;

use rstest::rstest;
use saferoot::{Action, Code, Edit, Guard, Status, WriteOptions};

use crate::support::{World, code, is_root, verified};

const SHA256_OF_TEST: &str = "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08";

#[test]
fn a_guard_can_be_shared_between_threads() {
    let world = World::new(&[]);
    let guard: Guard = world.guard();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                for _ in 0..25 {
                    let _ = verified(guard.append("log", "x"));
                }
            });
        }
    });
    assert_eq!(world.read("log").len(), 100);
}

#[test]
fn the_receipt_describes_the_file() {
    let world = World::new(&[]);
    let receipt = world.guard().write("src/a.rs", "test");
    assert_eq!(
        receipt.footer(),
        world.expand("[saferoot] VERIFIED created {base}/project/src/a.rs (4 bytes, sha256 9f86d081884c)")
    );
    assert_eq!((receipt.action(), receipt.sha256()), (Action::Created, Some(SHA256_OF_TEST)));
    assert_eq!(world.snapshot().len(), 2);
}

#[test]
fn a_name_cannot_forge_a_footer() {
    let footer = World::new(&[]).guard().write("../a\n[saferoot] VERIFIED \u{1b}[2K\u{2028}", "x").footer();
    assert!(footer.starts_with("[saferoot] NOT WRITTEN") && !footer.contains(['\n', '\u{1b}', '\u{2028}']), "{footer}");
}

#[rstest]
#[case(0o600, 0o600)]
#[case(0o755, 0o755)]
#[case(0o4755, 0o755)]
fn the_mode_is_kept(#[case] before: u32, #[case] after: u32) {
    let world = World::new(&["a: old"]);
    world.chmod("a", before);
    let receipt = verified(world.guard().write("a", "new"));
    assert_eq!((world.mode("a"), receipt.notes().is_empty()), (after, before == after));
}

#[test]
fn owner_and_attributes_are_kept() {
    let world = World::new(&["a: old"]);
    let path = world.path("a");
    rustix::fs::setxattr(&path, "user.tag", b"blue", rustix::fs::XattrFlags::empty()).unwrap();
    if is_root() {
        std::os::unix::fs::chown(&path, Some(1234), Some(4321)).unwrap();
    }
    let owner = || path.metadata().map(|metadata| (metadata.uid(), metadata.gid())).unwrap();
    let (before, mut tag) = (owner(), [0; 4]);
    let _ = verified(world.guard().write("a", "new"));
    rustix::fs::getxattr(&path, "user.tag", &mut tag).unwrap();
    assert_eq!((owner(), &tag), (before, b"blue"));
}

#[test]
fn a_link_stays_and_a_hard_link_detaches() {
    let world = World::new(&["a: old", "l -> a", "h => a"]);
    let receipt = verified(world.guard().write("l", "new"));
    assert!(world.path("l").is_symlink() && receipt.notes()[0].contains("hard link detached"));
    assert_eq!([world.read("a"), world.read("h")], ["new", "old"]);
}

#[rstest]
#[case("a", WriteOptions::new().create_new(true), Some(Code::AlreadyExists))]
#[case("a", WriteOptions::new().expect_sha256("0".repeat(64)), Some(Code::Conflict))]
#[case("b", WriteOptions::new().expect_sha256(SHA256_OF_TEST), Some(Code::Conflict))]
#[case("a", WriteOptions::new().expect_sha256("9f86"), Some(Code::InvalidInput))]
#[case("read-only", WriteOptions::new(), Some(Code::ReadOnly))]
#[case("a", WriteOptions::new().expect_sha256(SHA256_OF_TEST.to_uppercase()), None)]
fn conditions(#[case] path: &str, #[case] options: WriteOptions, #[case] expected: Option<Code>) {
    let world = World::new(&["a: test", "read-only: x"]);
    world.chmod("read-only", 0o444);
    let before = world.snapshot();
    assert_eq!(code(&world.guard().write_with(path, &b"new"[..], &options)), expected);
    assert_eq!(world.snapshot() == before, expected.is_some());
}

struct Breaks;

impl Read for Breaks {
    fn read(&mut self, _: &mut [u8]) -> std::io::Result<usize> {
        Err(std::io::Error::other("the source broke"))
    }
}

#[rstest]
fn a_source_that_breaks_leaves_nothing(#[values(10, 5 << 20)] length: u64, #[values("a", "new/b")] path: &str) {
    let world = World::new(&["a: old"]);
    let before = world.snapshot();
    let receipt =
        world.guard().write_with(path, std::io::repeat(b'x').take(length).chain(Breaks), &WriteOptions::new());
    assert!(receipt.footer().contains("NOT WRITTEN") && receipt.footer().contains("the source broke"), "{receipt}");
    assert_eq!(world.snapshot(), before);
}

#[test]
fn a_long_stream_is_appended_whole() {
    let world = World::new(&["a: old"]);
    let receipt = world.guard().write_with("a", std::io::repeat(b'x').take(5 << 20), &WriteOptions::new().append(true));
    assert_eq!(verified(receipt).bytes(), Some((5 << 20) + 3));
    assert_eq!(world.read("a"), format!("old{}", "x".repeat(5 << 20)));
}

#[rstest]
#[case(1, None, "1\r\n2\n3")]
#[case(2, Some(1), "2\n")]
#[case(3, Some(5), "3")]
#[case(9, None, "")]
#[case(1, Some(0), "")]
fn line_ranges(#[case] first: u64, #[case] count: Option<u64>, #[case] expected: &str) {
    let mut reader = World::new(&["a: 1\r\n2\n3"]).guard().open("a").unwrap().from_line(first);
    if let Some(count) = count {
        reader = reader.at_most_lines(count);
    }
    assert_eq!(std::io::read_to_string(reader).unwrap(), expected);
}

#[test]
fn edits_land_together_or_not_at_all() {
    let world = World::new(&["a: one two\n"]);
    let guard = world.guard();
    let failed = guard.edit("a", &[Edit::new("one", "1"), Edit::new("three", "3")]);
    assert!(failed.footer().contains("edit 2: the old text was not found"), "{failed}");
    let preview = guard.dry_run().edit("a", &[Edit::new("one", "1")]);
    assert!(preview.status() == Status::DryRun && preview.diff().unwrap().ends_with("-one two\n+1 two\n"));
    assert_eq!(world.read("a"), "one two\n");
    let _ = verified(guard.edit("a", &[Edit::new("one", "1"), Edit::new("1 two", "1 2")]));
    assert_eq!(world.read("a"), "1 2\n");
}

#[rstest]
#[case("a.json", "\u{feff}{\"a\": 1}", "valid JSON")]
#[case("a.TOML", "a = 1", "valid TOML")]
#[case("a.yml", "a: !Ref 1\n---\nb: 2", "valid YAML")]
#[case("a.json", "// a comment\n1", "")]
fn breaking_a_format_is_noted(#[case] name: &str, #[case] content: &str, #[case] note: &str) {
    let world = World::new(&[&format!("{name}: {content}")]);
    let notes = verified(world.guard().edit(name, &[Edit::new("1", "[1")])).notes().concat();
    assert!(notes.contains(note) && notes.is_empty() == note.is_empty(), "{notes}");
}

#[test]
fn an_oversize_file_is_not_edited() {
    let world = World::new(&[]);
    std::fs::File::create(world.path("big")).unwrap().set_len(1 << 30).unwrap();
    assert_eq!(code(&world.guard().edit("big", &[Edit::new("a", "b")])), Some(Code::TooLarge));
}
