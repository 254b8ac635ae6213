//! Spellings that cannot name a file, found before the disk is touched.

const MAX_PATH_BYTES: usize = 4096;
const MAX_NAME_BYTES: usize = 255;

/// Why `path` is no usable path, by Windows' conventions or by those of other systems.
pub(crate) fn fault(path: &[u8], windows: bool) -> Option<&'static str> {
    let mut names = path.split(|&byte| byte == b'/' || (windows && byte == b'\\'));
    if path.is_empty() {
        Some("the path is empty")
    } else if path.contains(&0) {
        Some("the path holds a NUL byte")
    } else if path.len() > MAX_PATH_BYTES {
        Some("the path is longer than 4096 bytes")
    } else if path.len() > MAX_NAME_BYTES && names.any(|name| name.len() > MAX_NAME_BYTES) {
        Some("a name in the path is longer than 255 bytes")
    } else if windows {
        windows_fault(&String::from_utf8_lossy(path))
    } else if looks_like_windows(path) {
        Some("this is a Windows path, and here it would become one odd file name")
    } else {
        None
    }
}

/// Starts with a drive, a share or a device prefix.
fn looks_like_windows(path: &[u8]) -> bool {
    matches!(path, [b'a'..=b'z' | b'A'..=b'Z', b':', b'\\' | b'/', ..])
        || path.starts_with(br"\\")
        || path.starts_with(br"\??\")
}

/// Windows reads each of these as some other file than the one spelled.
fn windows_fault(path: &str) -> Option<&'static str> {
    let path = path.replace('/', "\\");
    if [r"\\?\", r"\\.\", r"\??\"].iter().any(|prefix| path.starts_with(prefix)) {
        return Some("device and verbatim paths are not accepted");
    }
    let after_drive = match path.as_bytes() {
        [drive, b':', b'\\', ..] if drive.is_ascii_alphabetic() => &path[2..],
        _ => &path,
    };
    after_drive.split('\\').filter(|name| !matches!(*name, "" | "." | "..")).find_map(|name| {
        if name.contains(':') {
            Some("a colon names a data stream or a drive's own directory")
        } else if name.ends_with(['.', ' ']) {
            Some("Windows drops a dot or space at the end of a name")
        } else if is_device(name) {
            Some("the name is reserved for a device")
        } else if is_short_name(name) {
            Some("a short (8.3) name can stand for any long one")
        } else {
            None
        }
    })
}

fn stem(name: &str) -> &str {
    name.split('.').next().unwrap_or(name).trim_end()
}

fn is_device(name: &str) -> bool {
    let stem = stem(name).to_ascii_uppercase();
    let port = stem.strip_prefix("COM").or_else(|| stem.strip_prefix("LPT"));
    matches!(stem.as_str(), "CON" | "PRN" | "AUX" | "NUL" | "CONIN$" | "CONOUT$")
        || port.is_some_and(|number| number.chars().count() == 1 && "0123456789¹²³".contains(number))
}

fn is_short_name(name: &str) -> bool {
    let numbered = |(_, number): (&str, &str)| !number.is_empty() && number.bytes().all(|byte| byte.is_ascii_digit());
    stem(name).len() <= 8 && stem(name).rsplit_once('~').is_some_and(numbered)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::fault;

    #[rstest]
    fn windows_refuses(
        #[values(
            r".env::$DATA",
            r"a\.env:x",
            r"C:.env",
            r"1:\a",
            r".env.",
            r"a \b",
            r"NUL",
            r"a\con.txt",
            r"COM1",
            "lpt²",
            r"aux .txt",
            r"\\?\C:\a",
            r"\\.\PhysicalDrive0",
            r"\??\C:\a",
            r"//?/UNC/host/share",
            r"SSH~1\id_rsa"
        )]
        path: &str,
    ) {
        assert!(fault(path.as_bytes(), true).is_some());
    }

    #[rstest]
    fn windows_accepts(
        #[values(
            r"C:\Users\sam\a.txt",
            "C:/a/../b",
            r".\console.log",
            "com10",
            "com",
            r"\\host\share\a",
            "notes.txt~",
            "a~b",
            "long-name~1"
        )]
        path: &str,
    ) {
        assert_eq!(fault(path.as_bytes(), true), None);
    }

    #[rstest]
    #[case("a:b", true)]
    #[case("NUL", true)]
    #[case("/mnt/c/work.", true)]
    #[case(r"C:\Users\sam", false)]
    #[case(r"\\?\C:\a", false)]
    #[case("D:/work/a.txt", false)]
    #[case("./D:/a", true)]
    #[case("", false)]
    #[case("a\0b", false)]
    fn elsewhere(#[case] path: &str, #[case] usable: bool) {
        assert_eq!(fault(path.as_bytes(), false).is_none(), usable);
    }

    #[rstest]
    #[case("a".repeat(255), true)]
    #[case(format!("b/{}", "a".repeat(255)), true)]
    #[case("a".repeat(256), false)]
    #[case("a/".repeat(2048), true)]
    #[case("a/".repeat(2048) + "a", false)]
    fn lengths(#[case] path: String, #[case] usable: bool) {
        assert_eq!(fault(path.as_bytes(), false).is_none(), usable);
    }

    #[test]
    fn a_backslash_ends_a_name_on_windows_alone() {
        assert_eq!([true, false].map(|windows| fault(r"a\".repeat(200).as_bytes(), windows).is_none()), [true, false]);
        assert!(fault("a".repeat(256).as_bytes(), true).is_some());
    }
}
