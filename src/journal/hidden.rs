//! The kept versions of files that the agent could not read.

use std::path::{Path, PathBuf};

use super::{Journal, Version, hash_from_hex};
use crate::error::Failure;
use crate::sys::path_from_bytes;

impl Journal {
    /// Newest first, for the paths that `is_wanted`.
    pub(crate) fn hidden_versions(
        &self,
        is_wanted: impl Fn(&Path) -> bool,
        most: usize,
    ) -> Result<Vec<(PathBuf, Version)>, Failure> {
        let query = "SELECT path, file FROM steps WHERE unseen = 1 AND file IS NOT NULL
                     GROUP BY path, file ORDER BY max(change) DESC";
        let rows: Vec<(Vec<u8>, String)> = self.read(|connection| {
            let mut statement = connection.prepare_cached(query)?;
            Ok(statement.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?.collect::<Result<_, _>>()?)
        })?;
        let named = rows.iter().filter_map(|(path, file)| Some((path_from_bytes(path), hash_from_hex(file)?)));
        let mut versions = Vec::new();
        for (path, hash) in named.filter(|(path, _)| is_wanted(path)).take(most) {
            versions.extend(self.version(&hash)?.map(|version| (path.into_owned(), version)));
        }
        Ok(versions)
    }
}
