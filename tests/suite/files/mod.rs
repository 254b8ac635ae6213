//! The library's verbs and verdicts on real files. Most need no feature.

#[cfg(all(feature = "cli", unix))]
mod library;
#[cfg(all(feature = "journal", unix))]
mod patches;
#[cfg(unix)]
mod paths;
#[cfg(unix)]
mod races;
#[cfg(unix)]
mod reasons;
mod text_files;
#[cfg(unix)]
mod tree;
#[cfg(unix)]
mod writes;
