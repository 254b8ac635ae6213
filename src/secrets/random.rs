//! Tells generated text from names and words.

pub(super) const LEAST_GENERATED_BYTES: usize = 12;

/// Whether some run of letters and digits changes between digits, small letters and capitals as no name does.
pub(crate) fn looks_random(text: &[u8]) -> bool {
    text.split(|byte| !byte.is_ascii_alphanumeric()).any(|run| {
        let switches = run.windows(2).filter(|pair| is_switch(pair)).count();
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
        && text.chars().all(|c| c.is_lowercase() || c.is_uppercase())
        && (!tail().any(char::is_uppercase) || !text.chars().any(char::is_lowercase))
        && text.split(is_vowel).all(|consonants| consonants.len() < 5)
}

/// Whether all of a value is what a generator makes: no identifier, digest of a lock file or stock example.
pub(super) fn is_generated(value: &[u8]) -> bool {
    if value.len() < LEAST_GENERATED_BYTES {
        return false;
    }
    let lower = value.to_ascii_lowercase();
    let holds = |part: &&str| memchr::memmem::find(&lower, part.as_bytes()).is_some();
    let is_stock =
        ["example", "xxxx", "12345", "abcde", "00000", "010203", "://", "${", "{{", "[masked"].iter().any(holds);
    let is_digest = ["sha1-", "sha256", "sha384", "sha512", "/nix/", "./", "../", "0x"]
        .iter()
        .any(|start| lower.starts_with(start.as_bytes()));
    let plain: Vec<u8> = value.iter().copied().filter(u8::is_ascii_alphanumeric).collect();
    // As the type in `private_key: Ed25519PrivateKey` does.
    let names_a_secret = value.len() < 32 && ["key", "token", "secret", "pass", "auth", "cred"].iter().any(holds);
    if is_stock || names_a_secret || is_digest || !value.is_ascii() || plain.len() < LEAST_GENERATED_BYTES - 2 {
        return false;
    }
    let switches = plain.windows(2).filter(|pair| is_switch(pair)).count();
    if plain.iter().all(u8::is_ascii_hexdigit) {
        let kinds = std::collections::BTreeSet::from_iter(&plain).len();
        return switches >= 3 && kinds >= 7;
    }
    switches >= 3 && switches * 7 >= plain.len() && spoken_letters(value) * 2 < plain.len()
}

fn is_switch(pair: &[u8]) -> bool {
    pair[0].is_ascii_digit() != pair[1].is_ascii_digit()
        || (pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase())
}

/// How many letters lie in what could be the words of a name.
fn spoken_letters(value: &[u8]) -> usize {
    let is_vowel = |byte: &u8| b"aeiouy".contains(&byte.to_ascii_lowercase());
    let words = value
        .chunk_by(|one, next| one.is_ascii_alphabetic() && next.is_ascii_alphabetic() && !is_switch(&[*one, *next]));
    let is_spoken = |word: &&[u8]| {
        let has_one_case = word[1..].iter().all(u8::is_ascii_lowercase) || word.iter().all(u8::is_ascii_uppercase);
        word.len() >= 4 && has_one_case && word.iter().filter(|byte| is_vowel(byte)).count() * 4 >= word.len()
    };
    words.filter(is_spoken).map(<[u8]>::len).sum()
}

/// Whether a part of a secret gives away enough to matter. A provider's prefix or a few words do not.
pub(super) fn is_telling(piece: &[u8]) -> bool {
    let plain: Vec<u8> = piece.iter().copied().filter(u8::is_ascii_alphanumeric).collect();
    let has_long_run = piece.split(|byte| !byte.is_ascii_alphanumeric()).any(|run| run.len() >= 16);
    let spoken = spoken_letters(piece);
    ((has_long_run || looks_random(&plain)) && spoken * 10 < plain.len() * 9)
        || (piece.len() >= 20 && spoken * 2 < plain.len())
}
