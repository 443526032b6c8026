//! Any lines as an agent's output and session, through the JSON scanner, every agent's reader, the
//! summary, the conversation and the reports. The first byte chooses the reports' budget.
//!
//! A line that starts with `!` is a whole record in JSON, such as one of our events. One that starts
//! with `~` comes from a session, and any other from stdout.

#![no_main]

use std::path::Path;

use tailspool_fuzz::{
    check_json_scanner, check_reports, imported, in_memory, with_bulk, with_canary,
};
use tailspool_parse::agents::sessions::{Description, Tie, keepers};
use tailspool_parse::json::Json;
use tailspool_query::JsonRecord;

fn record(line: &str) -> JsonRecord<'_> {
    let whole = line.strip_prefix('!').and_then(|json| serde_json::from_str(json).ok());
    whole.unwrap_or_else(|| {
        let (source, text) = line.strip_prefix('~').map_or(("stdout", line), |it| ("session", it));
        let (source, text) = (Some(source.into()), text.as_bytes().into());
        JsonRecord { source, text, ..JsonRecord::default() }
    })
}

/// What the collector asks of a session's lines, which it does not check first.
fn describe_session(records: &[JsonRecord<'_>]) {
    for (_, sessions) in keepers() {
        let mut description = Description::default();
        for line in records.iter().map(|record| Json::unchecked(&*record.text)) {
            (sessions.describe)(Path::new("project/session.jsonl"), line, &mut description);
            (sessions.time)(line);
            (sessions.prompt)(line);
            if let Tie::Marker { read, .. } = sessions.tie {
                read(line);
            }
        }
    }
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((&first, bytes)) = data.split_first() else { return };
    bytes.split(|&byte| byte == b'\n').for_each(check_json_scanner);
    let text = with_canary(&with_bulk(bytes));
    let records = Vec::from_iter(text.lines().map(record));
    describe_session(&records);
    let store = in_memory(&Vec::from_iter(records.iter().map(imported)));
    check_reports(&store, 64 * usize::from(first));
});
