//! The record of which project policies the user has trusted. It lies beside the user's policy, under a locked rule.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::error::{At, Code, Failure};
use crate::policy::Source;
use crate::sys;
use crate::text::{sha256_hex, utf8, without_bom};

const MAX_RECORD_BYTES: u64 = 8 << 20;

/// Each policy file's place, and the SHA-256 of the text that was trusted there.
pub(crate) type TrustRecord = BTreeMap<String, String>;

pub(crate) fn trust_file(user_policy: &Path) -> PathBuf {
    user_policy.with_file_name("trusted.json")
}

pub(crate) fn parse_trust_record(text: Option<&str>) -> Result<TrustRecord, Failure> {
    let text = text.map(without_bom).filter(|text| !text.trim().is_empty());
    serde_json::from_str(text.unwrap_or("{}")).map_err(|error| {
        let advice = "delete it, and run `saferoot trust` again in each project";
        Failure::new(Code::Config, format!("line {}: this is no record of trusted policies; {advice}", error.line()))
    })
}

pub(super) fn mark_trusted(projects: &mut [Source], user_policy: &Path) -> Result<(), Failure> {
    if projects.is_empty() {
        return Ok(());
    }
    let file = trust_file(user_policy);
    let text = sys::read_settings(&file, MAX_RECORD_BYTES)
        .map_err(|error| Failure::new(Code::Config, format!("cannot be read: {error}")).at(&file))?;
    let record = parse_trust_record(text.as_deref()).at(&file)?;
    for source in projects {
        let trusted = source.origin.path().and_then(|place| record.get(utf8(place).as_str()));
        source.is_trusted = trusted.is_some_and(|sha256| *sha256 == sha256_hex(source.text.as_bytes()));
    }
    Ok(())
}
