//! Checkpoints beside git, a large delete and its undo beside a copy, and the memory of a long log.

use std::fs;
use std::process::Command;
use std::time::{Duration, Instant};

use super::{BINARY, Bench, compare, is_wanted, median, print_row, succeed};

fn timed(work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}

impl Bench {
    /// A repository with this many files of 2 KB, each with its own content, 25 to a folder.
    pub(super) fn plant(&self, files: usize) {
        self.shell("rm -rf tree .git; git init -q");
        for number in 0..files {
            let path = self.project.join(format!("tree/{}/{}/{number}.txt", number / 1000, number / 25));
            let text = format!("line {number:>14}\n").repeat(100);
            fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, text)).unwrap();
        }
        self.shell("sync; sleep 2");
    }

    pub(super) fn shell(&self, script: &str) {
        succeed(&mut self.command("sh", &["-ec", script]), b"");
    }

    fn quiet(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(BINARY, arguments);
        command.stderr(std::process::Stdio::null());
        command
    }

    /// Runs saferoot, and returns the most memory that it held, in MB. Python reads that from the kernel.
    pub(super) fn peak_memory(&self, arguments: &[&str]) -> f64 {
        let script = "import os, subprocess as s, sys\n\
            _, status, used = os.wait4(s.Popen(sys.argv[1:], stdout=s.DEVNULL).pid, 0)\n\
            print(used.ru_maxrss if status == 0 else 'failed')";
        let output = self.command("python3", &["-c", script, BINARY]).args(arguments).output().unwrap();
        String::from_utf8_lossy(&output.stdout).trim().parse::<f64>().unwrap() / 1024.0
    }
}

pub fn checkpoints(bench: &Bench) {
    for (files, size) in [(5000, "5,000"), (50_000, "50,000")] {
        let name = format!("checkpoints, {size} files");
        if !is_wanted(&name) {
            continue;
        }
        bench.plant(files);
        bench.shell(
            "printf 'node_modules\\n.env\\n' > .gitignore
            seq 1000 | while read -r n; do mkdir -p node_modules/$n; (cd node_modules/$n; seq 30 | xargs touch); done",
        );
        let change =
            |level| succeed(&mut bench.quiet(&["run", "--confine", level, "--", "echo x >> a/b/c/file.txt"]), b"");
        let (mut ours, mut gits) = (Vec::new(), Vec::new());
        for _ in 0..3 {
            bench.shell("rm -rf ~/.local/state .git; git init -q; sync");
            ours.push(timed(|| change("none")));
            gits.push(timed(|| bench.shell("git add -A")));
        }
        print_row(&format!("{name}: the first"), median(ours), "`git add -A`", median(gits));
        bench.shell("git -c user.name=a -c user.email=a@example.com -c gc.auto=0 commit -qm all; sync");
        for level in ["none", "full"] {
            let git_status = || succeed(&mut bench.command("git", &["status"]), b"");
            compare(
                &format!("{name}: a command that changes one, at level {level}"),
                "`git status`",
                (40, 1),
                || change(level),
                git_status,
            );
        }
    }
}

pub fn loose_objects(bench: &Bench) {
    let name = "a command among 20,000 loose objects";
    if !is_wanted(name) {
        return;
    }
    let few = Bench::new();
    for (bench, objects) in [(bench, 20_000), (&few, 50)] {
        bench.plant(objects);
        bench.shell("git add tree; git rm -qrf tree; sync; sleep 2");
    }
    let change = |bench: &Bench| succeed(&mut bench.quiet(&["run", "--", "echo x >> a/b/c/file.txt"]), b"");
    compare(name, "among 50", (60, 1), || change(bench), || change(&few));
}

pub fn large_delete(bench: &Bench) {
    if !is_wanted("`rm -r` of 50,000 files") {
        return;
    }
    bench.plant(50_000);
    let (mut copies, mut deletes, mut undos, mut memory) = (Vec::new(), Vec::new(), Vec::new(), [0.0; 2]);
    for _ in 0..3 {
        bench.shell("rm -rf ../copy ~/.local/state; sync");
        copies.push(timed(|| bench.shell("cp -a tree ../copy; sync -f ../copy")));
        deletes.push(timed(|| memory[0] = bench.peak_memory(&["rm", "-r", "tree"])));
        undos.push(timed(|| memory[1] = bench.peak_memory(&["undo"])));
    }
    let copy = median(copies);
    print_row(&format!("`rm -r` of 50,000 files, in {:.0} MB", memory[0]), median(deletes), "synced `cp -a`", copy);
    print_row(&format!("its undo, in {:.0} MB", memory[1]), median(undos), "synced `cp -a`", copy);
}

pub fn long_log(bench: &Bench) {
    if !is_wanted("`log` of 300,000 rows") {
        return;
    }
    let guard = bench.guard(true);
    for _ in 0..300_000 {
        assert!(guard.read(".env").is_err());
    }
    println!("| `log` of 300,000 rows, in {:.0} MB | | | | |", bench.peak_memory(&["log"]));
}
