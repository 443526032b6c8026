//! Any bytes as a program's output, through the classifier, the summary, the digest and the terminal.
//! Also as a record in JSON.

#![no_main]

use tailspool_analysis::{MIN_SUMMARY_BYTES, Prices, Summarizing};
use tailspool_fuzz::{STREAM, assert_inert, drain, in_memory};
use tailspool_intake::Imported;
use tailspool_journal::Store;
use tailspool_query::{Filter, JsonRecord, Range, Scan};
use tailspool_report::{Digester, Format, MIN_DIGEST_BYTES, Printer, Screen};

/// A NUL ends a part of a line.
fn parts(bytes: &[u8]) -> Vec<Imported<'_>> {
    let pieces = bytes.split_inclusive(|byte| matches!(byte, b'\n' | 0));
    Vec::from_iter(pieces.map(|piece| {
        let text = piece.strip_suffix(b"\n").or(piece.strip_suffix(b"\0")).unwrap_or(piece);
        Imported { partial: !piece.ends_with(b"\n"), ..Imported::line(0, "stdout", text) }
    }))
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let (name, store) = (&*STREAM, in_memory(&parts(data)));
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
    assert_inert(&shown);

    let (open, prices) = (&|| store.open_reader(name), &Prices::default());
    let run = Summarizing {
        open,
        name,
        prices,
        withhold: None,
        deadline: None,
        at: None,
        reads_ahead: false,
    };
    let summary = run.read().expect("it reads");
    assert!(summary.to_json(MIN_SUMMARY_BYTES).len() <= MIN_SUMMARY_BYTES);
    let mut digester = Digester::new(MIN_DIGEST_BYTES);
    digester.push(0, data);
    digester.finish();
    let _ = serde_json::from_slice::<JsonRecord<'_>>(data);
});
