//! Notices when a change breaks a JSON, TOML or YAML file.

use std::path::Path;

use serde::de::IgnoredAny;

use super::encoding::as_text;
use crate::text::{line_at, without_bom};

/// Larger files are not checked.
pub(crate) const MAX_CHECKED_BYTES: usize = 4 << 20;

/// The line of the first fault, if there is one.
type Parser = fn(&str) -> Option<usize>;

fn format_of(path: &Path) -> Option<(&'static str, Parser)> {
    Some(match path.extension()?.to_ascii_lowercase().to_str()? {
        "json" => ("JSON", |text| serde_json::from_str::<IgnoredAny>(text).err().map(|error| error.line())),
        "toml" => ("TOML", |text| {
            let error = toml::de::DeTable::parse(text).err()?;
            Some(line_at(text.as_bytes(), error.span().map_or(0, |span| span.start)))
        }),
        "yaml" | "yml" => ("YAML", |text| {
            // Only the grammar is checked. Building values meets limits and types that valid files exceed.
            let error = granit_parser::Parser::new_from_str(text).find_map(Result::err)?;
            (!error.info().contains("limit")).then(|| error.marker().line())
        }),
        _ => return None,
    })
}

/// A note, if the file parsed before and does not now. `old` is asked for only then.
pub(crate) fn breakage<B: AsRef<[u8]>>(path: &Path, new: &[u8], old: impl FnOnce() -> Option<B>) -> Option<String> {
    if new.len() > MAX_CHECKED_BYTES {
        return None;
    }
    let (format, parser) = format_of(path)?;
    let fault = |bytes: &[u8]| parser(without_bom(&String::from_utf8_lossy(&as_text(bytes))));
    let line = fault(new)?;
    let was_valid = old().is_some_and(|old| old.as_ref().len() <= MAX_CHECKED_BYTES && fault(old.as_ref()).is_none());
    was_valid.then(|| format!("the file was valid {format} and no longer parses (line {line})"))
}

pub(crate) fn is_checked(path: &Path) -> bool {
    format_of(path).is_some()
}

#[cfg(test)]
mod tests {
    #[rstest::rstest]
    #[case(format!("a: &a 1\nb: [{}]\n", "*a, ".repeat(500)), false)]
    #[case("[".repeat(2000) + &"]".repeat(2000), false)]
    #[case("a: !Ref b\n? [c]\n: .inf\n---\n".repeat(2000), false)]
    #[case("a: [1\nb: 2\n".into(), true)]
    fn only_invalid_yaml_is_broken(#[case] text: String, #[case] is_broken: bool) {
        assert_eq!(super::breakage("a.yml".as_ref(), text.as_bytes(), || Some("a: 1")).is_some(), is_broken);
    }
}
