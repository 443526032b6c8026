//! Any bytes as a CRI or Docker log file, as a Docker daemon's messages, and as a kubelet's answer.

#![no_main]

use tailspool_collect::{docker, file, overlap};

fn split_stamped(bytes: &[u8], step: usize) -> impl PartialEq + std::fmt::Debug {
    let (mut splitter, mut lines) = (overlap::Splitter::default(), Vec::new());
    bytes.chunks(step).for_each(|chunk| splitter.feed(chunk, &mut lines));
    (lines, splitter.finish())
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((&first, bytes)) = data.split_first() else { return };
    let step = 1 + usize::from(first >> 1);
    file::fuzzing::check(bytes, step);
    docker::fuzzing::check(bytes, first & 1 == 1);
    assert_eq!(split_stamped(bytes, step), split_stamped(bytes, usize::MAX));
});
