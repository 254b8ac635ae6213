//! `file:` URIs, in which MCP names folders and resources. A general URL parser would bring Unicode's tables along.

use std::path::{MAIN_SEPARATOR, Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b':').remove(b'-').remove(b'_').remove(b'.');

/// The path that a URI names on this machine. Some clients send a plain path, which stays as it is.
pub(crate) fn to_path(uri: &str) -> Option<PathBuf> {
    let Some((_, rest)) = uri.split_once(':').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("file")) else {
        return Some(uri.into());
    };
    let rest = rest.split(['?', '#']).next()?;
    // Clients on Windows often leave out the third slash of `file:///C:/a`.
    let on_drive = rest.strip_prefix("//").filter(|path| cfg!(windows) && path.get(1..2) == Some(":"));
    let mended = on_drive.map(|path| format!("///{path}"));
    let rest = mended.as_deref().unwrap_or(rest);
    let (host, path) = match rest.strip_prefix("//") {
        Some(place) => place.split_at(place.find('/')?),
        None => ("", rest),
    };
    let spelled = match (host.is_empty() || host.eq_ignore_ascii_case("localhost"), cfg!(windows)) {
        (true, false) => path,
        // A slash comes before the drive.
        (true, true) => path.trim_start_matches('/'),
        (false, true) => rest,
        (false, false) => return None,
    };
    Some(crate::sys::path_from_bytes(&percent_decode_str(spelled).collect::<Vec<_>>()).into_owned())
}

/// The URI of an absolute path.
pub(crate) fn of(path: &Path) -> String {
    let with_slashes = |&byte: &u8| if char::from(byte) == MAIN_SEPARATOR { b'/' } else { byte };
    let bytes: Vec<_> = path.as_os_str().as_encoded_bytes().iter().map(with_slashes).collect();
    let start = match bytes[..] {
        [b'/', b'/', ..] if cfg!(windows) => "file:",
        [b'/', ..] => "file://",
        _ => "file:///",
    };
    format!("{start}{}", percent_encode(&bytes, ESCAPED))
}

#[cfg(all(test, unix))]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("file:///a/s%20b", Some("/a/s b"))]
    #[case("FILE://LocalHost/a?query#part", Some("/a"))]
    #[case("file:/a", Some("/a"))]
    #[case("/a/100%25", Some("/a/100%25"))]
    #[case("file://elsewhere/a", None)]
    #[case("file://", None)]
    fn a_uri_names_a_local_path(#[case] uri: &str, #[case] path: Option<&str>) {
        assert_eq!(to_path(uri), path.map(PathBuf::from));
    }

    #[test]
    fn any_name_comes_back() {
        let path = crate::sys::path_from_bytes(b"/a b/100%?#\\caf\xe9.bin").into_owned();
        assert_eq!(of(&path), "file:///a%20b/100%25%3F%23%5Ccaf%E9.bin");
        assert_eq!(to_path(&of(&path)), Some(path));
    }
}
