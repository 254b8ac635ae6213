//! Trusting a project's policy, and taking that back.

use super::user_file;
use crate::environment::Environment;
use crate::error::{Code, Failure};
use crate::policy::Loosening;
use crate::resolve::{parse_trust_record, trust_file, user_policy};
use crate::text::utf8;

/// Records the texts that were read, so a file that has changed since then is not trusted.
pub(crate) fn record(environment: &Environment, policies: &[Loosening], is_trusted: bool) -> Result<(), Failure> {
    let user = user_policy(environment).ok_or_else(|| Failure::new(Code::Config, "set HOME or XDG_CONFIG_HOME"))?;
    user_file::update(&trust_file(&user), |text| {
        let mut record = parse_trust_record(text)?;
        for policy in policies {
            let place = utf8(&policy.file).into_string();
            if is_trusted {
                record.insert(place, policy.sha256.clone());
            } else {
                record.remove(&place);
            }
        }
        Ok((!record.is_empty()).then(|| format!("{:#}\n", serde_json::json!(record))))
    })
}
