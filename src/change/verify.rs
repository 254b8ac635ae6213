//! Reads back what a step was meant to leave.

use std::io::{self, BufRead, BufReader, Read};

use super::put::Content;
use super::stage::Fingerprint;
use super::{Op, Step};
use crate::error::{Code, Failure};
use crate::resolve::{Place, Target};
use crate::sys::{self, Kind, Stat};

fn mismatch(message: impl Into<String>) -> Failure {
    Failure::new(Code::Mismatch, message)
}

/// Any error here is a mismatch: the change was made, and cannot be confirmed.
pub(super) fn verify(step: &Step<'_>) -> Result<(), Failure> {
    #[cfg(test)]
    super::tests::before_read_back(step.target.path());
    read_back(step).map_err(|failure| match failure.code() {
        Code::Mismatch => failure,
        _ => mismatch(format!("changed, but it cannot be read back: {}", failure.message())),
    })
}

fn read_back(step: &Step<'_>) -> Result<(), Failure> {
    let target = &step.target;
    if !target.is_still_reached() {
        return Err(mismatch("the path that was asked for now leads elsewhere"));
    }
    let place = target.place()?;
    let kind = place.stat.map(|stat| stat.kind);
    let expect = |holds: bool, otherwise: &str| if holds { Ok(()) } else { Err(mismatch(otherwise)) };
    match &step.op {
        Op::Remove => expect(kind.is_none(), "it is still there after the delete"),
        Op::Folder(_) => expect(kind == Some(Kind::Folder), "no folder is there after making one"),
        Op::Adjust(wanted) => expect(place.stat.is_some_and(|stat| stat.mode == wanted.mode), "its mode is not as set"),
        Op::Link(text) => expect(target.link_text()? == *text, "the link leads elsewhere"),
        Op::Move { from, .. } => {
            let shape = |stat: &Stat| (stat.kind, (stat.kind == Kind::File).then_some(stat.len));
            expect(place.stat.as_ref().map(shape) == from.stat().map(shape), "it did not arrive whole")?;
            // The old folder may have been tidied away.
            let is_gone = !from.place().is_ok_and(|old| old.stat.is_some()) || from.is_spelling_of(target);
            expect(is_gone, "the old name is still there after the move")
        }
        Op::Put(put) => {
            expect(kind == Some(Kind::File), "no file is there after the write")?;
            let intended = put.intended.as_ref().ok_or_else(|| mismatch("nothing was staged"))?;
            compare(&place, target, &put.content, &intended.0)
        }
    }
}

fn compare(place: &Place<'_>, target: &Target, content: &Content<'_>, intended: &Fingerprint) -> Result<(), Failure> {
    let file = sys::open_entry(&place.dir, place.name)?;
    let reported = Stat::of_file(&file)?.len;
    let mut file = file.take(intended.len + 1);
    let same = match content {
        Content::Bytes(bytes) => holds(&mut file, bytes)?,
        _ => Fingerprint::of_stream(&mut file)? == *intended,
    };
    io::copy(&mut file, &mut io::sink())?;
    let read = intended.len + 1 - file.limit();
    let read = if read >= intended.len { reported.max(read) } else { read };
    match (same && reported == intended.len, target.is_readable()) {
        (true, _) => Ok(()),
        (false, false) => Err(mismatch("the content read back differs from what was written")),
        (false, true) if read == intended.len => {
            Err(mismatch(format!("wrote {read} bytes, read back {read} that differ")))
        }
        (false, true) => Err(mismatch(format!("wrote {} bytes, read back {read}", intended.len))),
    }
}

/// Whether a stream gives exactly `expected`.
fn holds(stream: impl Read, mut expected: &[u8]) -> io::Result<bool> {
    let mut stream = BufReader::with_capacity((expected.len() + 1).min(64 << 10), stream);
    loop {
        let chunk = stream.fill_buf()?;
        match expected.strip_prefix(chunk) {
            Some(rest) if !chunk.is_empty() => expected = rest,
            rest => return Ok(rest.is_some_and(<[u8]>::is_empty)),
        }
        let taken = chunk.len();
        stream.consume(taken);
    }
}
