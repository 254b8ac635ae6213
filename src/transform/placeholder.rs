//! A model's remark in the place of lines that it did not care to repeat: `# ... rest of the file unchanged ...`.

use rustc_hash::FxHashMap;

const LONGEST: usize = 120;
const OPENINGS: [&str; 15] =
    ["#", "//", "/*", "{/*", "<!--", "--", ";", "%", "(", "[", "\"\"\"", "'''", "pass ", "... ", "\u{2026}"];
const ELLIPSES: [&str; 2] = ["...", "\u{2026}"];
const SUBJECTS: [&str; 8] =
    ["rest ", "remaining", "existing", "everything else", "previous", "other ", "original", "below"];
const CLAIMS: [&str; 10] =
    ["unchanged", "the same", "as before", "omitted", "truncated", "as is", "as above", " here", "keep ", "no changes"];
/// Fewer lines than this may well have been meant to go.
const SHORTEST_RUN: usize = 2;

#[derive(PartialEq, Eq)]
enum Remark {
    /// It opens with an ellipsis, as no real comment does.
    Sure,
    /// It could also describe new code that follows it.
    Likely,
}

/// The line is trimmed.
fn remark_in(line: &[u8]) -> Option<Remark> {
    // Every line of a file comes by here, and its first byte turns most away.
    let opens_with =
        |opening: &&str| line.first() == opening.as_bytes().first() && line.starts_with(opening.as_bytes());
    if line.len() > LONGEST || !OPENINGS.iter().any(opens_with) {
        return None;
    }
    let text = String::from_utf8_lossy(line).to_lowercase();
    let has = |text: &str, words: &[&str]| words.iter().any(|word| text.contains(word));
    let (before_words, words) = text.split_at(text.find(char::is_alphanumeric).unwrap_or(text.len()));
    let (has_subject, has_claim) = (has(words, &SUBJECTS), has(words, &CLAIMS));
    if has(before_words, &ELLIPSES) && (has_subject || has_claim) {
        return Some(Remark::Sure);
    }
    let is_likely =
        if has(&text, &ELLIPSES) { has_subject || has_claim || words.is_empty() } else { has_subject && has_claim };
    is_likely.then_some(Remark::Likely)
}

pub(super) fn is_one(line: &[u8]) -> bool {
    remark_in(line).is_some()
}

/// Whether a new one lies between two lines that the old text has further apart.
pub(super) fn stands_for_lines(old: &[&[u8]], new: &[&[u8]]) -> bool {
    // From 1, so that 0 is the start. A line that comes twice marks no place.
    let mut places: FxHashMap<&[u8], Option<usize>> = FxHashMap::default();
    for (place, line) in (1..).zip(old) {
        places.entry(line).and_modify(|known| *known = None).or_insert(Some(place));
    }
    let (mut last_place, mut between, mut remark) = (0, 0, None);
    for line in new.iter().map(Some).chain([None]) {
        match line.map_or(Some(Some(old.len() + 1)), |line| places.get(line).copied()) {
            Some(Some(place)) if remark.is_some() && place > last_place + between + SHORTEST_RUN => return true,
            Some(Some(place)) => (last_place, between, remark) = (place, 0, None),
            Some(None) => between += 1,
            None => {
                let found = line.and_then(|line| remark_in(line));
                between += usize::from(found.is_none());
                remark = remark.filter(|remark| *remark == Remark::Sure).or(found);
            }
        }
    }
    false
}
