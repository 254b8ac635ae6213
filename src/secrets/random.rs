//! Tells generated text from names and words.

/// Whether some run of letters and digits changes between digits, small letters and capitals as no name does.
pub(crate) fn looks_random(text: &[u8]) -> bool {
    text.split(|byte| !byte.is_ascii_alphanumeric()).any(|run| {
        let is_switch = |pair: &&[u8]| {
            pair[0].is_ascii_digit() != pair[1].is_ascii_digit()
                || (pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase())
        };
        let switches = run.windows(2).filter(is_switch).count();
        let capitals = run.iter().filter(|byte| byte.is_ascii_uppercase()).count();
        let is_mixed =
            if run.iter().any(u8::is_ascii_digit) { switches * 8 >= run.len() } else { capitals * 3 >= run.len() };
        run.len() >= 10 && switches >= 3 && is_mixed
    })
}

/// Letters in one case, or with one capital, that could be spoken.
pub(super) fn is_plain_word(text: &str) -> bool {
    let tail = || text.chars().skip(1);
    let is_vowel = |c: char| !c.is_ascii() || "aeiouy".contains(c.to_ascii_lowercase());
    text.chars().count() < 16
        && text.chars().all(char::is_alphabetic)
        && (!tail().any(char::is_uppercase) || !text.chars().any(char::is_lowercase))
        && text.split(is_vowel).all(|consonants| consonants.len() < 5)
}
