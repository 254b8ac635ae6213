//! A credential for its own program. The kernel cannot tell the programs of one line apart, so a line gets the
//! credential only if nothing else on it could read that.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde::Deserialize;

use super::trusted;
use crate::approvals::{Call, Grant, Outline, Place, Reach};
use crate::decision::Access;
use crate::policy::ProgramGrant;
use crate::project::{Project, Repository, granted_places};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Known {
    companions: String,
    printers: String,
    wandering: String,
    helpers: String,
    program: BTreeMap<String, Ways>,
}

#[derive(Deserialize, Default)]
#[serde(deny_unknown_fields, default)]
struct Ways {
    subcommands: String,
    unless: String,
    starts: String,
    hooks: String,
}

static KNOWN: LazyLock<Known> =
    LazyLock::new(|| toml::from_str(include_str!("programs.toml")).expect("programs.toml is tested"));

fn fits(list: &str, word: &str) -> bool {
    list.split_whitespace()
        .any(|listed| listed.strip_suffix('*').map_or(listed == word, |start| word.starts_with(start)))
}

fn has_word(call: &Call, list: &str) -> bool {
    call.words.iter().skip(1).any(|word| fits(list, word))
}

fn name_of(call: &Call) -> &str {
    call.words.first().map_or("", |program| program.rsplit('/').next().unwrap_or_default())
}

/// What a line gets for its programs.
#[derive(Default)]
pub(crate) struct ForPrograms {
    pub(crate) files: Vec<Grant>,
    pub(in crate::sandbox) sockets: Vec<PathBuf>,
}

struct Line<'a> {
    project: &'a Project,

    wanted: Vec<&'a ProgramGrant>,
    writable: Vec<PathBuf>,
}

pub(in crate::sandbox) fn for_programs(project: &Project, outline: &Outline) -> ForPrograms {
    let (policy, calls) = (project.policy(), outline.calls.as_deref().unwrap_or_default());
    let wanted =
        Vec::from_iter(policy.run.program.iter().filter(|grant| calls.iter().any(|call| name_of(call) == grant.name)));
    if wanted.is_empty() {
        return ForPrograms::default();
    }
    let resolve = |texts: &[String]| {
        trusted(
            project,
            &Vec::from_iter(texts.iter().filter_map(|text| granted_places(project.environment(), text)).flatten()),
        )
    };
    let writable = [project.writable(), vec!["/tmp".into(), "/dev/shm".into()]].concat();
    let line = Line { project, wanted, writable };
    // A variable can put any code into any program.
    if outline.sets_variables || !calls.iter().all(|call| line.is_known(call)) {
        return ForPrograms::default();
    }
    let mut granted = ForPrograms::default();
    for grant in &line.wanted {
        let reach = if policy.users_run.program.contains(grant) { Reach::OwnRuleEvenLocked } else { Reach::OwnRule };
        granted.sockets.extend(resolve(&grant.sockets));
        for (texts, access) in [(&grant.read, Access::Read), (&grant.write, Access::Write)] {
            granted.files.extend(resolve(texts).into_iter().map(|path| Grant {
                place: Place::Path(path),
                access,
                reach,
            }));
        }
    }
    let credentials = Vec::from_iter(
        granted.files.iter().filter_map(|grant| if let Place::Path(path) = &grant.place { Some(path) } else { None }),
    );
    let has_planted_helper = KNOWN.helpers.split(' ').any(|name| line.is_plantable(name, project.cwd()));
    if has_planted_helper || calls.iter().any(|call| line.starts_programs(call) || line.may_read(call, &credentials)) {
        granted.files.clear();
    }
    granted
}

impl Line<'_> {
    fn is_writable(&self, path: &Path) -> bool {
        let real = self.project.resolved(path);
        self.writable.iter().any(|folder| path.starts_with(folder) || real.starts_with(folder))
    }

    /// Whether the file that a name would start is one that a command could have written.
    fn is_plantable(&self, name: &str, cwd: &Path) -> bool {
        if name.contains('/') {
            return self.is_writable(&cwd.join(name));
        }
        let folders = std::env::split_paths(self.project.environment().var("PATH").unwrap_or_default());
        folders
            .map(|folder| cwd.join(folder).join(name))
            .find(|file| file.is_file())
            .is_some_and(|file| self.is_writable(&file))
    }

    fn has_grant(&self, call: &Call) -> bool {
        self.wanted.iter().any(|grant| grant.name == name_of(call))
    }

    fn is_known(&self, call: &Call) -> bool {
        let (Some(cwd), name) = (&call.cwd, name_of(call)) else { return false };
        let is_listed = call.is_plain || self.has_grant(call) || name == "git" || fits(&KNOWN.companions, name);
        is_listed
            && !call
                .words
                .first()
                .is_some_and(|program| program.contains(['$', '`', '*']) || self.is_plantable(program, cwd))
    }

    fn starts_programs(&self, call: &Call) -> bool {
        let Some(ways) = KNOWN.program.get(name_of(call)) else { return false };
        let is_usual =
            ways.subcommands.is_empty() || fits(&ways.subcommands, &call.subcommand) || has_word(call, &ways.unless);
        // `git switch -c` and `git commit -c` set nothing.
        let is_plain_git =
            name_of(call) == "git" && call.words.get(1) == Some(&call.subcommand) && call.subcommand != "clone";
        let is_own_option = |word: &&String| is_plain_git && *word == "-c";
        let has_start =
            call.words.iter().skip(1).filter(|word| !is_own_option(word)).any(|word| fits(&ways.starts, word));
        !is_usual || has_start || (has_word(call, &ways.hooks) && self.has_writable_hooks(call))
    }

    /// Those of the repository that it works in, and of one that it pushes to by its path.
    fn has_writable_hooks(&self, call: &Call) -> bool {
        let Some(cwd) = &call.cwd else { return true };
        let is_active = |hooks: PathBuf| {
            let mut names = std::fs::read_dir(&hooks).into_iter().flatten().flatten().map(|entry| entry.file_name());
            self.is_writable(&hooks) && names.any(|name| !name.as_encoded_bytes().ends_with(b".sample"))
        };
        let mut folders =
            call.words.iter().map(|word| cwd.join(word)).filter(|folder| folder.is_dir()).chain([cwd.clone()]);
        folders.any(|folder| {
            let by_settings = |repository: Repository| match self.project.hooks_path(&repository) {
                Some(hooks) => self.is_writable(&hooks),
                None => is_active(repository.shared.join("hooks")),
            };
            (folder.join("objects").is_dir() && is_active(folder.join("hooks")))
                || Repository::around(&folder).is_some_and(by_settings)
        })
    }

    fn may_read(&self, call: &Call, credentials: &[&PathBuf]) -> bool {
        let (Some(cwd), name) = (&call.cwd, name_of(call)) else { return true };
        let reaches = |text: &str| {
            let path = self.project.resolved(&if text.starts_with('~') { PathBuf::from(text) } else { cwd.join(text) });
            credentials.iter().any(|credential| credential.starts_with(&path) || path.starts_with(credential))
        };
        if call.redirections.iter().any(|target| reaches(target)) {
            return true;
        }
        if fits(&KNOWN.printers, name) || name == "cd" {
            return false;
        }
        let is_trusted = self.has_grant(call) || name == "git";
        let wanders = !is_trusted && (!call.is_literal || has_word(call, &KNOWN.wandering) || name == "diff");
        // ssh names its own key.
        let words =
            call.words.windows(2).filter(|pair| !(name == "ssh" && pair[0] == "-i")).map(|pair| pair[1].as_str());
        let mut paths = words
            .filter(|word| word.len() < 4096)
            .flat_map(|word| [word, word.rsplit(['=', '@']).next().unwrap_or(word)]);
        wanders || (!is_trusted && reaches(".")) || paths.any(|path| !path.is_empty() && reaches(path))
    }
}
