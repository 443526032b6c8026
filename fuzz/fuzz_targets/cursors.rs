//! Any text as a cursor, and any place in a stream behind a cursor that is well formed.

#![no_main]

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use tailspool_common::units;
use tailspool_fuzz::{Sample, drain};
use tailspool_journal::bytes::Input;
use tailspool_journal::{Position, Store};
use tailspool_query::cursor::Signed;
use tailspool_query::{Bookmark, Carried, Filter, JsonItems, Paging, Pattern, Range, Scan};

static SAMPLE: LazyLock<Sample> = LazyLock::new(Sample::new);
static PATTERN: LazyLock<Pattern> = LazyLock::new(|| Pattern::new("line", false).expect("valid"));

/// A byte, or with 255 the eight after it: most places that matter are small numbers.
fn number(input: &mut Input<'_>) -> Option<u64> {
    input.u8().and_then(|byte| if byte == 255 { input.u64() } else { Some(byte.into()) })
}

fn resume(data: &[u8], signer: &Signed) -> Option<()> {
    let Sample { store, name, .. } = &*SAMPLE;
    let mut input = Input(data);
    let mut next = || number(&mut input);
    let (how, mut identity) = (next()?, store.info(name).ok()?.snapshot.identity);
    identity.nonce ^= how & 1;
    let (epoch, seq, gaps_told, offset) =
        (next()? as u32, next()?.max(1), next()? as u16, next()? as u32);
    let position = Position { identity, epoch, seq, gaps_told, offset };
    let (end, from, lines_back, context) = (next()?, next()?, next()? as u32, next()? as u32);
    let carried = Carried { end: (end > 0).then_some(end), from, since: None, lines_back, context };
    let bookmark = Bookmark { position, carried };
    let cursor = signer.encode(bookmark);
    assert_eq!((cursor.len(), signer.decode(&cursor)), (Signed::LEN, Some(bookmark)));
    let mut forged = cursor.into_bytes();
    forged[next()? as usize % Signed::LEN] ^= (next()? as u8).max(1);
    assert!(signer.decode(&String::from_utf8_lossy(&forged)).is_none());

    let pattern = (how & 2 != 0).then(|| PATTERN.clone());
    let filter = Filter { pattern, context: usize::from(how & 4 != 0), ..Filter::default() };
    let rewind = Some((next()?, next()? as u32)).filter(|_| how & 8 != 0);
    let range = Range { rewind, ..bookmark.into() };
    let mut scan = Scan::open(store, name, &range, filter.clone()).ok()?;
    drain(&mut scan, |_| {});
    scan.bookmark();
    let (open, deadline) = (&|| store.open_reader(name), Instant::now() + Duration::from_secs(60));
    let paging = Paging { open, name, filter: &filter, max_items: 3, max_bytes: 300, deadline };
    for page in
        [paging.forward::<JsonItems>(&range), paging.backward(position)].into_iter().flatten()
    {
        assert!(page.items.0.len() <= paging.max_bytes);
    }
    Some(())
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let signer = Signed::new(&[7; 32], &["s"]);
    let text = String::from_utf8_lossy(data);
    assert!(signer.decode(&text).is_none() && signer.decode_name(&text).is_none());
    assert!(text.parse::<Position>().iter().all(|position| position.to_string() == text));
    // The other ways to say where to start, and how much to take.
    let _ = (units::parse_time(&text), units::parse_duration(&text), units::parse_size(&text));
    resume(data, &signer);
});
