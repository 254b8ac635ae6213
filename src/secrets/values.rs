//! Decides which settings are secrets, by their names and their values.

use super::random::{is_plain_word, looks_random};
use super::redactions::is_redaction;
use super::shapes::{SHAPES, is_sample_password};
use super::spellings::percent_decoded;

/// Anything shorter turns up in ordinary text by chance.
const LEAST_BYTES: usize = 6;

/// The words of `DB_PASSWORD`, `model.api-key` or `clientSecret`, in small letters and without numbers.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut follows_small_letter = false;
    for c in name.chars() {
        if follows_small_letter && c.is_ascii_uppercase() {
            spaced.push(' ');
        }
        spaced.push(if c.is_ascii_alphabetic() { c.to_ascii_lowercase() } else { ' ' });
        follows_small_letter = c.is_ascii_lowercase();
    }
    spaced.split_ascii_whitespace().map(str::to_owned).collect()
}

/// Whether a variable, key or option of this name holds a secret.
pub(crate) fn is_secret_name(name: &str) -> bool {
    let mut words = words(name);
    while words.len() > 1 && words.pop_if(|last| SHAPES.qualifiers.has(last)).is_some() {}
    let Some((last, others)) = words.split_last() else { return false };
    let is_harmless_kind = match others.last() {
        Some(word) => SHAPES.not_after.has(word),
        None => last == "pwd",
    };
    !SHAPES.about_words.has(last)
        && (words.iter().any(|word| SHAPES.secret_endings.iter().any(|ending| word.ends_with(ending)))
            || (SHAPES.secret_words.has(last) && !is_harmless_kind)
            || (last.ends_with("pass") && !SHAPES.not_passwords.has(last)))
}

/// As [`is_secret_name`], in text that is not known to be settings. There `key` and `token_hash` say too little.
pub(super) fn surely_names_a_secret(name: &str, value: &[u8]) -> bool {
    let mut words = words(name);
    while words.len() > 1 && words.pop_if(|last| SHAPES.qualifiers.has(&*last) || SHAPES.forms.has(&*last)).is_some() {}
    let Some((last, others)) = words.split_last() else { return false };
    let is_about_public = others.iter().any(|word| SHAPES.not_after.has(word));
    match last.as_str() {
        _ if is_about_public => false,
        "key" => others.last().is_some_and(|word| !SHAPES.plain_keys.has(word)),
        // `FirebaseAuth: ...` is a checksum in a lock file.
        "auth" => !value.iter().all(u8::is_ascii_hexdigit),
        _ => {
            SHAPES.secret_words.has(last)
                || SHAPES.secret_endings.iter().any(|ending| last.ends_with(ending))
                || (last.ends_with("pass") && is_secret_name(name))
        }
    }
}

/// Whether a setting in a file of credentials is one. Such files also name things, as `secretName: db-secret` does.
pub(super) fn is_worth_learning(name: &str, value: &str) -> bool {
    let is_a_name = value.bytes().all(|byte| byte.is_ascii_lowercase() || b"-_./".contains(&byte));
    let is_password = words(name).last().is_some_and(|last| last.contains("pass"));
    let is_slot =
        value.contains("${") || value.contains("{{") || value.starts_with("<%") || value.eq_ignore_ascii_case(name);
    (value.contains("://") && value.contains('@'))
        || (surely_names_a_secret(name, value.as_bytes()) && (is_password || !is_a_name) && !is_slot)
}

/// Whether a setting gives nothing away even beside its key, as a port, a switch or a mode does.
pub(super) fn is_plain_setting(name: &str, value: &str) -> bool {
    let is_number = value.bytes().all(|byte| byte.is_ascii_digit());
    if (is_number && value.len() <= 1) || SHAPES.switches.has(value) || is_redaction(value) || is_reference(value) {
        return true;
    }
    if is_secret_name(name) {
        return false;
    }
    let is_a_measure = |word: &String| word.ends_with("port") && word != "passport" || SHAPES.measures.has(word);
    SHAPES.modes.has(value) || (is_number && value.len() <= 6 && words(name).iter().any(is_a_measure))
}

/// The parts of a setting's value that are to be masked wherever they turn up.
pub(crate) fn secret_parts(name: &str, value: &str) -> Vec<String> {
    let value = value.trim();
    if value.len() < LEAST_BYTES || is_redaction(value) || is_reference(value) {
        return Vec::new();
    }
    if value.contains("://") && !value.contains(|c: char| c.is_whitespace() || c == '"') {
        return parts_of_url(value);
    }
    let is_secret = if is_secret_name(name) { could_be_secret(value) } else { must_be_secret(value) };
    let mut parts = Vec::from_iter(is_secret.then(|| value.to_owned()));
    parts.extend(password_of_login(name, value));
    if value.starts_with('{')
        && let Ok(json) = serde_json::from_str(value)
    {
        parts_of_json("", &json, &mut parts);
    }
    // A key's lines, or the fields of some JSON or a connection string, may be printed alone.
    let is_separator = |c: char| c.is_whitespace() || "\"';,".contains(c);
    for field in value.split(is_separator).filter(|field| field.len() < value.len()) {
        match field.split_once('=').filter(|(_, rest)| !rest.trim_matches('=').is_empty()) {
            _ if field.contains("://") => parts.extend(parts_of_url(field)),
            Some((name, rest)) => parts.extend(secret_parts_of_pair(name, rest)),
            None if field.len() >= 12 && must_be_secret(field) => parts.push(field.to_owned()),
            None => {}
        }
    }
    parts
}

/// From `user:password` under a secret's name, or from a database's `user:password@tcp(host)`.
fn password_of_login(name: &str, value: &str) -> Option<String> {
    let before_host = ["@tcp(", "@unix(", "@/"].iter().find_map(|host| Some(value.rsplit_once(host)?.0));
    let (_, password) = before_host.or(is_secret_name(name).then_some(value))?.split_once(':')?;
    let is_one_word = !password.contains(|c: char| c.is_whitespace() || c == '"');
    (is_one_word && could_be_secret(password) && !is_reference(password)).then(|| password.to_owned())
}

fn parts_of_json(name: &str, json: &serde_json::Value, parts: &mut Vec<String>) {
    match json {
        serde_json::Value::Object(fields) => fields.iter().for_each(|(name, field)| parts_of_json(name, field, parts)),
        serde_json::Value::String(text) if is_secret_name(name) => parts.extend(secret_parts_of_pair(name, text)),
        _ => {}
    }
}

fn secret_parts_of_pair(name: &str, value: &str) -> Option<String> {
    let is_named = is_secret_name(name) || name.eq_ignore_ascii_case("pwd");
    let is_secret = if is_named { could_be_secret(value) } else { must_be_secret(value) };
    (is_secret && !is_reference(value)).then(|| value.to_owned())
}

/// A URL stays readable, less its password and whatever is generated, as a webhook's path is.
fn parts_of_url(url: &str) -> Vec<String> {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    let (login, place) = rest.rsplit_once('@').unwrap_or(("", rest));
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    // After a host and port, an `@` belongs to the path.
    let is_port = password.split_once('/').is_some_and(|(port, _)| port.bytes().all(|byte| byte.is_ascii_digit()));
    let (user, password, place) = if user.contains('/') || is_port { ("", "", rest) } else { (user, password, place) };
    let mut parts = Vec::new();
    if could_be_secret(password) && !is_sample_password(password.as_bytes()) {
        parts.extend([password.to_owned(), percent_decoded(password)]);
    }
    for piece in place.split(['/', '?', '&', ';', '#']).skip(1).chain([user]) {
        match piece.split_once('=') {
            Some((name, value)) => parts.extend(secret_parts_of_pair(name, value)),
            None if piece.len() >= 16 && must_be_secret(piece) => parts.push(piece.to_owned()),
            None => {}
        }
    }
    parts
}

/// `${OTHER}`, `$(command)` or `<your key>`.
pub(super) fn is_reference(value: &str) -> bool {
    let is_variable = |name: &str| name.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_');
    matches!(value.as_bytes(), [b'$', b'{', .., b'}'] | [b'$', b'(', .., b')'] | [b'<', .., b'>'])
        || value.strip_prefix('$').is_some_and(is_variable)
}

/// Base64 can start with a slash too.
fn is_path(value: &str) -> bool {
    let is_base64 = value.ends_with('=') || (looks_random(value.as_bytes()) && !value.contains(['.', '-', '_']));
    ["./", "../", "~/"].iter().any(|start| value.starts_with(start))
        || value.get(1..3) == Some(":\\")
        || (value.starts_with('/') && !is_base64)
}

/// Under a secret's name, all but what is plainly ordinary.
fn could_be_secret(value: &str) -> bool {
    let is_small_number = value.len() < 8 && value.bytes().all(|byte| byte.is_ascii_digit());
    value.len() >= LEAST_BYTES && !is_small_number && !is_plain_word(value) && !is_path(value)
}

/// Under any other name, only what was plainly generated.
fn must_be_secret(value: &str) -> bool {
    let is_hex = |text: &str| text.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_commit = is_hex(value) && !value.contains(char::is_uppercase) && (value.len() <= 12 || value.len() == 40);
    let is_digest = value.contains("sha256:") || value.starts_with("sha512-");
    let is_host = value.rsplit_once('.').is_some_and(|(_, domain)| domain.len() <= 8 && is_plain_word(domain))
        && !value.contains(char::is_uppercase);
    let is_password = value.len() >= 10
        && value.contains(['!', '#', '$', '%', '^', '&'])
        && !value.contains([' ', '(', '{', '[', '/'])
        && [char::is_numeric, char::is_uppercase, char::is_lowercase].iter().all(|class| value.contains(class));
    let is_long_hex = value.len() >= 24 && is_hex(value);
    (looks_random(value.as_bytes()) || is_password || is_long_hex)
        && !(is_commit || is_digest || is_host || is_path(value))
}
