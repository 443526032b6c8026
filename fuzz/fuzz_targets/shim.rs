//! Any text as a line from an agent CLI, under a budget that its first byte chooses.

#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((&first, line)) = data.split_first() else { return };
    let budget = tailspool_report::MIN_DIGEST_BYTES + 8 * usize::from(first);
    tailspool_guard::check_shim(&tailspool_fuzz::with_bulk(line), budget);
});
