//! Any bytes as the body of an OTLP request, whose records then go through the agents' telemetry
//! readers, the summary and the reports. Also as a receiver's answer.
//!
//! The first byte chooses the encoding and the signal.

#![no_main]

use tailspool_fuzz::{check_reports, imported, in_memory, with_bulk, with_canary};
use tailspool_otlp::{Encoding, Request, Signal, TraceSessions};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((&first, bytes)) = data.split_first() else { return };
    let signal = [Signal::Logs, Signal::Traces, Signal::Metrics][usize::from(first >> 1) % 3];
    let (encoding, body) = match first & 1 {
        0 => (Encoding::Protobuf, bytes.to_vec()),
        _ => (Encoding::Json, with_canary(&with_bulk(bytes)).into_bytes()),
    };
    let _ = (encoding.read_answer(&body), encoding.read_status(&body));
    encoding.decoded_bytes(signal, &body);
    let Ok(Request::Resources(resources)) = encoding.request(signal, &body) else { return };

    let (mut sessions, mut records) = (TraceSessions::default(), Vec::new());
    for mut resource in resources {
        let _ = (resource.stream_name(), resource.plain_logs_label());
        let mut indices =
            Vec::from_iter(sessions.split("token", &resource).into_values().flatten());
        indices.sort_unstable();
        assert!(!indices.is_empty(), "a resource's records went to no stream");
        assert!(indices.windows(2).all(|pair| pair[0] != pair[1]), "a record is in two sessions");
        records.extend(indices.into_iter().map(|index| resource.take_line(index)));
    }
    check_reports(&in_memory(&Vec::from_iter(records.iter().map(imported))), 8192);
});
