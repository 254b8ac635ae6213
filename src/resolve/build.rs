//! Makes a resolver: finds its roots on the disk, and loads the policy that applies there.

use std::path::{Path, PathBuf};

use super::locate::{self, Follow, locate};
use super::other_names::OtherNames;
use super::respell::Spellings;
use super::{Resolver, added_roots, load};
use crate::decision::Access;
use crate::environment::{Environment, SAFE_ROOT_VARIABLE};
use crate::error::{At, Code, Failure};
use crate::policy::Roots;

/// Roots as the caller named them.
#[derive(Debug, Clone)]
pub(crate) struct Limit {
    pub(crate) source: String,
    pub(crate) access: Access,
    pub(crate) folders: Vec<PathBuf>,
    /// The project whose added roots join the folders.
    pub(crate) project: Option<PathBuf>,
}

impl Resolver {
    pub(crate) fn new(
        mut environment: Environment,
        working_directory: Option<PathBuf>,
        mut limits: Vec<Limit>,
        policy_files: &[PathBuf],
    ) -> Result<Self, Failure> {
        if !environment.cwd.is_absolute() {
            return Err(Failure::new(Code::InvalidInput, "the working directory must be absolute").at(&environment.cwd));
        }
        let folders = environment.paths(SAFE_ROOT_VARIABLE);
        if !folders.is_empty() {
            limits.insert(
                0,
                Limit { source: SAFE_ROOT_VARIABLE.to_owned(), access: Access::Write, folders, project: None },
            );
        }
        for limit in &mut limits {
            let added = limit.project.as_ref().map(|project| added_roots::of(project, &environment)).transpose()?;
            limit.folders.extend(added.into_iter().flatten().filter(|folder| added_roots::is_in_force(folder)));
        }
        let use_openat2 = environment.text("SAFEROOT_RESOLVER") != Some("walk");
        let mut spellings = Spellings::default();
        // Rules are anchored at the homes, so their drive letters come first.
        if cfg!(windows) {
            for home in environment.homes().iter().chain(&environment.hermes_homes()) {
                if let Ok(located) = locate(home, Follow::All, use_openat2) {
                    spellings.settle(&located.path);
                }
            }
        }
        let mut resolve = |folder: &PathBuf| {
            if folder.as_os_str().is_empty() {
                return Err(Failure::new(Code::InvalidInput, "a root cannot be an empty path"));
            }
            Ok(spellings.settle(&locate(&environment.absolute(folder), Follow::All, use_openat2).at(folder)?.path))
        };
        let mut roots = Vec::new();
        let mut ways_to_roots = Vec::new();
        for limit in &limits {
            let folders = limit.folders.iter().map(&mut resolve).collect::<Result<_, _>>()?;
            for folder in &limit.folders {
                let way = locate::way_to(&environment.absolute(folder), use_openat2);
                ways_to_roots.extend(way.into_iter().map(|path| (path, roots.len())));
            }
            roots.push(Roots { can_grow: limit.project.is_some(), ..Roots::new(&limit.source, limit.access, folders) });
        }
        let mut root_folders: Vec<PathBuf> = roots.iter().flat_map(|roots| roots.exact.iter().cloned()).collect();
        root_folders.sort();
        root_folders.dedup();
        let directories: Vec<PathBuf> =
            [&environment.cwd].into_iter().chain(&working_directory).map(resolve).collect::<Result<_, _>>()?;
        for (path, _) in &mut ways_to_roots {
            *path = spellings.of(path, path.parent().unwrap_or(path)).unwrap_or_else(|| path.clone());
        }
        let named: Vec<PathBuf> = policy_files.iter().map(|file| environment.absolute(file)).collect();
        let projects = [&directories[..], &root_folders].concat();
        let policy = load::load(&environment, &projects, &named)?;
        environment.cwd = directories.last().cloned().unwrap_or(environment.cwd);
        Ok(Self {
            environment,
            policy,
            roots,
            root_folders,
            ways_to_roots,
            projects,
            other_names: OtherNames::default(),
            spellings,
            use_openat2,
        })
    }

    /// The same rules, with these resolved folders among the roots for writing.
    pub(crate) fn also_writing(&self, folders: &[PathBuf]) -> Self {
        let widen = |roots: &Roots| match roots.access {
            Access::Write => Roots::new(&roots.source, roots.access, [&roots.exact[..], folders].concat()),
            Access::Read => roots.clone(),
        };
        Self {
            environment: self.environment.clone(),
            policy: self.policy.clone(),
            roots: self.roots.iter().map(widen).collect(),
            root_folders: [&self.root_folders[..], folders].concat(),
            ways_to_roots: self.ways_to_roots.clone(),
            projects: self.projects.clone(),
            other_names: OtherNames::default(),
            spellings: Spellings::default(),
            use_openat2: self.use_openat2,
        }
    }

    /// With no rules and no roots, for the user's own changes to a settings file.
    pub(crate) fn without_rules(file: &Path) -> Result<Self, Failure> {
        let environment = Environment::new(file.parent().unwrap_or(file));
        let policy = crate::policy::Draft::default().compile(&crate::policy::Anchors::default())?;
        Ok(Self {
            environment,
            policy,
            roots: Vec::new(),
            root_folders: Vec::new(),
            ways_to_roots: Vec::new(),
            projects: Vec::new(),
            other_names: OtherNames::default(),
            spellings: Spellings::default(),
            use_openat2: true,
        })
    }
}
