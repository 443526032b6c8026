//! Has large buffers go back to the system when they are freed, and come from it quickly.
//!
//! Left alone, glibc learns to keep them, in each thread's arena. A server's memory would then be the sum
//! of its threads' peaks, whatever its budgets allow at one time.

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code)]
pub(crate) fn return_large_buffers() {
    // Above a page and a block, which are made and freed all the time.
    const LARGE_BYTES: libc::c_int = 1 << 20;
    for (setting, bytes) in
        [(libc::M_MMAP_THRESHOLD, LARGE_BYTES), (libc::M_TRIM_THRESHOLD, 2 * LARGE_BYTES)]
    {
        // SAFETY: it takes two integers, and locks the allocator while it sets a number.
        unsafe { libc::mallopt(setting, bytes) };
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub(crate) fn return_large_buffers() {}

/// For a new buffer that is about to be filled, which would otherwise fault on each of its pages.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
pub(crate) fn prefer_huge_pages(buffer: &mut Vec<u8>) {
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
pub(crate) fn prefer_huge_pages(_: &mut Vec<u8>) {}
