//! Tokens that are known by their shape.

use fastrand::Rng;
use tailspool_mask::{Rules, token_recipes};

use crate::fake::{leaks, make};

#[test]
fn every_example_of_the_table_gets_its_kind() {
    let (rules, mut rng) = (Rules::builtin(), Rng::with_seed(1));
    for (kind, prefix, recipe) in token_recipes() {
        let body = make(recipe, &mut rng);
        let masked = rules.mask_str(&format!("found {prefix}{body}. Next\n"));
        let shown = if prefix.ends_with('/') { prefix } else { "" };
        assert_eq!(masked, format!("found {shown}[redacted:{kind}]. Next\n"));
    }
}

#[test]
fn a_private_key_keeps_its_armour_and_its_lines() {
    let body = make("{b64}\n{b64}\n{b22}==", &mut Rng::with_seed(2));
    let armour = |word| format!("-----{word} EC PRIVATE KEY-----\n");
    let masked =
        Rules::builtin().mask_str(&format!("{}{body}\n{}", armour("BEGIN"), armour("END")));
    assert!(!leaks(&body, &masked));
    assert_eq!(masked, armour("BEGIN") + &"[redacted:private-key]\n".repeat(3) + &armour("END"));
}
