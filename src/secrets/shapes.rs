//! Secrets that are known by their look: providers' tokens, passwords in URLs, and private keys.

use std::sync::LazyLock;

use serde::Deserialize;

use super::probe::{Context, HEAD_BYTES, Probe, Risk};
use super::random::looks_random;

const URL_OPENER: &[u8] = b"://";
/// What may open a context, and within how many bytes that shows.
pub(super) const OPENERS: [(&[u8], usize); 2] = [(URL_OPENER, 3), (b"KEY", LONGEST_OPENER_BYTES)];
const LONGEST_OPENER_BYTES: usize = "KEY BLOCK-----".len();
const KEY_CLOSER: &[u8] = b"-----END";

/// How far any shape looks back.
pub(super) const LOOK_BACK_BYTES: usize = 48;
/// These bound what a stream holds back.
const MAX_TOKEN_BYTES: usize = 8 << 10;
const MAX_PASSWORD_BYTES: usize = 256;
/// No real token holds its own start more often. Text that does would be read again from each.
const MOST_REPEATED_STARTS: usize = 3;
/// Room between a key's lines for line numbers, a file's name, or the headers of an encrypted key.
const MAX_KEY_GAP_BYTES: usize = 200;

pub(super) static SHAPES: LazyLock<Shapes> =
    LazyLock::new(|| toml::from_str(include_str!("shapes.toml")).expect("the built-in shapes are valid"));

/// The fields are described in `shapes.toml`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Shapes {
    pub(super) tokens: Vec<Token>,
    pub(super) secret_endings: Words,
    pub(super) secret_words: Words,
    pub(super) not_after: Words,
    pub(super) about_words: Words,
    pub(super) qualifiers: Words,
    pub(super) forms: Words,
    pub(super) plain_keys: Words,
    pub(super) not_passwords: Words,
    pub(super) switches: Words,
    pub(super) modes: Words,
    pub(super) measures: Words,
    sample_passwords: Words,
    pub(super) typed: Vec<Typed>,
}

#[derive(Deserialize)]
#[serde(from = "String")]
pub(super) struct Words(Vec<String>);

impl From<String> for Words {
    fn from(list: String) -> Self {
        Self(list.split_ascii_whitespace().map(str::to_owned).collect())
    }
}

impl Words {
    pub(super) fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    pub(super) fn has(&self, word: impl AsRef<[u8]>) -> bool {
        self.iter().any(|listed| listed.as_bytes().eq_ignore_ascii_case(word.as_ref()))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Typed {
    pub(super) key: String,
    pub(super) before: String,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Token {
    key: String,
    starts: Vec<String>,
    least: usize,
    most: Option<usize>,
    #[serde(default)]
    hex: bool,
    #[serde(default)]
    also: String,
    #[serde(default)]
    random: bool,
    #[serde(default)]
    capitals: bool,
}

/// Whether a word may begin after this. Escapes such as `\n`, `%3D` and colours end in letters too.
fn ends_word(before: &[u8]) -> bool {
    match before {
        [.., b'\\', b'n' | b'r' | b't'] | [.., b'%', _, _] | [.., b'[' | b'0'..=b'9', b'm'] | [.., b'[', b'K'] => true,
        [.., last] => !last.is_ascii_alphanumeric(),
        [] => true,
    }
}

/// The bytes at the start of `text` that pass, up to a limit, and whether more of them may yet come.
fn run(text: &[u8], limit: usize, passes: impl Fn(u8) -> bool) -> (&[u8], bool) {
    let len = text.iter().take(limit).take_while(|&&byte| passes(byte)).count();
    (&text[..len], len == text.len() && len < limit)
}

impl Token {
    /// Its starts. One that is too short to be sought takes its first digit along.
    pub(super) fn heads(&self) -> Vec<String> {
        let heads = |start: &String| match start.len() {
            ..HEAD_BYTES => "0123456789abcdef".chars().map(|digit| format!("{start}{digit}")).collect(),
            _ => vec![start.clone()],
        };
        self.starts.iter().flat_map(heads).collect()
    }

    pub(super) fn probe(&self, start: &[u8], before: &[u8], text: &[u8], is_last: bool) -> Probe<'_> {
        if !ends_word(before) {
            return Probe::Nothing;
        }
        let Some(rest) = text.strip_prefix(start) else {
            return Probe::undecided_if(!is_last && start.starts_with(text), Risk::Slight);
        };
        let fits = |byte: u8| byte.is_ascii_alphanumeric() || self.also.as_bytes().contains(&byte);
        // Most starts are those of a short word.
        if matches!(run(rest, self.least, fits), (word, false) if word.len() < self.least) {
            return Probe::Nothing;
        }
        let mut repeats = memchr::memmem::find_iter(&rest[..rest.len().min(MAX_TOKEN_BYTES)], start);
        let limit = repeats.nth(MOST_REPEATED_STARTS).map_or(MAX_TOKEN_BYTES, |at| at + start.len());
        let (body, may_go_on) = run(rest, limit, fits);
        if may_go_on && !is_last {
            return Probe::Undecided(if body.is_empty() { Risk::Slight } else { Risk::Real });
        }
        // A full stop ends the sentence.
        let body = &body[..body.iter().rposition(|&byte| byte != b'.').map_or(0, |last| last + 1)];
        // Base64 holds any start of letters now and then, as the hashes of a lock file do.
        let is_in_base64 = start.iter().all(u8::is_ascii_alphanumeric)
            && (before.ends_with(b"sha512-")
                || (matches!(before.last(), Some(b'+' | b'/'))
                    && (body.ends_with(b"=")
                        || body.contains(&b'/')
                        || matches!(rest.get(body.len()), Some(b'+' | b'/' | b'=')))));
        let is_token = body.len() >= self.least
            && self.most.is_none_or(|most| body.len() <= most)
            && !is_in_base64
            && (!self.hex || body.iter().all(|byte| byte.is_ascii_hexdigit() || !byte.is_ascii_alphabetic()))
            && !body.iter().all(|byte| b"xX0-_.".contains(byte))
            && (!self.random || looks_random(body))
            && (!self.capitals || (body.len() <= self.least + 4 && !body.iter().any(u8::is_ascii_lowercase)));
        if is_token { Probe::Secret { skip: 0, len: start.len() + body.len(), key: &self.key } } else { Probe::Nothing }
    }
}

/// Whether a URL's password is a template's slot, a mask or a stock example.
pub(super) fn is_sample_password(password: &[u8]) -> bool {
    password.len() < 4
        || matches!(password, [b'$', b'{' | b'(', ..] | [b'{' | b'[' | b'<' | b'*', ..] | [b'%', b'(', ..])
        || matches!(password, [b'#', b'{', ..] | [b'%', .., b'%'])
        || matches!(password, [b'$', name @ ..] if name.iter().all(|&byte| byte.is_ascii_alphabetic() || byte == b'_'))
        || password.iter().all(|&byte| byte == password[0])
        || SHAPES.sample_passwords.has(password)
}

fn ends_authority(byte: u8) -> bool {
    byte <= b' ' || b"/\"'<>`\\".contains(&byte)
}

fn probe_password(text: &[u8], is_last: bool) -> Probe<'static> {
    let (authority, may_go_on) = run(text, MAX_PASSWORD_BYTES, |byte| !ends_authority(byte));
    let digits = authority.iter().take_while(|byte| byte.is_ascii_digit()).count();
    if (1..=5).contains(&digits) && authority.get(digits).is_some_and(|next| b",;)?#".contains(next)) {
        return Probe::Nothing;
    }
    if may_go_on && !is_last {
        let is_port = digits == authority.len() && digits <= 5;
        return Probe::Undecided(if is_port { Risk::Slight } else { Risk::Real });
    }
    // A list of URLs may follow with no blank.
    let first = memchr::memchr(b'@', authority).unwrap_or(0);
    let host_end = first + run(&authority[first..], usize::MAX, |byte| !b",;?#".contains(&byte)).0.len();
    match memchr::memrchr(b'@', &authority[..host_end]) {
        Some(len) if !is_sample_password(&authority[..len]) => Probe::Secret { skip: 0, len, key: "URL_PASSWORD" },
        _ => Probe::Nothing,
    }
}

fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'=')
}

/// One line of a private key. Only the lines go, so that whatever frames them stays as it is.
fn probe_key_line(before: &[u8], text: &[u8], has_body: bool, is_last: bool) -> Probe<'static> {
    let starts_run = match before {
        [.., b'\\', b'n' | b'r'] => true,
        [.., last] => !is_base64(*last) && *last != b'\\',
        [] => true,
    };
    let (line, may_go_on) = run(text, MAX_TOKEN_BYTES, is_base64);
    if !starts_run || line.is_empty() {
        return Probe::Nothing;
    }
    if may_go_on && !is_last {
        return Probe::Undecided(Risk::Real);
    }
    let secret = Probe::Secret { skip: 0, len: line.len(), key: "PRIVATE_KEY" };
    if line.len() >= 60 || (line.len() >= if has_body { 16 } else { 32 } && looks_random(line)) {
        return secret;
    }
    if !has_body || line.iter().all(u8::is_ascii_digit) || line.len() < 4 {
        return Probe::Nothing;
    }
    // The last line can be of any length.
    let rest = &text[line.len()..];
    let rest =
        &rest[run(rest, 24, |byte| byte != b'-' && (!byte.is_ascii_alphabetic() || b"nr".contains(&byte))).0.len()..];
    if rest.starts_with(KEY_CLOSER) {
        secret
    } else {
        Probe::undecided_if(!is_last && KEY_CLOSER.starts_with(rest), Risk::Real)
    }
}

impl Context {
    /// The secret that only this context shows.
    pub(super) fn probe(self, before: &[u8], text: &[u8], is_last: bool) -> Probe<'static> {
        match self {
            Self::Password => probe_password(text, is_last),
            Self::Key { has_body, .. } => probe_key_line(before, text, has_body, is_last),
            Self::Open | Self::Opening { .. } | Self::User { .. } => Probe::Nothing,
        }
    }

    /// The context after the last byte of `seen`, which `is_masked` or not.
    pub(super) fn after(self, seen: &[u8], is_masked: bool) -> Self {
        let byte = seen.last().copied().unwrap_or_default();
        match self {
            _ if byte == b'-' && is_key_header(seen) => Self::Key { gap: 0, has_body: false },
            Self::Key { .. } if seen.ends_with(KEY_CLOSER) => Self::Open,
            Self::Key { .. } if is_masked => Self::Key { gap: 0, has_body: true },
            Self::Key { gap, has_body } if gap < MAX_KEY_GAP_BYTES => Self::Key { gap: gap + 1, has_body },
            _ if seen.ends_with(URL_OPENER) => Self::User { len: 0 },
            Self::User { .. } if byte == b':' => Self::Password,
            Self::User { len } if len < MAX_PASSWORD_BYTES && !ends_authority(byte) && !b"?#[".contains(&byte) => {
                Self::User { len: len + 1 }
            }
            Self::Opening { left } if left > 1 => Self::Opening { left: left - 1 },
            Self::Open | Self::Opening { .. } => Self::Open,
            // An opener may have begun inside the context that ends here.
            _ => Self::Opening { left: LONGEST_OPENER_BYTES },
        }
    }
}

fn is_key_header(seen: &[u8]) -> bool {
    let name = seen.strip_suffix(b"PRIVATE KEY-----").or_else(|| seen.strip_suffix(b"PRIVATE KEY BLOCK-----"));
    name.is_some_and(|name| memchr::memmem::find(&name[name.len().saturating_sub(24)..], b"BEGIN").is_some())
}
