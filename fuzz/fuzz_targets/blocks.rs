//! Changes a stream's files, and then reads, checks, repacks and appends.
//!
//! Each four bytes are one change. With an odd first byte the checksums are mended after them, as
//! docs/internals/format.md describes them, so that the parsers behind the checksums are reached.

#![no_main]

use tailspool_fuzz::{Sample, drain};
use tailspool_journal::disk::{Access, Machine};
use tailspool_journal::{Batch, Encoder, Record, Store, WriterOptions};
use tailspool_query::{Filter, Item, Range, Scan};
use tailspool_report::{Format, Printer};

const PREAMBLE_LEN: usize = 52;
const HEADER_LEN: usize = 108;
const HEAD_COPY_LEN: usize = 512;

fn end_in_checksum(bytes: &mut [u8], covered_too: &[u8]) {
    let (fields, checksum) = bytes.split_at_mut(bytes.len() - 4);
    checksum.copy_from_slice(&crc32fast::hash(&[covered_too, fields].concat()).to_le_bytes());
}

fn mend_segment(bytes: &mut [u8], salt: &[u8]) -> Option<()> {
    end_in_checksum(bytes.get_mut(..PREAMBLE_LEN)?, &[]);
    let mut at = PREAMBLE_LEN;
    loop {
        let (header, rest) = bytes.get_mut(at..)?.split_first_chunk_mut::<HEADER_LEN>()?;
        let word = |at: usize| u32::from_le_bytes([0, 1, 2, 3].map(|byte| header[at + byte]));
        let body = rest.get(..[80, 84, 92].map(|at| word(at) as usize).iter().sum())?;
        header[100..104].copy_from_slice(&crc32fast::hash(body).to_le_bytes());
        end_in_checksum(header, &[salt, &1_u64.to_le_bytes(), &(at as u64).to_le_bytes()].concat());
        at += HEADER_LEN + body.len();
    }
}

fn change(sample: &Sample, changes: &[[u8; 4]], mends: bool) -> std::io::Result<()> {
    let dir = sample.machine.open_root(false)?.open_dir("streams")?.open_dir("s")?;
    for (is_head, name) in [(true, "head"), (false, "0000000001-00000000000000000001.seg")] {
        let file = dir.open(name, Access::Write)?;
        let mut bytes = vec![0; file.stat()?.len as usize];
        file.read_at(&mut bytes, 0)?;
        let salt = bytes[24..32].to_vec();
        for &[how, low, high, byte] in changes.iter().filter(|it| (it[0] & 1 == 1) == is_head) {
            let at = usize::from(u16::from_le_bytes([low, high])) % (bytes.len() + 1);
            match how >> 1 {
                127 => bytes.truncate(at),
                126 => bytes.insert(at, byte),
                len => bytes
                    .iter_mut()
                    .skip(at)
                    .take(1 + usize::from(len % 8))
                    .for_each(|it| *it = byte),
            }
        }
        match mends {
            true if is_head => {
                bytes.chunks_exact_mut(HEAD_COPY_LEN).for_each(|it| end_in_checksum(it, &[]))
            }
            true => drop(mend_segment(&mut bytes, &salt)),
            false => {}
        }
        file.set_len(0)?;
        file.write_at(&bytes, 0)?;
    }
    Ok(())
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((&first, changes)) = data.split_first() else { return };
    let (sample, changes, mends) = (Sample::new(), changes.as_chunks().0, first & 1 == 1);
    change(&sample, changes, mends).expect("the files are there");
    let Sample { store, name, texts, .. } = &sample;

    for range in [
        Range::default(),
        Range { tail: Some(2), ..Range::default() },
        Range { since: Some(0), ..Range::default() },
        Range { previous: true, ..Range::default() },
    ] {
        let Ok(mut scan) = Scan::open(store, name, &range, Filter::default()) else { continue };
        let (mut printer, mut count) = (Printer::new(Format::Json { screen: None }), 0);
        drain(&mut scan, |item| {
            printer.print(None, item, &mut Vec::new());
            if let Item::Record(entry) = item {
                assert!(
                    mends || entry.record.text == texts[entry.seq as usize - 1],
                    "damage passed"
                );
                count += 1;
            }
        });
        let is_whole = range.tail.is_none() && !range.previous;
        assert!(!changes.is_empty() || !is_whole || count == texts.len(), "mending did harm");
    }
    let _ = (store.verify(name, &mut |_| {}), store.prune(u64::MAX));
    if let Ok(writer) = store.open_writer(name, &WriterOptions::default()) {
        let mut batch = Batch::default();
        assert!(batch.push(&Record { text: b"after", ..Record::default() }));
        let appended = writer.append(&Encoder::fast().encode(&batch));
        let _ = writer.close();
        let mut last = None;
        if let Ok(mut scan) = Scan::open(store, name, &Range::default(), Filter::default()) {
            drain(&mut scan, |item| {
                last = matches!(item, Item::Record(it) if it.record.text == b"after").then_some(())
            });
        }
        assert!(mends || appended.is_ok() && last.is_some(), "a damaged stream takes no more");
    }
});
