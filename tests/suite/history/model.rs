//! Three sessions with overlapping calls, a person who saves files, a large file and a tight budget, against a model.
//! After each undo, either it exited 0 and the tree is what the model expects, or it exited 1 and nothing changed.

use std::collections::BTreeMap;
use std::fs;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use rstest::rstest;

use super::whose_work::Call;
use crate::support::World;

const SESSIONS: [&str; 3] = ["one", "two", "three"];
const FILES: [&str; 8] = ["a", "b", "c", "d", "e", "f", "g", LARGE];
const LARGE: &str = "large";

type Tree = BTreeMap<&'static str, String>;

struct Running<'a> {
    call: Call<'a>,
    session: &'static str,
    /// The one file that its line can write, if that is known.
    file: Option<&'static str>,
    ran_beside: bool,
}

struct Step {
    session: &'static str,
    file: &'static str,
    before: Option<String>,
    after: Option<String>,
    is_uncertain: bool,
}

struct Model<'a> {
    world: &'a World,
    random: TestRng,
    tree: Tree,
    /// The tree at the last start or end of a command.
    seen: Tree,
    running: Vec<Running<'a>>,
    steps: Vec<Step>,
    count: usize,
}

fn set(tree: &mut Tree, file: &'static str, content: Option<String>) {
    match content {
        Some(content) => tree.insert(file, content),
        None => tree.remove(file),
    };
}

impl Model<'_> {
    fn below(&mut self, bound: usize) -> usize {
        self.random.next_u32() as usize % bound
    }

    fn any_file(&mut self) -> &'static str {
        FILES[self.below(FILES.len())]
    }

    /// One line, so that no two edits can be merged.
    fn new_content(&mut self, file: &str) -> String {
        self.count += 1;
        format!("{:04} ", self.count).repeat(if file == LARGE { 80_000 } else { 1 })
    }

    fn save(&mut self, file: &'static str) {
        let content = self.new_content(file);
        fs::write(self.world.path(file), &content).unwrap();
        self.tree.insert(file, content);
    }

    fn on_disk(&self) -> Tree {
        FILES.into_iter().filter(|file| self.world.exists(file)).map(|file| (file, self.world.read(file))).collect()
    }

    /// A line that names a file owns its change. Else the command that ends does, or else the newest.
    fn look(&mut self, ending: Option<usize>) {
        for file in FILES.into_iter().filter(|file| self.seen.get(file) != self.tree.get(file)) {
            let likeliest =
                || ending.into_iter().chain((0..self.running.len()).rev()).map(|place| &self.running[place]);
            let owner = likeliest()
                .find(|open| open.file == Some(file))
                .or_else(|| likeliest().find(|open| open.file.is_none()));
            let Some(owner) = owner else { continue };
            let (before, after) = (self.seen.get(file).cloned(), self.tree.get(file).cloned());
            let is_uncertain = owner.file.is_none() && owner.ran_beside && after.is_some();
            self.steps.push(Step { session: owner.session, file, before, after, is_uncertain });
        }
        self.seen = self.tree.clone();
    }

    fn begin(&mut self, session: &'static str) {
        let file = (self.below(2) == 0).then(|| self.any_file());
        self.count += 1;
        let call = Call::begin(
            self.world,
            session,
            self.count,
            &file.map_or("make".to_owned(), |file| format!("echo x > {file}")),
        );
        self.look(None);
        let mut ran_beside = false;
        for other in self.running.iter_mut().filter(|other| other.session != session) {
            other.ran_beside = true;
            ran_beside = true;
        }
        self.running.push(Running { call, session, file, ran_beside });
    }

    fn finish(&mut self, place: usize) {
        let file = self.running[place].file.unwrap_or_else(|| self.any_file());
        if self.running[place].file.is_none() && self.below(3) == 0 && self.tree.remove(file).is_some() {
            fs::remove_file(self.world.path(file)).unwrap();
        } else {
            self.save(file);
        }
        self.running[place].call.end().expect(0, "");
        self.look(Some(place));
        self.running.remove(place);
    }

    fn write(&mut self, session: &'static str) {
        let file = self.any_file();
        if !self.running.is_empty() && self.seen.get(file) != self.tree.get(file) {
            return;
        }
        let content = self.new_content(file);
        self.world.pipe(&content, &["write", file, "--session", session]).expect(0, "VERIFIED");
        let before = self.tree.insert(file, content.clone());
        self.seen.insert(file, content.clone());
        self.steps.push(Step { session, file, before, after: Some(content), is_uncertain: false });
    }

    /// Returns whether it succeeded.
    fn undo(&mut self, session: &'static str, has_yes: bool) -> bool {
        while !self.running.is_empty() {
            self.finish(0);
        }
        let (mut expected, mut must_stop, mut may_stop) = (self.tree.clone(), false, false);
        let own: Vec<_> = self.steps.iter().filter(|step| step.session == session).collect();
        for step in own.iter().rev() {
            let now = expected.get(step.file).cloned();
            may_stop |= step.file == LARGE || now != step.after;
            if now == step.after {
                must_stop |= step.is_uncertain && !has_yes;
                set(&mut expected, step.file, step.before.clone());
            } else {
                must_stop |= now.is_some() && now != step.before;
            }
        }
        let arguments = ["undo", "--all", "--session", session, "--yes"];
        let ran = self.world.run(&arguments[..if has_yes { 5 } else { 4 }]);
        if ran.code == 0 {
            let found = self.on_disk();
            let wrong: Vec<_> = FILES.into_iter().filter(|file| found.get(file) != expected.get(file)).collect();
            assert!(!must_stop && wrong.is_empty(), "{wrong:?} after {ran:?}");
            self.tree = expected;
            self.steps.retain(|step| step.session != session);
        } else {
            // On a slow machine a command lasts long enough to be uncertain.
            let asks = !has_yes && format!("{ran:?}").contains("--yes");
            assert!(ran.code == 1 && self.on_disk() == self.tree, "{ran:?}");
            assert!(must_stop || may_stop || asks || own.is_empty(), "{ran:?}");
        }
        ran.code == 0
    }
}

#[rstest]
fn undo_takes_back_a_sessions_work_or_changes_nothing(#[values(1, 2, 3, 4)] seed: u8) {
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]);
    let mut successes = 0;
    for _ in 0..5 {
        let world = World::new(&[]).with_var("SAFEROOT_JOURNAL_MAX_MB", "1");
        let mut model = Model {
            world: &world,
            random,
            tree: Tree::new(),
            seen: Tree::new(),
            running: Vec::new(),
            steps: Vec::new(),
            count: 0,
        };
        for file in &FILES[3..] {
            model.save(file);
        }
        for _ in 0..12 {
            let session = SESSIONS[model.below(SESSIONS.len())];
            match model.below(8) {
                0..=2 => model.begin(session),
                3 | 4 if !model.running.is_empty() => {
                    let place = model.below(model.running.len());
                    model.finish(place);
                }
                3..=5 => model.write(session),
                _ => {
                    let file = model.any_file();
                    model.save(file);
                }
            }
        }
        for has_yes in [false, true] {
            successes += SESSIONS.into_iter().filter(|session| model.undo(session, has_yes)).count();
        }
        random = model.random;
    }
    assert!(successes > 0);
}
