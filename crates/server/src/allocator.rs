//! Has large buffers go back to the system when they are freed, and come from it quickly.
//!
//! Left alone, glibc learns to keep them, in each thread's arena. A server's memory would then be the sum
//! of its threads' peaks, whatever its budgets allow at one time. Only one buffer is kept for the next body.

use parking_lot::Mutex;

/// Above a page and a block, which are made and freed all the time.
const LARGE_BYTES: usize = 1 << 20;

/// Clearing fresh pages for each batch would take a tenth of the time that a shipper waits.
static SPARE: Mutex<Vec<u8>> = Mutex::new(Vec::new());

/// An empty buffer that is about to be filled with up to `len` bytes.
pub(crate) fn buffer_for(len: usize) -> Vec<u8> {
    if len < LARGE_BYTES {
        return Vec::with_capacity(len);
    }
    let mut buffer = std::mem::take(&mut *SPARE.lock());
    if buffer.capacity() < len {
        buffer = Vec::with_capacity(with_slack(len));
        prefer_huge_pages(&mut buffer);
    }
    buffer.shrink_to(with_slack(len));
    buffer
}

/// Gives back the room that the contents do not need.
pub(crate) fn shrink(buffer: &mut Vec<u8>) {
    buffer.shrink_to(with_slack(buffer.len()));
}

pub(crate) fn recycle(mut buffer: Vec<u8>) {
    if buffer.capacity() >= LARGE_BYTES {
        buffer.clear();
        std::mem::swap(&mut *SPARE.lock(), &mut buffer);
    }
}

/// A shipper's batches differ in length by a record or so.
fn with_slack(len: usize) -> usize {
    len + len / 64
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code)]
pub(crate) fn return_large_buffers() {
    for (setting, bytes) in
        [(libc::M_MMAP_THRESHOLD, LARGE_BYTES), (libc::M_TRIM_THRESHOLD, 2 * LARGE_BYTES)]
    {
        // SAFETY: it takes two integers, and locks the allocator while it sets a number.
        unsafe { libc::mallopt(setting, bytes as libc::c_int) };
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub(crate) fn return_large_buffers() {}

/// For a new buffer that is about to be filled, which would otherwise fault on each of its pages.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn prefer_huge_pages(buffer: &mut Vec<u8>) {
    const HUGE_PAGE_BYTES: usize = 2 << 20;
    let spare = buffer.spare_capacity_mut();
    let start = spare.as_ptr().align_offset(HUGE_PAGE_BYTES);
    if let Some(aligned) = spare.get_mut(start..).filter(|it| it.len() >= HUGE_PAGE_BYTES) {
        let len = aligned.len() - aligned.len() % HUGE_PAGE_BYTES;
        // SAFETY: the range is part of the buffer, and this advice changes none of its contents.
        unsafe { libc::madvise(aligned.as_mut_ptr().cast(), len, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
fn prefer_huge_pages(_: &mut Vec<u8>) {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_recycled_buffer_comes_back_empty_and_no_larger_than_asked() {
        for len in [10, LARGE_BYTES, 3 * LARGE_BYTES, 5 * LARGE_BYTES] {
            recycle(vec![1; 4 * LARGE_BYTES]);
            let buffer = buffer_for(len);
            assert!(buffer.is_empty());
            assert!((len..=with_slack(len)).contains(&buffer.capacity()), "{len}");
        }
    }
}
