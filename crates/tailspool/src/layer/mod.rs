//! The `tracing` layer.
//!
//! The thread that logs only formats the event's values and copies them into the queue. One thread
//! masks them, many at a time, and the recorder's own threads compress, write, sync and trim.

mod builder;
mod fields;
mod queue;

use std::cell::Cell;
use std::sync::Arc;

use tailspool_intake::{Draft, Recorder};
use tailspool_journal::{Level, now};
use tailspool_report::TextFollower;
use tracing::{Event, Subscriber, span};
use tracing_subscriber::layer::Context;
use tracing_subscriber::registry::{LookupSpan, SpanRef};

pub use self::builder::{LayerBuilder, TextFiles, WhenFull};
use self::fields::{SpanFields, Subject, Visitor};
use self::queue::Queue;
use crate::Result;

/// A thread keeps no buffer that one huge event has stretched beyond this.
const KEPT_BYTES: usize = 64 * 1024;

thread_local! {
    /// Taken while it is in use, since formatting a value may log.
    static SCRATCH: Cell<Option<Box<Scratch>>> = const { Cell::new(None) };
}

#[derive(Default)]
struct Scratch {
    draft: Draft,
    span_names: String,
}

/// Makes a layer that records to `stream` in the default store, with the default settings.
/// [`Layer::builder`] has the others.
///
/// # Errors
/// As [`LayerBuilder::build`].
pub fn layer(stream: &str) -> Result<(Layer, Guard)> {
    Layer::builder(stream).build()
}

/// Records `tracing` events to a stream, each as one line.
///
/// The line's source is the event's target, and its text the message. Its fields are the event's
/// own, `span` with the names of the spans around it (`request:query`), and those spans' fields
/// (`request.id`). The layer filters nothing; use the filters of `tracing-subscriber`.
#[derive(derive_more::Debug)]
#[debug("Layer {{ .. }}")]
pub struct Layer {
    queue: Arc<Queue>,
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> tracing_subscriber::Layer<S> for Layer {
    fn on_new_span(&self, values: &span::Attributes<'_>, id: &span::Id, context: Context<'_, S>) {
        note_fields(context.span(id), |visitor| values.record(visitor));
    }

    fn on_record(&self, id: &span::Id, values: &span::Record<'_>, context: Context<'_, S>) {
        note_fields(context.span(id), |visitor| values.record(visitor));
    }

    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        let (time, metadata) = (now(), event.metadata());
        // The store's diagnostics come of recording, and are no part of what is recorded.
        if metadata.target().starts_with("tailspool_journal::") {
            return;
        }
        with_scratch(|Scratch { draft, span_names }| {
            for span in context.event_scope(event).into_iter().flat_map(|scope| scope.from_root()) {
                span_names.extend([if span_names.is_empty() { "" } else { ":" }, span.name()]);
                if let Some(SpanFields(fields)) = span.extensions().get() {
                    fields.iter().for_each(|(key, value)| draft.field(key, value));
                }
            }
            if !span_names.is_empty() {
                draft.field("span", span_names);
            }
            draft.source.push_str(metadata.target());
            let is_log_record = metadata.name() == "log event" && metadata.target() == "log";
            let subject = if is_log_record { Subject::LogRecord } else { Subject::Event };
            event.record(&mut Visitor { draft, subject });
            let level = match *metadata.level() {
                tracing::Level::TRACE => Level::Trace,
                tracing::Level::DEBUG => Level::Debug,
                tracing::Level::INFO => Level::Info,
                tracing::Level::WARN => Level::Warn,
                _ => Level::Error,
            };
            self.queue.offer(time, level, draft);
        });
    }
}

fn note_fields<'a, S: LookupSpan<'a>>(
    span: Option<SpanRef<'a, S>>,
    record: impl FnOnce(&mut Visitor<'_>),
) {
    let Some(span) = span else { return };
    with_scratch(|Scratch { draft, .. }| {
        // Before the span is locked, since formatting a value may log.
        record(&mut Visitor { draft, subject: Subject::Span });
        if draft.fields().next().is_none() {
            return;
        }
        let mut extensions = span.extensions_mut();
        let mut fields = extensions.remove::<SpanFields>().unwrap_or_default();
        fields.update(span.name(), draft);
        extensions.insert(fields);
    });
}

fn with_scratch(work: impl FnOnce(&mut Scratch)) {
    let mut scratch = SCRATCH.try_with(Cell::take).ok().flatten().unwrap_or_default();
    work(&mut scratch);
    if scratch.draft.size() <= KEPT_BYTES {
        scratch.draft.clear();
        scratch.span_names.clear();
        let _ = SCRATCH.try_with(|kept| kept.set(Some(scratch)));
    }
}

/// Keeps the recording open. Dropping it writes and syncs all that was logged, and closes the
/// stream; later events are not recorded. It does not wait long for a disk that makes no progress.
///
/// Bind it to a name, as in `let (layer, _guard) = …`. A bare `_` drops it at once.
#[must_use = "dropping the guard ends the recording"]
#[derive(derive_more::Debug)]
#[debug("Guard {{ .. }}")]
pub struct Guard {
    queue: Arc<Queue>,
    /// None only while the guard is dropped.
    recorder: Option<Recorder>,
    text_files: Option<TextFollower>,
}

impl Guard {
    /// Waits until readers of the stream can see all that was logged before the call. Returns false
    /// if the store fails or is stuck.
    pub fn flush(&self) -> bool {
        self.queue.flush() && self.recorder.as_ref().is_some_and(Recorder::flush)
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        let unrecorded = self.queue.close();
        if let Some(recorder) = self.recorder.take() {
            recorder.structured_source().count_dropped(unrecorded);
            recorder.finish();
        }
        if let Some(text_files) = self.text_files.take() {
            text_files.finish();
        }
    }
}
