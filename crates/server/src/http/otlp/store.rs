//! Stores a request's records, each in its session's stream or else in its service's.

use std::collections::{BTreeMap, BTreeSet};

use tailspool_journal::{Labels, StreamName};
use tailspool_otlp::{RecordIndex, ResourceRecords};

use crate::access::Caller;
use crate::problem::{Code, Problem, Result};
use crate::writing::Batch;

/// Of services, and as many again of sessions. Each costs a sync.
const MAX_STREAMS: usize = 1024;

#[derive(Default)]
struct StreamRecords {
    labels: Labels,
    /// Each with the number of its resource.
    records: Vec<(usize, RecordIndex)>,
}

/// How many records were refused for good, and why. Any other failure is the whole request's, since
/// a client sends nothing again after a partial success.
pub(super) fn store(
    caller: &Caller,
    mut resources: Vec<ResourceRecords>,
) -> Result<(usize, String)> {
    let (mut stored, mut rejected, mut refusal) = (0, 0, None::<Problem>);
    for (name, StreamRecords { labels, mut records }) in by_stream(caller, &resources)? {
        let count = records.len();
        records.sort_unstable();
        let lines = records.into_iter().map(|(nth, index)| resources[nth].take_line(index));
        let batch = Batch { records: Box::new(lines), source: "otlp", producer: None };
        match caller.append_labelled(&name, &labels, batch) {
            Ok(_) => stored += count,
            Err(problem) if matches!(problem.code, Code::NotFound | Code::Forbidden) => {
                rejected += count;
                refusal.get_or_insert(problem);
            }
            Err(problem) => return Err(problem),
        }
    }
    match refusal {
        Some(problem) if stored == 0 => Err(problem),
        refusal => Ok((rejected, refusal.map(|problem| problem.detail).unwrap_or_default())),
    }
}

/// A session stays in its service's stream if the token does not reach its own, or there are too many.
fn by_stream(
    caller: &Caller,
    resources: &[ResourceRecords],
) -> Result<BTreeMap<StreamName, StreamRecords>> {
    let named = |text: &str| StreamName::derive(&caller.service.settings.rules.mask_str(text));
    let mut streams = BTreeMap::<StreamName, StreamRecords>::new();
    let mut of_sessions = BTreeSet::new();
    for (nth, resource) in resources.iter().enumerate() {
        let (service, of_service) = (named(resource.service()), named(&resource.stream_name()));
        let sessions = caller.service.trace_sessions.lock().split(&caller.grant.subject, resource);
        for (session, indices) in sessions {
            let of_session = session.map(|id| named(&format!("{service}.{id}"))).filter(|name| {
                caller.grant.reach.holds_name(name)
                    && (of_sessions.len() < MAX_STREAMS || of_sessions.contains(name))
            });
            of_sessions.extend(of_session.clone());
            let stream = streams.entry(of_session.unwrap_or(of_service.clone())).or_default();
            stream.labels.extend(resource.plain_logs_label());
            stream.records.extend(indices.into_iter().map(|index| (nth, index)));
        }
        if streams.len() - of_sessions.len() > MAX_STREAMS {
            let many = format!(
                "a request may write to at most {MAX_STREAMS} streams; send smaller batches"
            );
            return Err(Code::TooLarge.because(many));
        }
    }
    Ok(streams)
}
