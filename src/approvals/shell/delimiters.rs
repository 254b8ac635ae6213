//! Finds where a substitution ends, in the places where the parser leaves raw text.

/// The offset of the unescaped `quote` that ends a string or a backtick substitution.
pub(super) fn closing_quote(text: &str, quote: u8) -> Option<usize> {
    let (bytes, mut at) = (text.as_bytes(), 0);
    while *bytes.get(at)? != quote {
        at += if bytes[at] == b'\\' { 2 } else { 1 };
    }
    Some(at)
}

/// The offset of the `closer` that ends the construct whose inside `text` starts with.
pub(in crate::approvals) fn closing(text: &str, closer: u8) -> Option<usize> {
    let bytes = text.as_bytes();
    let (mut expected, mut heredocs, mut open_cases, mut at) = (vec![closer], Vec::new(), 0usize, 0);
    loop {
        let (byte, inside) = (*bytes.get(at)?, *expected.last()?);
        let starts_word = at == 0 || b" \t\n;(|&".contains(&bytes[at - 1]);
        let rest = &bytes[at..];
        match byte {
            b'\\' => at += 1,
            // The `)` after a case's pattern closes nothing.
            b')' if open_cases > 0 && expected.len() == 1 => {}
            _ if byte == inside => {
                expected.pop();
                if expected.is_empty() {
                    return Some(at);
                }
            }
            b'`' => at += 1 + closing_quote(&text[at + 1..], b'`')?,
            b'$' if matches!(rest, [_, b'(' | b'{', ..]) => {
                expected.push(if rest[1] == b'(' { b')' } else { b'}' });
                at += 1;
            }
            _ if inside == b'"' => {}
            b'"' => expected.push(b'"'),
            b'\'' if at > 0 && bytes[at - 1] == b'$' => at += 1 + closing_quote(&text[at + 1..], b'\'')?,
            // In "${x:-it's}" a lone quote is text.
            b'\'' => at += text[at + 1..].find('\'').map(|end| end + 1).or((inside == b'}').then_some(0))?,
            _ if inside != b')' => {}
            b'(' => expected.push(b')'),
            b'#' if starts_word => at += text[at..].find('\n')? - 1,
            b'c' if starts_word
                && rest.starts_with(b"case ")
                && text[..at].trim_end_matches([' ', '\t']).chars().last().is_none_or(|c| "\n;(|&".contains(c)) =>
            {
                open_cases += 1
            }
            b'e' if starts_word && rest.starts_with(b"esac") => open_cases = open_cases.saturating_sub(1),
            b'<' if rest.starts_with(b"<<<") => at += 2,
            b'<' if rest.starts_with(b"<<") => heredocs.extend(delimiter(&text[at + 2..])),
            b'\n' => {
                for delimiter in heredocs.drain(..) {
                    at += heredoc_length(&text[at..], &delimiter);
                }
            }
            _ => {}
        }
        at += 1;
    }
}

fn delimiter(after_operator: &str) -> Option<String> {
    let word = after_operator
        .trim_start_matches('-')
        .trim_start_matches([' ', '\t'])
        .split([' ', '\t', '\n', ';', '|', '&', ')', '<', '>'])
        .next()?;
    Some(word.replace(['\'', '"', '\\'], "")).filter(|word| !word.is_empty())
}

/// From a newline to the last byte of the delimiter. Zero if there is none, as after `1 << 2`.
fn heredoc_length(from_newline: &str, delimiter: &str) -> usize {
    let mut offset = 0;
    for line in from_newline.split_inclusive('\n') {
        let text = line.trim_start_matches('\t');
        if text.strip_prefix(delimiter).is_some_and(|rest| rest.is_empty() || rest.starts_with(['\n', ')'])) {
            return offset + line.len() - text.len() + delimiter.len() - 1;
        }
        offset += line.len();
    }
    0
}
