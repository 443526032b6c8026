//! Judges all that the writers of a stream were told and all that its readers saw.

use std::collections::HashSet;

use serde_json::{Value, json};

#[derive(Clone, Default)]
pub struct History {
    /// For each writer, its batches in order. It repeats each until it is acknowledged.
    pub writers: Vec<Vec<Acknowledged>>,
    /// The records that each saw, in its order, up to the stream's end.
    pub readers: Vec<Vec<Value>>,
}

#[derive(Clone)]
pub struct Acknowledged {
    /// No two are alike.
    pub texts: Vec<String>,
    pub answer: Value,
}

impl History {
    pub fn check(&self) -> Result<(), String> {
        let order = &self.readers[0];
        for (reader, seen) in self.readers.iter().enumerate() {
            if let Some((_, record)) = (1..).zip(seen).find(|(seq, record)| record["seq"] != *seq) {
                return Err(format!("reader {reader} got a gap or a repeat: {}", brief(record)));
            }
            if seen != order {
                let same = order.iter().zip(seen).take_while(|(one, other)| one == other).count();
                let [one, other] = [order, seen].map(|records| records.get(same).map(brief));
                return Err(format!("readers 0 and {reader} disagree: {one:?} and {other:?}"));
            }
        }
        let mut stored = HashSet::new();
        if let Some(record) = order.iter().find(|record| !stored.insert(record["text"].as_str())) {
            return Err(format!("stored twice: {}", brief(record)));
        }
        for batches in &self.writers {
            let mut previous_end = 0;
            for Acknowledged { texts, answer } in batches {
                let [first, last] =
                    ["first_seq", "last_seq"].map(|key| answer[key].as_u64().unwrap() as usize);
                // Other writers' records may lie between a batch's blocks.
                let span = order.get(first - 1..last).unwrap_or_default();
                let mut found = span.iter().map(|record| &record["text"]);
                if let Some(text) = texts.iter().find(|text| !found.any(|other| other == *text)) {
                    return Err(format!("acknowledged as {answer} and not there: {text:.40}"));
                }
                if first <= previous_end {
                    return Err(format!("{answer} is out of its writer's order"));
                }
                previous_end = last;
            }
        }
        let acknowledged: usize =
            self.writers.iter().flatten().map(|batch| batch.texts.len()).sum();
        if acknowledged != order.len() {
            return Err(format!(
                "{} records are stored that nobody sent",
                order.len() - acknowledged
            ));
        }
        Ok(())
    }
}

fn brief(record: &Value) -> String {
    format!("{:.300}", record.to_string())
}

#[test]
fn the_checker_finds_each_kind_of_fault() {
    let records = |texts: &str| {
        let record = |(seq, text): (u64, char)| json!({"seq": seq, "text": text});
        Vec::from_iter((1..).zip(texts.chars()).map(record))
    };
    let batch = |texts: &str, first: u64, last: u64| Acknowledged {
        texts: texts.chars().map(String::from).collect(),
        answer: json!({"first_seq": first, "last_seq": last}),
    };
    let writers = vec![vec![batch("ab", 1, 3), batch("c", 4, 4)], vec![batch("x", 2, 2)]];
    let seeing = |first, second| History {
        writers: writers.clone(),
        readers: vec![records(first), records(second)],
    };
    assert_eq!(seeing("axbc", "axbc").check(), Ok(()));

    let (mut with_gap, mut reordered) = (seeing("axbc", "axbc"), seeing("axbc", "axbc"));
    with_gap.readers[1].remove(1);
    reordered.writers[0].reverse();
    for (history, fault) in [
        (with_gap, "gap"),
        (reordered, "writer's order"),
        (seeing("axbc", "abxc"), "disagree"),
        (seeing("axbc", "axb"), "disagree"),
        (seeing("axbcc", "axbcc"), "twice"),
        (seeing("axb", "axb"), "not there"),
        (seeing("bxac", "bxac"), "not there"),
        (seeing("axbcz", "axbcz"), "nobody sent"),
    ] {
        assert!(history.check().unwrap_err().contains(fault), "{fault}");
    }
}
