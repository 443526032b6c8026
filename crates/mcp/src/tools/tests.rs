use serde_json::json;
use tailspool_intake::{OnTrouble, Options, Recorder};
use tailspool_journal::FileStore;
use tailspool_mask::Rules;
use tailspool_streams::LocalStreams;

use super::*;
use crate::message::Frame;

fn recording(dir: &tempfile::TempDir) -> (Arc<FileStore>, Recorder) {
    let store = Arc::new(FileStore::new(dir.path().join("store")));
    let options = Options {
        writer: Default::default(),
        rules: Arc::new(Rules::none()),
        on_trouble: OnTrouble::Refuse,
        notice: Box::new(|_| {}),
    };
    let recorder = Recorder::start(store.clone(), &"s".parse().unwrap(), options).unwrap();
    (store, recorder)
}

#[test]
fn a_summary_that_runs_out_of_time_still_has_the_end_and_says_so() {
    let dir = tempfile::tempdir().unwrap();
    let (store, recorder) = recording(&dir);
    let mut source = recorder.source("stdin");
    let hay = "hay\n".repeat(1000);
    source.write(format!("{hay}error: midway\n{hay}error: at last\n").as_bytes());
    drop(source);
    recorder.finish();
    let summary =
        LocalStreams::new(store).summary(&"s".parse().unwrap(), None, Some(Instant::now()));
    let summary = summary.unwrap();
    assert_eq!(summary.partial_reasons, ["out_of_time"]);
    assert_eq!(Vec::from_iter(summary.errors.iter().map(|error| error.seq)), [2002]);
}

#[test]
fn a_search_that_runs_out_of_time_goes_on_by_cursor_and_misses_nothing() {
    let dir = tempfile::tempdir().unwrap();
    let (store, recorder) = recording(&dir);
    let mut source = recorder.source("stdin");
    for block in ["hay\n", "hay\n", "needle\nhay\n", "hay\n", "hay\nneedle\n", "hay\n"] {
        source.write(block.as_bytes());
        assert!(recorder.flush());
    }
    assert!(recorder.finish());

    let tools = Tools::new(Arc::new(LocalStreams::new(store)), 1024, None);
    let tools = Tools { timeout: Duration::ZERO, ..tools };
    let (mut cursor, mut texts) = (Value::Null, Vec::new());
    while texts.is_empty() || !cursor.is_null() {
        let arguments = json!({"stream": "s", "pattern": "needle", "cursor": cursor});
        let line =
            json!({"jsonrpc": "2.0", "method": "", "params": {"arguments": arguments}}).to_string();
        let page = tools.call(Tool::Search, &Frame::parse(&line).unwrap().messages[0]);
        cursor = page["_meta"]["tailspool/cursor"].clone();
        texts.push(page["content"][0]["text"].as_str().unwrap().to_owned());
    }
    assert!(texts[0].starts_with("[No match. The search timed out"), "{texts:?}");
    texts.retain(|text| !text.starts_with('['));
    assert_eq!(texts, ["3: needle\n", "7: needle\n"]);
}
