//! Recording, reading back, and what happens when things go wrong in between.

mod calls;
mod damage;
mod disk_trouble;
mod exactness;
mod following;
mod reading;
mod removals;
mod repacking;
mod retention;
mod terminal;

use std::path::PathBuf;

use serde_json::Value;
use testkit::Sandbox;

/// Lines `1 …`, `2 …` and so on, of about 100 bytes, which compress to about half.
fn numbered_noise(lines: std::ops::RangeInclusive<u64>) -> String {
    let line = |number| {
        let mut rng = fastrand::Rng::with_seed(number);
        format!("{number} {:032x} {:032x} {:016x}\n", rng.u128(..), rng.u128(..), rng.u64(..))
    };
    lines.map(line).collect()
}

fn number_of(record: &Value) -> u64 {
    record["text"].as_str().unwrap().split(' ').next().unwrap().parse().unwrap()
}

fn gaps(records: &[Value]) -> Vec<(&str, Option<u64>)> {
    let gaps = records.iter().filter(|record| record["kind"] == "gap");
    gaps.map(|gap| (gap["reason"].as_str().unwrap(), gap["lost"].as_u64())).collect()
}

/// Checks that each sequence number is a record or lies in a gap, once and in order. Returns the last.
#[track_caller]
fn account_for(records: impl IntoIterator<Item = impl std::borrow::Borrow<Value>>) -> u64 {
    let mut last = 0;
    for record in records {
        let record = record.borrow();
        match record["seq"].as_u64() {
            Some(seq) => {
                last += 1;
                assert_eq!(seq, last, "{record}");
            }
            None => last += record["lost"].as_u64().unwrap_or(0),
        }
    }
    last
}

fn segments(sandbox: &Sandbox, stream: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(sandbox.stream_dir(stream)).unwrap();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|ending| ending == "seg"));
    paths.sort();
    paths
}
