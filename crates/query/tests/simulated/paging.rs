//! Pages hold the same, and break at the same places, whether they are typed or JSON.

use std::time::{Duration, Instant};

use fastrand::Rng;
use tailspool_common::Clock;
use tailspool_journal::{Store, WriterOptions};
use tailspool_query::{Filter, JsonItems, Page, Paging, Range, write_json};

use crate::rig::{Rig, body, line, noise};

/// The text of the page's records.
fn agreed(typed: &Page, json: &Page<JsonItems>, paging: &Paging<'_>) -> Vec<u8> {
    let written = typed.items.iter().map(|record| {
        let mut json = Vec::new();
        write_json(None, &record.item(), &mut Clock::default(), &mut json);
        json
    });
    assert_eq!(Vec::from_iter(written).join(&b','), json.items.0);
    assert_eq!((typed.next, typed.more, typed.older), (json.next, json.more, json.older));
    assert_eq!([typed.json_len, json.json_len], [json.items.0.len(); 2]);
    assert!(typed.json_len <= paging.max_bytes && typed.items.len() <= paging.max_items);
    typed.items.iter().flat_map(|record| record.text.iter().copied()).collect()
}

#[test]
fn both_forms_give_all_the_text_within_their_limits_in_both_directions() {
    for seed in 0..20 {
        let mut rng = Rng::with_seed(seed);
        let lengths: Vec<_> = (0..60).map(|_| 1 << rng.u8(..12)).collect();
        let texts = Vec::from_iter(lengths.iter().map(|&len| noise(&mut rng, len) + "é\t"));
        let rig = Rig::new(seed);
        let writer = rig.writer(&WriterOptions::default());
        writer.append(&body(texts.iter().map(|text| line(text)))).unwrap();
        let paging = Paging {
            open: &|| rig.store.open_reader(&rig.name),
            name: &rig.name,
            filter: &Filter::default(),
            max_items: rng.usize(1..10),
            max_bytes: rng.usize(300..3000),
            deadline: Instant::now() + Duration::from_secs(3600),
        };

        let mut range = Range::default();
        let mut read = Vec::new();
        loop {
            let page = paging.forward(&range).unwrap();
            read.push(agreed(&page, &paging.forward(&range).unwrap(), &paging));
            range = page.next.into();
            if !page.more {
                break;
            }
        }
        assert_eq!(read.concat(), texts.concat().as_bytes());

        let mut older = range.cursor;
        read.clear();
        while let Some(end) = older {
            let page = paging.backward(end).unwrap();
            read.insert(0, agreed(&page, &paging.backward(end).unwrap(), &paging));
            older = page.older;
        }
        assert_eq!(read.concat(), texts.concat().as_bytes());
    }
}
