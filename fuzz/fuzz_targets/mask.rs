//! Feeds the masker any bytes, cut by the first of them, and checks the invariants of its tests.

#![no_main]

use std::sync::{Arc, LazyLock};

use tailspool_mask::Rules;
use tailspool_mask_invariants as invariants;

static RULES: LazyLock<Arc<Rules>> = LazyLock::new(invariants::demanding_rules);

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((&cut, input)) = data.split_first() else { return };
    let piece_len = || usize::from(cut % 8);
    invariants::check(&RULES, input, piece_len);
    // Few random inputs are JSON, so make some.
    let text = String::from_utf8_lossy(input);
    let (key, value) = text.split_at(text.floor_char_boundary(usize::from(cut / 8)));
    let json = serde_json::json!([{ key: value }, key, 7730115529u64, value]).to_string();
    invariants::check(&RULES, json.as_bytes(), piece_len);
});
