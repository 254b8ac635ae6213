//! Git Bash's spellings of Windows paths. Agents on Windows run their commands in it.

/// `/c/Users/sam` is `C:/Users/sam`, and so are Cygwin's and WSL's spellings. `None` for any other path.
pub(crate) fn from_git_bash(path: &str) -> Option<String> {
    let mut names = path.strip_prefix('/')?.trim_start_matches("./").splitn(2, ['/', '\\']);
    match (names.next()?, names.next().unwrap_or_default()) {
        ("cygdrive" | "mnt", rest) => with_drive(rest.split_once('/').unwrap_or((rest, ""))),
        split => with_drive(split),
    }
}

fn with_drive((drive, rest): (&str, &str)) -> Option<String> {
    matches!(drive.as_bytes(), [letter] if letter.is_ascii_alphabetic())
        .then(|| format!("{}:/{rest}", drive.to_ascii_uppercase()))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    #[rstest]
    #[case("/c/Users/sam", Some("C:/Users/sam"))]
    #[case("/D", Some("D:/"))]
    #[case("/cygdrive/c/a", Some("C:/a"))]
    #[case("/mnt/e", Some("E:/"))]
    #[case("/mnt/data", None)]
    #[case("/dev/null", None)]
    #[case("//c/share", None)]
    #[case("c/a", None)]
    fn a_first_name_of_one_letter_is_a_drive(#[case] path: &str, #[case] expected: Option<&str>) {
        assert_eq!(super::from_git_bash(path).as_deref(), expected);
    }
}
