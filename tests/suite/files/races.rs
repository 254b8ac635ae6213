//! Rival writers, and folders that turn into links.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use rstest::rstest;
use rustix::fs::{CWD, RenameFlags, renameat_with};

use crate::support::{SECRET, World, snapshot};

const ATTEMPTS: usize = 20_000;

/// Tries a read and a write again and again while `d` swaps with a link to `victim`. Returns whether
/// anything there was read or changed, and how many attempts succeeded.
fn race(
    world: &World,
    victim: &str,
    read: impl Fn(&Path) -> Option<Vec<u8>>,
    write: impl Fn(&Path) -> bool,
) -> (bool, usize) {
    world.add(&["d/f: plain", &format!("{victim}/f: {SECRET}"), &format!("l -> {victim}")]);
    let (before, done, path) = (snapshot(&world.path(victim)), AtomicBool::new(false), world.path("d/f"));
    let (mut leaked, mut succeeded) = (false, 0);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                renameat_with(CWD, world.path("d"), CWD, world.path("l"), RenameFlags::EXCHANGE).unwrap();
                std::thread::yield_now();
            }
        });
        for _ in 0..ATTEMPTS / 2 {
            let content = read(&path);
            leaked |= content.as_deref() == Some(SECRET.as_bytes());
            succeeded += usize::from(content.is_some()) + usize::from(write(&path));
        }
        done.store(true, Ordering::Relaxed);
    });
    (leaked || snapshot(&world.path(victim)) != before, succeeded)
}

#[rstest]
fn nothing_escapes_through_a_swapped_folder(
    #[values("../outside", ".ssh")] victim: &str,
    #[values("fast", "walk")] resolver: &str,
) {
    let world = World::new(&[]).with_var("SAFEROOT_RESOLVER", resolver);
    let guard = saferoot::Guard::builder().environment(world.environment()).read_root(".").build().unwrap();
    let (escaped, succeeded) =
        race(&world, victim, |path| guard.read(path).ok(), |path| guard.write(path, "new").is_verified());
    assert!(!escaped && succeeded > 0);
}

/// Shows that the race above is a real test. One busy core may need several rounds to lose it.
#[rstest]
fn canonicalize_then_open_escapes(#[values("../outside", ".ssh")] victim: &str) {
    assert!((0..50).any(|_| {
        let world = World::new(&[]);
        let judged = |path: &Path| path.canonicalize().ok().filter(|real| real.starts_with(world.path("d")));
        race(
            &world,
            victim,
            |path| std::fs::read(judged(path)?).ok(),
            |path| judged(path).is_some_and(|real| std::fs::write(real, "new").is_ok()),
        )
        .0
    }));
}

/// On ext4, the inode of a replaced file goes to the next file that is made.
#[test]
fn a_reused_inode_is_not_taken_for_a_hard_link() {
    let world = World::new(&["a: ", "~/.ssh/"]);
    let (guard, done) = (world.guard(), AtomicBool::new(false));
    let refusals = std::thread::scope(|scope| {
        scope.spawn(|| {
            for _ in 0..500 {
                world.add(&["saved: "]);
                std::fs::rename(world.path("saved"), world.path("a")).unwrap();
                world.add(&[".env: "]);
                std::thread::sleep(std::time::Duration::from_millis(1));
                std::fs::remove_file(world.path(".env")).unwrap();
            }
            done.store(true, Ordering::Relaxed);
        });
        let reads = std::iter::repeat_with(|| guard.read("a")).take_while(|_| !done.load(Ordering::Relaxed));
        reads.filter_map(Result::err).map(|error| error.to_string()).collect::<Vec<_>>()
    });
    assert!(refusals.is_empty(), "{refusals:#?}");
}
