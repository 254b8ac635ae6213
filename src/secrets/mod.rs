//! What looks secret, and the one masker that replaces it with `[masked:KEY]`. Nothing here calls the system.

mod finder;
mod known;
pub(crate) mod log_mask;
mod masker;
mod named;
mod needles;
mod noise;
mod pairs;
mod probe;
mod random;
pub(crate) mod redactions;
mod scan;
mod settings;
mod shapes;
mod spellings;
mod stream;
#[cfg(test)]
mod tests;
#[cfg(feature = "approvals")]
mod typed;
mod values;

pub(crate) use self::known::Known;
pub(crate) use self::masker::{Layout, Masker};
pub(crate) use self::named::secret_assignments;
pub(crate) use self::random::looks_random;
pub(crate) use self::settings::{mask_for, secret_settings};
pub(crate) use self::stream::Stream;
pub(crate) use self::values::is_secret_name;
pub(crate) use self::values::secret_parts;
