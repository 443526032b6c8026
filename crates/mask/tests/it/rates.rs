//! The rates that docs/reference/masking.md reports. Run with `--nocapture` to see them, and each miss.

use std::collections::BTreeMap;

use tailspool_mask::Rules;

use crate::cases::{self, Case, without_colour};
use crate::fake::leaks;

const SEEDS: std::ops::Range<u64> = 0..5;

/// Prints how many cases of each group are `wrong`, and returns the worst group's share in percent.
fn worst_share(cases: impl Iterator<Item = Case>, wrong: impl Fn(&Case, &str) -> bool) -> f64 {
    let rules = Rules::builtin();
    let mut groups = BTreeMap::<_, (u32, u32)>::new();
    for case in cases {
        let masked = rules.mask_str(&case.text);
        let is_wrong = wrong(&case, &masked);
        if is_wrong {
            println!("{}: {:?}", case.dress, masked);
        }
        let (wrongs, all) = groups.entry(case.group).or_default();
        (*wrongs, *all) = (*wrongs + u32::from(is_wrong), *all + 1);
    }
    println!("wrong and all, by group: {groups:?}");
    groups
        .values()
        .map(|&(wrongs, all)| f64::from(wrongs) * 100.0 / f64::from(all))
        .fold(0.0, f64::max)
}

#[test]
fn at_least_99_percent_of_each_group_of_secrets_are_caught() {
    let missed = worst_share(SEEDS.flat_map(cases::planted), |case, masked| {
        leaks(&case.secret, &without_colour(masked))
    });
    assert!(missed <= 1.0, "{missed:.2}% leaked");
}

#[test]
fn at_most_1_percent_of_each_group_of_look_alikes_are_altered() {
    let altered = worst_share(SEEDS.flat_map(cases::harmless), |case, masked| masked != case.text);
    assert!(altered <= 1.0, "{altered:.2}% were altered");
}
