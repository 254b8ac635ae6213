//! Keeps the shell parser, rable, from crashing or stalling the caller.
//!
//! It recurses, can panic, and takes more than linear time on some nestings. So text is first measured
//! by [`nests_deeper_than`], all but the shortest is read under [`with_room`], and [`parse`] catches
//! panics. Whatever goes wrong is reported as a fault, and a command with a fault is never allowed.
//!
//! The deadline makes the verdict on extreme input depend on the machine's load, and a thread that
//! misses it runs on until it ends.

use std::sync::mpsc;
use std::time::Duration;

use rable::Node;

const STACK_BYTES: usize = 256 << 20;
const PATIENCE: Duration = Duration::from_secs(2);
const MOST_LINES_RETRIED: usize = 200;
/// The parser limits its own depth, except for the operators of one `[[ ]]`.
const MOST_TEST_OPERATORS: usize = 2000;

/// A cheap bound on `$(`, `<(` and `${` nesting, taken before the parser sees the text.
pub(super) fn nests_deeper_than(text: &str, limit: usize) -> bool {
    // A `]]` may be quoted, so the count runs to the end of the text, and only over whole words.
    let words = text.split_once("[[").into_iter().flat_map(|(_, rest)| rest.split_ascii_whitespace());
    let operators = words.map(|word| {
        word.bytes().take_while(|byte| b"(!".contains(byte)).count()
            + word.matches("&&").count()
            + word.matches("||").count()
    });
    if text.len() > MOST_TEST_OPERATORS && operators.sum::<usize>() > MOST_TEST_OPERATORS {
        return true;
    }
    let (mut open, mut depth, bytes) = (Vec::new(), 0, text.as_bytes());
    for (at, byte) in bytes.iter().enumerate() {
        match byte {
            b'(' | b'{' => {
                let substitutes = at > 0 && matches!((bytes[at - 1], byte), (b'$', _) | (b'<' | b'>', b'('));
                depth += usize::from(substitutes);
                open.push(substitutes);
            }
            b')' | b'}' => depth -= usize::from(open.pop().unwrap_or(false)),
            _ => {}
        }
        if depth > limit {
            return true;
        }
    }
    false
}

/// Calls `read` on the text with enough stack, and within a deadline. An error names the limit that was met.
pub(super) fn with_room<T: Send + 'static>(
    text: &str,
    read: impl FnOnce(&str) -> T + Send + 'static,
) -> Result<T, &'static str> {
    // Too short to nest deeply, so any thread's stack will do.
    if text.len() <= 400 && text.bytes().filter(|byte| b"({!".contains(byte)).count() <= 12 {
        return Ok(read(text));
    }
    let text = text.to_owned();
    let (sender, receiver) = mpsc::channel();
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || sender.send(read(&text)).is_ok());
    match thread {
        Ok(_) => receiver.recv_timeout(PATIENCE).map_err(|_| "it could not be parsed within 2 s"),
        Err(_) => Err("there is not enough memory to parse it"),
    }
}

pub(super) fn parse(text: &str) -> Result<Vec<Node>, String> {
    // Extended globs make `!(cmd)` a word, so they are tried second.
    match std::panic::catch_unwind(|| rable::parse(text, false).or_else(|_| rable::parse(text, true))) {
        Ok(parsed) => parsed.map_err(|error| error.to_string()),
        Err(_) => Err("the parser failed".to_owned()),
    }
}

/// For text that does not parse whole: those of its lines that parse alone.
pub(super) fn parse_lines(text: &str) -> impl Iterator<Item = Vec<Node>> {
    let lines = text.lines().take(MOST_LINES_RETRIED).filter(|line| line.len() < text.len());
    lines.filter_map(|line| parse(line).ok())
}
