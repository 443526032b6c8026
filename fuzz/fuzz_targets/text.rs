//! Any bytes as an agent's output, through all that reads it: the classifier, the agents' adapters,
//! the summary, the digest and the terminal. Also as a record in JSON.

#![no_main]

use std::sync::{Arc, LazyLock};

use tailspool_analysis::{MIN_SUMMARY_BYTES, Summarizing};
use tailspool_fuzz::drain;
use tailspool_intake::{Destination, Imported, Importer};
use tailspool_journal::{MemoryStore, Store, StreamName, WriterOptions};
use tailspool_mask::Rules;
use tailspool_query::{Filter, JsonRecord, Range, Scan};
use tailspool_report::{Digester, Format, MIN_DIGEST_BYTES, Printer, Screen};

static RULES: LazyLock<Arc<Rules>> = LazyLock::new(|| Arc::new(Rules::none()));

fn recorded(bytes: &[u8], name: &StreamName) -> tailspool_journal::Result<MemoryStore> {
    let store = MemoryStore::new(1 << 20);
    let destination = Destination::open(&store, name, WriterOptions::default(), RULES.clone())?;
    let mut importer = Importer::new(destination, None)?;
    // A NUL ends a part of a line.
    for piece in bytes.split_inclusive(|byte| matches!(byte, b'\n' | 0)) {
        let (text, partial) =
            (piece.strip_suffix(b"\n").or(piece.strip_suffix(b"\0")), !piece.ends_with(b"\n"));
        let line = Imported { partial, ..Imported::line(0, "stdout", text.unwrap_or(piece)) };
        importer.push(&[line], |_| Vec::new())?;
    }
    importer.commit(Vec::new())?;
    Ok(store)
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let name = &StreamName::derive("s");
    let store = recorded(data, name).expect("memory does not fail");
    let mut scan =
        Scan::open(&store, name, &Range::default(), Filter::default()).expect("it is there");
    let screen = Some(Screen { colour: false });
    let (mut printer, mut shown) =
        (Printer::new(Format::Text { timestamps: false, screen }), Vec::new());
    drain(&mut scan, |item| {
        printer.print(None, item, &mut shown);
        let mut json = Vec::new();
        Printer::new(Format::Json { screen }).print(None, item, &mut json);
        serde_json::from_slice::<JsonRecord<'_>>(&json).expect("we read what we write");
    });
    printer.end_line(&mut shown);
    let shown = String::from_utf8(shown).expect("a terminal gets UTF-8");
    assert!(!shown.contains(|it: char| it.is_control() && !matches!(it, '\n' | '\t')), "{shown:?}");

    let open = &|| store.open_reader(name);
    let summary =
        Summarizing { open, name, prices: &Default::default(), withhold: None, deadline: None }
            .read()
            .expect("it reads");
    assert!(summary.to_json(MIN_SUMMARY_BYTES).len() <= MIN_SUMMARY_BYTES);
    let mut digester = Digester::new(MIN_DIGEST_BYTES);
    digester.push(0, data);
    digester.finish();
    let _ = serde_json::from_slice::<JsonRecord<'_>>(data);
});
