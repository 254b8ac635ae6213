//! Applies a layout to the calling process: namespaces and mounts, then no capabilities, then Landlock.
//!
//! The order is what makes it hold. Mounts need the capabilities that a new user namespace gives, so
//! they come first. Those same capabilities could lift a mount again, so they go next, bounding set
//! included. Landlock comes last: it forbids any further mount, and a namespace that the command makes
//! for itself gets ours locked together. Whatever was opened before all this would lead beneath the
//! mounts, so the working directory is entered again and inherited descriptors are closed.

use std::fmt::Display;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};

use landlock::{
    ABI, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, PathFd, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetStatus, Scope,
};
use nix::libc;
use nix::sched::CloneFlags;
use rustix::fs::CWD;
use rustix::mount::{self, MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags};
use rustix::thread::{CapabilitySet, CapabilitySets};

use super::stand_ins;
use crate::project::outermost;
use crate::sandbox::invocation::Level;
use crate::sandbox::plan::layout::Layout;
use crate::sandbox::plan::stand_in::StandIn;
use crate::sys::{Kind, Stat};

const NEWEST: ABI = ABI::V9;
const COPY: OpenTreeFlags =
    OpenTreeFlags::OPEN_TREE_CLONE.union(OpenTreeFlags::OPEN_TREE_CLOEXEC).union(OpenTreeFlags::AT_SYMLINK_NOFOLLOW);
const DEVICES: [&str; 8] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/ptmx", "/dev/pts"];
const NO_NAMESPACES: &str = "user namespaces are blocked. On Ubuntu 24.04, give saferoot an AppArmor \
    profile with `userns,`; in Docker, use a seccomp profile that allows unshare";
const NO_LANDLOCK: &str = "the kernel lacks the Landlock that this needs: Linux 5.19 or later, and 6.2 for level writes, \
    with landlock among the `lsm=` boot parameters";

fn context<T>(result: Result<T, impl Display>, step: &str, path: &Path) -> Result<T, String> {
    result.map_err(|error| format!("cannot {step} {} ({error})", crate::text::utf8(path)))
}

/// Why the child could not confine itself. It crosses a pipe to the parent.
#[derive(serde::Serialize, serde::Deserialize)]
pub(super) enum Obstacle {
    NoNamespaces(String),
    Other(String),
}

pub(super) struct Confinement {
    layout: Layout,
    temp: PathBuf,
    cwd: PathBuf,
    ruleset: Option<RulesetCreated>,
}

impl Confinement {
    /// Does all that can be done before the fork.
    pub(super) fn prepare(layout: &Layout, temp: &Path, cwd: &Path) -> Result<Self, String> {
        let (stdin, stdout, stderr) = (io::stdin(), io::stdout(), io::stderr());
        let streams = [stdin.as_fd(), stdout.as_fd(), stderr.as_fd()];
        if streams.iter().any(|stream| kind_of(*stream) == Some(Kind::Folder)) {
            return Err("a standard stream is a directory, and would lead past what is hidden".to_owned());
        }
        let ruleset =
            landlock_rules(layout, temp, cwd, &streams[1..]).map_err(|error| format!("{NO_LANDLOCK} ({error})"))?;
        Ok(Self { layout: layout.clone(), temp: temp.to_owned(), cwd: cwd.to_owned(), ruleset: Some(ruleset) })
    }

    /// For a process with one thread, which is about to exec.
    pub(super) fn enter(&mut self) -> Result<(), Obstacle> {
        if self.layout.level == Level::Full {
            enter_namespaces().map_err(|error| Obstacle::NoNamespaces(format!("{NO_NAMESPACES} ({error})")))?;
        }
        self.restrict().map_err(Obstacle::Other)
    }

    fn restrict(&mut self) -> Result<(), String> {
        if self.layout.level == Level::Full {
            let stand_ins = self.make_stand_ins()?;
            self.grant_writes()?;
            self.cover(&stand_ins)?;
            self.replace_tmp()?;
            // The old working directory lies beneath the mounts.
            context(std::env::set_current_dir(&self.cwd), "enter", &self.cwd)?;
        }
        drop_capabilities().map_err(|error| format!("cannot drop capabilities ({error})"))?;
        let status = self
            .ruleset
            .take()
            .ok_or(NO_LANDLOCK)?
            .restrict_self()
            .map_err(|error| format!("{NO_LANDLOCK} ({error})"))?;
        if status.ruleset == RulesetStatus::NotEnforced || !status.no_new_privs {
            return Err(NO_LANDLOCK.to_owned());
        }
        close_inherited_descriptors().map_err(|error| format!("cannot close inherited descriptors ({error})"))
    }

    /// Makes everything read-only, and lays writable copies of the granted folders on top.
    ///
    /// A name that is a mount point anywhere in the namespace cannot be renamed or removed. So the
    /// pins go on the tree underneath, where they hold without making renames between folders fail.
    fn grant_writes(&self) -> Result<(), String> {
        let top_level = |path: &PathBuf| {
            path.ancestors().find(|above| above.parent() == Some(Path::new("/"))).map(Path::to_path_buf)
        };
        let folders = match &self.layout.writable {
            Some(folders) => outermost(folders.iter().chain([&self.temp]).cloned()),
            None => outermost(self.layout.pinned.iter().filter_map(top_level).filter(|top| !top.is_symlink())),
        };
        let copies = folders.iter().map(|folder| copy_of(folder)).collect::<Result<Vec<_>, _>>()?;
        // Deepest first, so that each needs no copy of the others.
        for path in self.layout.pinned.iter().rev().filter(|path| !folders.contains(path)) {
            attach(&copy_of(path)?, path)?;
        }
        if self.layout.writable.is_some() {
            context(
                File::open("/").and_then(|root| restrict(root.as_fd(), libc::MOUNT_ATTR_RDONLY)),
                "make read-only",
                Path::new("/"),
            )?;
        }
        for (copy, folder) in copies.iter().zip(&folders) {
            attach(copy, folder)?;
        }
        Ok(())
    }

    fn stand_ins(&self) -> impl Iterator<Item = (String, (&PathBuf, &StandIn))> {
        let hidden = self.layout.hidden.iter().map(|(path, stand_in)| (path, stand_in));
        (0..).map(|number: usize| number.to_string()).zip(hidden.chain(&self.layout.replaced))
    }

    /// Returns their folder. A mount can only be copied while it is attached, so theirs goes under the temp folder.
    fn make_stand_ins(&self) -> Result<File, String> {
        let temp = copy_of(&self.temp)?;
        let flags = MountFlags::NODEV | MountFlags::NOSUID;
        context(mount::mount("saferoot", &self.temp, "tmpfs", flags, c"mode=700"), "mount on", &self.temp)?;
        let folder = context(File::open(&self.temp), "open", &self.temp)?;
        for (name, (path, stand_in)) in self.stand_ins() {
            context(stand_ins::make(&folder, &name, stand_in), "make a placeholder for", path)?;
        }
        // A copy of a read-only mount is read-only.
        context(restrict(folder.as_fd(), libc::MOUNT_ATTR_RDONLY), "make read-only", &self.temp)?;
        attach(&temp, &self.temp)?;
        Ok(folder)
    }

    fn cover(&self, stand_ins: &File) -> Result<(), String> {
        for path in self.layout.read_only.iter().filter(|path| !self.layout.replaced.contains_key(*path)) {
            let copy = copy_of(path)?;
            context(restrict(copy.as_fd(), libc::MOUNT_ATTR_RDONLY), "make read-only", path)?;
            attach(&copy, path)?;
        }
        for (name, (path, _)) in self.stand_ins().filter(|(_, (path, _))| path.symlink_metadata().is_ok()) {
            attach(&context(mount::open_tree(stand_ins, name, COPY), "hide", path)?, path)?;
        }
        Ok(())
    }

    fn replace_tmp(&self) -> Result<(), String> {
        let Some(kept) = &self.layout.kept_in_tmp else { return Ok(()) };
        let copies =
            kept.iter().map(|path| Ok((path, path.is_dir(), copy_of(path)?))).collect::<Result<Vec<_>, String>>()?;
        attach(&copy_of(&self.temp)?, Path::new("/tmp"))?;
        for (path, is_folder, copy) in copies {
            context(make_mount_point(path, is_folder), "keep", path)?;
            attach(&copy, path)?;
        }
        Ok(())
    }
}

/// In a session's temp folder there may be one already, or whatever a command left under that name.
fn make_mount_point(path: &Path, is_folder: bool) -> io::Result<()> {
    let fits = || path.symlink_metadata().is_ok_and(|found| if is_folder { found.is_dir() } else { found.is_file() });
    if fits() {
        return Ok(());
    }
    let _ = std::fs::remove_file(path);
    let made = if is_folder { std::fs::create_dir(path) } else { File::create_new(path).map(drop) };
    // Another command of the session may have been quicker.
    if fits() { Ok(()) } else { made }
}

fn kind_of(descriptor: BorrowedFd<'_>) -> Option<Kind> {
    Some(Stat::of_file(&descriptor.try_clone_to_owned().ok()?.into()).ok()?.kind)
}

fn landlock_rules(
    layout: &Layout,
    temp: &Path,
    cwd: &Path,
    outputs: &[BorrowedFd<'_>],
) -> Result<RulesetCreated, landlock::RulesetError> {
    let readable = super::readable::beside(&layout.unreadable);
    let reading = if readable.is_some() { AccessFs::ReadFile.into() } else { BitFlags::empty() };
    let all = AccessFs::from_write(NEWEST) | AccessFs::ResolveUnix | reading;
    // At level `full` the read-only mounts refuse truncation, which Landlock controls only from its third version.
    let least = if layout.level == Level::Full { ABI::V2 } else { ABI::V3 };
    let required = Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_write(least))?;
    let mut ruleset = required
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(all)?
        .scope(Scope::AbstractUnixSocket)?
        .create()?;
    let everywhere = [cwd.to_owned(), PathBuf::from("/tmp")];
    let folders = layout
        .writable
        .as_deref()
        .unwrap_or(&everywhere)
        .iter()
        .map(PathBuf::as_path)
        .chain([temp])
        .chain(DEVICES.map(Path::new));
    let mut rules: Vec<(&Path, BitFlags<AccessFs>)> = folders.map(|path| (path, all)).collect();
    if layout.writable.is_none() {
        rules.push((Path::new("/"), all & !AccessFs::ResolveUnix));
    }
    if layout.shares_tmp {
        rules.push((Path::new("/tmp"), all & !AccessFs::ResolveUnix));
    }
    rules.extend(readable.iter().flatten().map(|path| (path.as_path(), reading)));
    rules.extend(layout.sockets.iter().map(|socket| (socket.as_path(), AccessFs::ResolveUnix.into())));
    for (opened, access) in rules.into_iter().filter_map(|(path, access)| Some((PathFd::new(path).ok()?, access))) {
        ruleset = ruleset.add_rule(PathBeneath::new(opened, access))?;
    }
    // `> /dev/stdout` opens the file behind the stream again.
    for output in outputs.iter().filter(|output| kind_of(**output) == Some(Kind::File)) {
        if let Ok(opened) = PathFd::new(format!("/proc/self/fd/{}", output.as_raw_fd()))
            && output_has_name(*output)
        {
            ruleset = ruleset.add_rule(PathBeneath::new(opened, AccessFs::WriteFile | AccessFs::Truncate))?;
        }
    }
    Ok(ruleset)
}

/// Landlock takes no rule for an anonymous file, and needs none.
fn output_has_name(output: BorrowedFd<'_>) -> bool {
    rustix::fs::fstat(output).is_ok_and(|stat| stat.st_nlink > 0)
}

fn enter_namespaces() -> io::Result<()> {
    let (user, group) = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
    nix::sched::unshare(CloneFlags::CLONE_NEWUSER | CloneFlags::CLONE_NEWNS)?;
    std::fs::write("/proc/self/setgroups", "deny")?;
    std::fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
    std::fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    Ok(mount::mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?)
}

/// A detached copy of the mounts at and beneath a path. A link is taken as itself.
fn copy_of(path: &Path) -> Result<OwnedFd, String> {
    context(mount::open_tree(CWD, path, COPY | OpenTreeFlags::AT_RECURSIVE), "copy the mount at", path)
}

fn attach(copy: &OwnedFd, path: &Path) -> Result<(), String> {
    context(mount::move_mount(copy, "", CWD, path, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH), "mount on", path)
}

/// Sets attributes on a mount and on all beneath it.
fn restrict(mount: BorrowedFd<'_>, attributes: u64) -> io::Result<()> {
    let request = libc::mount_attr { attr_set: attributes, attr_clr: 0, propagation: 0, userns_fd: 0 };
    let flags = libc::AT_EMPTY_PATH | libc::AT_RECURSIVE;
    // SAFETY: no crate wraps mount_setattr. It only reads the path and the request, whose size is given.
    let result = unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            mount.as_raw_fd(),
            c"".as_ptr(),
            flags,
            &raw const request,
            size_of_val(&request),
        )
    };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// Without this, root could lift a mount. An emptied bounding set keeps exec from giving them back.
fn drop_capabilities() -> io::Result<()> {
    if rustix::thread::capabilities(None)?.effective.contains(CapabilitySet::SETPCAP) {
        for capability in (0..u64::BITS).map(|bit| CapabilitySet::from_bits_retain(1 << bit)) {
            match rustix::thread::remove_capability_from_bounding_set(capability) {
                // Past the last one that this kernel has.
                Err(rustix::io::Errno::INVAL) => break,
                other => other?,
            }
        }
    }
    let none = CapabilitySet::empty();
    Ok(rustix::thread::set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?)
}

/// An inherited directory would lead past every mount.
fn close_inherited_descriptors() -> io::Result<()> {
    // SAFETY: no crate wraps close_range. With this flag it closes nothing before exec, so no handle dangles.
    let result = unsafe { libc::syscall(libc::SYS_close_range, 3u32, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
