//! One spelling for all the names that some file system would treat as the same.

use std::borrow::Cow;

use caseless::Caseless;
use unicode_normalization::UnicodeNormalization;

/// Folds case and Unicode form. For denials only: applied to a root, it would widen the root.
pub(crate) fn fold(name: &[u8]) -> Cow<'_, [u8]> {
    if name.iter().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase()) {
        return Cow::Borrowed(name);
    }
    if name.is_ascii() {
        return Cow::Owned(name.to_ascii_lowercase());
    }
    let mut folded = Vec::with_capacity(name.len());
    for chunk in name.utf8_chunks() {
        let visible = chunk.valid().chars().filter(|&c| !ignored_by_hfs(c));
        folded.extend(visible.nfd().default_case_fold().nfc().collect::<String>().bytes());
        folded.extend(chunk.invalid());
    }
    Cow::Owned(folded)
}

fn ignored_by_hfs(c: char) -> bool {
    matches!(c, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}')
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    #[rstest]
    #[case(".SSH", ".ssh")]
    #[case(".\u{17f}sh", ".ssh")]
    #[case(".\u{212a}ube", ".kube")]
    #[case("E\u{301}", "\u{e9}")]
    #[case(".g\u{200c}it", ".git")]
    fn spellings_fold_together(#[case] name: &str, #[case] folded: &str) {
        assert_eq!(super::fold(name.as_bytes()), folded.as_bytes());
    }

    #[test]
    fn bytes_that_are_not_text_stay() {
        assert_eq!(super::fold(b"A\xffB"), &b"a\xffb"[..]);
    }
}
