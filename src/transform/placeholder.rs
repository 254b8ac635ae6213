//! A model's remark in the place of lines that it did not care to repeat: `# ... rest of the file unchanged ...`.

use rustc_hash::FxHashMap;

const LONGEST: usize = 120;
const OPENINGS: [&str; 12] = ["#", "//", "/*", "{/*", "<!--", "--", ";", "%", "(", "[", "... ", "\u{2026}"];
const SUBJECTS: [&str; 7] = ["rest of", "remaining", "existing", "everything else", "previous", "other ", "original"];
const CLAIMS: [&str; 7] = ["unchanged", "the same", "as before", "omitted", "as is", "as above", "code here"];
/// Fewer lines than this may well have been meant to go.
const SHORTEST_RUN: usize = 2;

/// The line is trimmed.
pub(super) fn is_one(line: &[u8]) -> bool {
    if line.len() > LONGEST || !OPENINGS.iter().any(|opening| line.starts_with(opening.as_bytes())) {
        return false;
    }
    let text = String::from_utf8_lossy(line).to_lowercase();
    let has = |words: &[&str]| words.iter().any(|word| text.contains(word));
    [has(&["...", "\u{2026}"]), has(&SUBJECTS), has(&CLAIMS)].into_iter().filter(|sign| *sign).count() >= 2
}

/// Whether a new one lies between two lines that the old text has further apart.
pub(super) fn stands_for_lines(old: &[&[u8]], new: &[&[u8]]) -> bool {
    // From 1, so that 0 is the start. A line that comes twice marks no place.
    let mut places: FxHashMap<&[u8], Option<usize>> = FxHashMap::default();
    for (place, line) in (1..).zip(old) {
        places.entry(line).and_modify(|known| *known = None).or_insert(Some(place));
    }
    let (mut last_place, mut between, mut has_remark) = (0, 0, false);
    for line in new.iter().map(Some).chain([None]) {
        let known = line.map_or(Some(Some(old.len() + 1)), |line| places.get(line).copied());
        let Some(Some(place)) = known else {
            let is_remark = known.is_none() && line.is_some_and(|line| is_one(line));
            has_remark |= is_remark;
            between += usize::from(!is_remark);
            continue;
        };
        if has_remark && place > last_place + between + SHORTEST_RUN {
            return true;
        }
        (last_place, between, has_remark) = (place, 0, false);
    }
    false
}
