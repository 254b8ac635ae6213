//! `setup`: which agents are in use here, and what each of them gets.

use crate::agents::agent::Agent;
use crate::agents::known::AGENTS;
use crate::agents::options::{Confine, Options, Setup};
use crate::guard::Guard;
use crate::sandbox::Level;

/// Those of [`agents_with_a_folder`] that are really there.
pub(crate) fn agents_in_use(guard: &Guard) -> Vec<&'static dyn Agent> {
    agents_with_a_folder(guard).into_iter().filter(|agent| agent.is_present(guard.environment())).collect()
}

pub(crate) fn agents_with_a_folder(guard: &Guard) -> Vec<&'static dyn Agent> {
    AGENTS
        .iter()
        .copied()
        .filter(|agent| agent.spec().home(guard.environment()).is_ok_and(|home| home.is_dir()))
        .collect()
}

/// All that a machine with this level of confinement can give.
pub(crate) fn best_options(level: Level) -> Options {
    // Even with no sandbox, a shell that starts through saferoot has the output of a failing command masked.
    let confine = cfg!(unix).then_some(Confine::At(level));
    Options { project_root: true, confine, or_weaker: confine.is_some(), ..Options::default() }
}

/// What `setup` would choose, less what `given` settles. Roots that are given take the place of the project's.
pub(crate) fn with_defaults(guard: &Guard, given: Setup) -> Setup {
    let mut setup = given;
    setup.options.project_root |= !setup.has_root();
    if setup.options.level().is_none() {
        let best = best_options(crate::command::sandbox(guard).best_level().0);
        setup.options.confine = best.confine;
        setup.options.or_weaker = best.or_weaker;
    }
    setup
}

/// `wanted`, with all that an earlier install was asked for, unless it has roots or policy files of its own.
pub(crate) fn carried_over(wanted: &Setup, earlier: Option<&Setup>) -> Setup {
    let mut setup = wanted.clone();
    if let Some(earlier) = earlier {
        let asked = earlier.options;
        setup.options.dotenv.is_hidden = asked.dotenv.is_hidden;
        setup.options.no_mask |= asked.no_mask;
        setup.options.project_root = asked.project_root || !earlier.has_root();
        // A level that `setup` found is looked for again.
        if asked.level().is_some() && !asked.or_weaker {
            setup.options.confine = asked.confine;
            setup.options.or_weaker = false;
        }
    }
    for flag in ["--root", "--policy"].into_iter().filter(|flag| wanted.values(flag).next().is_none()) {
        for value in earlier.iter().flat_map(|earlier| earlier.values(flag)) {
            setup.command.extend([flag, value].map(str::to_owned));
        }
    }
    setup
}

/// The flags of an earlier install that `new` does without.
pub(crate) fn dropped(earlier: &Setup, new: &Setup) -> Vec<String> {
    let flags = |setup: &Setup| {
        let valued = ["--root", "--policy"]
            .map(|flag| Vec::from_iter(setup.values(flag).map(|value| format!("{flag} {value}"))));
        [valued.concat(), setup.options.words()].concat()
    };
    flags(earlier).into_iter().filter(|flag| !flags(new).contains(flag)).collect()
}
