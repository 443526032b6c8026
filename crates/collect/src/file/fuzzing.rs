//! What must hold of any file's bytes, for the fuzzer.

use super::format::Shape;
use super::split::{Lines, Splitter, Tail};
use super::{Format, mark};

/// Each line with its lane and whether it is partial, when the file is read `step` bytes at a time.
fn read(bytes: &[u8], shape: Shape, step: usize, tail: Tail) -> Vec<(u8, bool, Vec<u8>)> {
    let (mut splitter, mut out) = (Splitter::default(), Lines::default());
    for end in (shape.mark_len..bytes.len()).step_by(step) {
        splitter.split(&bytes[out.at.offset as usize..end], shape, tail, &mut out);
    }
    splitter.split(&bytes[out.at.offset as usize..], shape, Tail::End, &mut out);
    splitter.release(&mut out);
    assert_eq!(out.at.offset, bytes.len() as u64, "every byte is dealt with");
    let lines = out.lines.into_iter();
    lines.map(|line| (line.lane, line.partial, out.text[line.text].to_vec())).collect()
}

pub fn check(bytes: &[u8], step: usize) {
    for format in [Format::Auto, Format::Cri, Format::Docker] {
        let shape = Shape::of(bytes, format);
        let whole = read(bytes, shape, usize::MAX, Tail::Keep);
        assert_eq!(read(bytes, shape, step, Tail::Keep), whole, "reads of any size agree");
        read(bytes, shape, step, Tail::Show);
    }
    if let Some((horizon, marks)) = mark::decode(bytes) {
        let again = mark::encode(horizon, marks.into_iter());
        assert!(mark::decode(&again).is_some());
    }
}
