//! Python's `fnmatch`, which Hermes' patterns are written for. No pattern is invalid, and the glob
//! crates give braces, backslashes or open brackets another meaning.

/// Whether `pattern` matches the whole of `text`. Time is at most their lengths multiplied.
pub(super) fn matches(pattern: &str, text: &str) -> bool {
    let (mut pattern, mut text) = (pattern, text);
    // What follows the last `*`, and the text from where that is being tried.
    let mut retry: Option<(&str, &str)> = None;
    loop {
        if let Some(rest) = pattern.strip_prefix('*') {
            if rest.is_empty() {
                return true;
            }
            pattern = rest;
            retry = Some((rest, text));
            continue;
        }
        let Some(c) = text.chars().next() else { return pattern.is_empty() };
        if let Some(rest) = step(pattern, c) {
            pattern = rest;
            text = &text[c.len_utf8()..];
            continue;
        }
        let Some((after_star, tried)) = retry else { return false };
        pattern = after_star;
        text = &tried[tried.chars().next().map_or(0, char::len_utf8)..];
        retry = Some((pattern, text));
    }
}

/// The pattern that matches this text and no other.
pub(super) fn escaped(text: &str) -> String {
    text.chars().map(|c| if "*?[".contains(c) { format!("[{c}]") } else { c.to_string() }).collect()
}

/// The rest of the pattern, if its first item matches `c`.
fn step(pattern: &str, c: char) -> Option<&str> {
    let first = pattern.chars().next()?;
    let rest = &pattern[first.len_utf8()..];
    match (first, first == '[') {
        ('?', _) => Some(rest),
        (_, true) => class(rest, c).map_or((c == '[').then_some(rest), |(admits, rest)| admits.then_some(rest)),
        _ => (first == c).then_some(rest),
    }
}

/// Whether the class that `text` goes on with admits `c`, and what follows it. `None` if it is never closed.
fn class(text: &str, c: char) -> Option<(bool, &str)> {
    let body = text.strip_prefix('!').unwrap_or(text);
    let (end, _) = body.char_indices().skip(1).find(|&(_, c)| c == ']')?;
    let members: Vec<char> = body[..end].chars().collect();
    let (mut rest, mut admits) = (&members[..], false);
    while let [first, after @ ..] = rest {
        let (last, after) = if let ['-', last, after @ ..] = after { (last, after) } else { (first, after) };
        admits |= (*first..=*last).contains(&c);
        rest = after;
    }
    Some((admits == (body.len() == text.len()), &body[end + 1..]))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    #[rstest]
    #[case("git push --force*", "git push --force-with-lease a/b", true)]
    #[case("*curl*|*sh*", "curl x\n| bash", true)]
    #[case("npm publish", "npm publish --dry-run", false)]
    #[case("a?c", "aéc", true)]
    #[case("*ab", "aab", true)]
    #[case("*a", "ab", false)]
    #[case("eu-[!1-4]", "eu-3", false)]
    #[case("eu-[!1-4]", "eu-5", true)]
    #[case("[^a]", "^", true)]
    #[case("[]a-]", "-", true)]
    #[case("[*]", "x", false)]
    #[case("a[b", "a[b", true)]
    #[case(r"{a,b}\*", r"{a,b}\x", true)]
    fn as_python_does(#[case] pattern: &str, #[case] text: &str, #[case] expected: bool) {
        assert_eq!(super::matches(pattern, text), expected);
    }
}
