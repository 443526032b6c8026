//! Has large buffers go back to the system when they are freed.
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
