//! The signal state that this process was started with, so that a child can start with the same.
//!
//! It is read before `main`, because Rust's runtime ignores SIGPIPE and forgets what it found.
#![allow(unsafe_code)]

use std::mem::zeroed;
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

/// We never touch the real-time signals, so they are inherited by themselves.
const STANDARD_SIGNALS: std::ops::Range<i32> = 1..32;

struct Inherited {
    ignored_bits: u32,
    blocked: libc::sigset_t,
}

static INHERITED: OnceLock<Inherited> = OnceLock::new();

#[used]
#[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__mod_init_func"))]
#[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = ".init_array"))]
static BEFORE_MAIN: extern "C" fn() = remember;

extern "C" fn remember() {
    // SAFETY: both calls only read the state, into C structs for which all zeroes are valid.
    let inherited = unsafe {
        let mut inherited = Inherited { ignored_bits: 0, blocked: zeroed() };
        libc::pthread_sigmask(libc::SIG_BLOCK, null(), &mut inherited.blocked);
        for signal in STANDARD_SIGNALS {
            let mut action: libc::sigaction = zeroed();
            libc::sigaction(signal, null(), &mut action);
            inherited.ignored_bits |= u32::from(action.sa_sigaction == libc::SIG_IGN) << signal;
        }
        inherited
    };
    let _ = INHERITED.set(inherited);
}

/// Whether whoever started us had `signal` ignored, as `nohup` has SIGHUP.
pub fn was_ignored(signal: i32) -> bool {
    STANDARD_SIGNALS.contains(&signal)
        && INHERITED.get().is_some_and(|inherited| inherited.ignored_bits >> signal & 1 == 1)
}

/// Puts the state back. Async-signal-safe, for use between fork and exec.
pub(super) fn restore() {
    let Some(inherited) = INHERITED.get() else { return };
    for signal in STANDARD_SIGNALS {
        let disposition = if was_ignored(signal) { libc::SIG_IGN } else { libc::SIG_DFL };
        // SAFETY: neither disposition runs code of ours.
        unsafe { libc::signal(signal, disposition) };
    }
    // SAFETY: the set was filled in by the same function.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &inherited.blocked, null_mut()) };
}
