//! What looks secret, and the one masker that replaces it with `[masked:KEY]`. Nothing here calls the system.

mod masker;
mod needles;
mod probe;
mod random;
mod scan;
mod shapes;
mod spellings;
pub(crate) mod stand_in;
mod stream;
#[cfg(test)]
mod tests;
#[cfg(feature = "approvals")]
mod typed;
mod values;

pub(crate) use self::masker::{Known, Layout, Masker};
pub(crate) use self::random::looks_random;
pub(crate) use self::stream::Stream;
pub(crate) use self::values::is_secret_name;
