//! Stores a text that is too large to hand over in a stream of its own, and digests it on the way.
//!
//! The digest is made from the masked bytes as they pass, so it does not depend on the store. It
//! says that the text was kept only once the store has been seen to hold all of it.

use std::io;
use std::sync::{Arc, OnceLock};

use tailspool_intake::{Recorder, Source};
use tailspool_journal::{Labels, Role, StreamName, TOOL_LABEL, result_prefix};
use tailspool_mask::Masker;
use tailspool_mcp::KIND_LABEL;
use tailspool_parse::terminal::inert;
use tailspool_report::{Digest, Digester, Frame};

use crate::guard::{Guard, Setup};

/// Bounds the copies that one large write makes.
const SLICE_BYTES: usize = 128 * 1024;
const MAX_TOOL_BYTES: usize = 200;
const MAX_TOOL_BYTES_IN_NAME: usize = 32;
const MAX_CAUSE_BYTES: usize = 200;

/// A text on its way into the store. As [`io::Write`] it takes the source `result`, and never
/// fails. Each write may become a block, so put a buffer before small ones.
pub struct Keeping {
    setup: Arc<Setup>,
    name: StreamName,
    recorder: Option<Recorder>,
    trouble: Arc<OnceLock<String>>,
    inlets: Vec<(&'static str, Inlet)>,
    digester: Digester,
}

enum Inlet {
    Stored(Box<Source>),
    /// The store has refused, and the digest must be masked all the same.
    Unstored(Box<Masker>, Vec<u8>),
}

pub struct Kept {
    /// None if nothing could be stored.
    pub stream: Option<StreamName>,
    /// Why some or all of it is missing.
    pub trouble: Option<String>,
    masked: u64,
    digest: Digest,
}

impl Guard {
    /// Opens a new stream for one tool's output, with the run's labels and these. `budget` is that
    /// of the digest.
    pub fn keep(&self, tool: &str, labels: Labels, budget: usize) -> Keeping {
        let setup = self.setup.clone();
        let tool = tool_name(&setup, tool);
        let name = unique_name(&setup, &tool);
        let mut all = setup.run_labels().unwrap_or_default();
        all.extend(labels);
        all.extend([(KIND_LABEL.into(), setup.kind.into()), (TOOL_LABEL.into(), tool)]);

        let trouble = Arc::new(OnceLock::new());
        let note = {
            let trouble = trouble.clone();
            move |cause: &str| drop(trouble.set(cause.to_owned()))
        };
        let recorder = setup.record(&name, Role::Append, all, note.clone());
        let recorder = recorder.inspect_err(|cause| note(cause)).ok();
        let digester = Digester::new(budget);
        Keeping { setup, name, recorder, trouble, inlets: Vec::new(), digester }
    }
}

impl Keeping {
    /// Adds to one source's text.
    pub fn push(&mut self, source: &'static str, bytes: &[u8]) {
        let known = self.inlets.iter().position(|(name, _)| *name == source);
        let index = known.unwrap_or_else(|| {
            let inlet = match &self.recorder {
                Some(recorder) => Inlet::Stored(Box::new(recorder.source(source).of_content())),
                None => {
                    Inlet::Unstored(Box::new(Masker::new(self.setup.rules.clone())), Vec::new())
                }
            };
            self.inlets.push((source, inlet));
            self.inlets.len() - 1
        });
        for slice in bytes.chunks(SLICE_BYTES) {
            self.digester.push(index, self.inlets[index].1.mask(Some(slice)));
        }
    }

    /// Waits until the text is on disk, or the store has failed.
    pub fn finish(mut self) -> Kept {
        let mut masked = 0;
        for (index, (_, inlet)) in self.inlets.iter_mut().enumerate() {
            self.digester.push(index, inlet.mask(None));
            self.digester.end_source(index);
            masked += inlet.masked();
        }
        let digest = self.digester.finish();
        let complete = self.recorder.is_some_and(|recorder| recorder.finish());
        let name = self.name.clone();
        let stored = self.setup.ask(move |store| store.open_reader(&name).snapshot().ok());
        let stored = stored.filter(|stored| complete || stored.next_seq > stored.first_seq);
        let trouble = match &stored {
            Some(stored) if complete && stored.first_seq > 1 => Some(format!(
                "records before {} were removed to keep the stream within its max_size",
                stored.first_seq
            )),
            Some(stored) if complete && stored.next_seq > digest.records => None,
            _ => {
                let cause = self.trouble.get().map_or("the store lost it", String::as_str);
                let cause = inert(&self.setup.rules.mask_str(cause));
                Some(cause[..cause.floor_char_boundary(MAX_CAUSE_BYTES)].to_owned())
            }
        };
        Kept { stream: stored.map(|_| self.name), trouble, masked, digest }
    }
}

impl io::Write for Keeping {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.push("result", bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Inlet {
    /// The masked bytes that more input, or its end, releases.
    fn mask(&mut self, input: Option<&[u8]>) -> &[u8] {
        match (self, input) {
            (Self::Stored(source), Some(bytes)) => source.write(bytes),
            (Self::Stored(source), None) => source.finish(),
            (Self::Unstored(masker, out), input) => {
                out.clear();
                match input {
                    Some(bytes) => masker.push(bytes, out),
                    None => masker.finish(out),
                }
                out
            }
        }
    }

    fn masked(&self) -> u64 {
        match self {
            Self::Stored(source) => source.masked(),
            Self::Unstored(masker, _) => masker.masked(),
        }
    }
}

impl Kept {
    /// The digest, within its budget as `size` measures it. `read_on` words how to read the stream
    /// from a sequence number.
    pub fn digest(
        &self,
        headline: &str,
        read_on: impl Fn(&StreamName, u64) -> String,
        size: impl Fn(&str) -> usize,
    ) -> String {
        let read_on = &|from| self.stream.as_ref().map(|name| read_on(name, from));
        let (masked, trouble) = (self.masked, self.trouble.as_deref());
        self.digest.render(&Frame { headline, masked, trouble, read_on }, size)
    }
}

/// A tool's name comes from outside, so it is masked before it is shortened or reshaped.
pub(crate) fn tool_name(setup: &Setup, tool: &str) -> String {
    let mut name = inert(&setup.rules.mask_str(tool));
    name.truncate(name.floor_char_boundary(MAX_TOOL_BYTES));
    name
}

/// Short, since an agent has to type it. It starts with its run's name, so that the globs of tokens
/// and tenants take both.
fn unique_name(setup: &Setup, tool: &str) -> StreamName {
    let run = setup.run.as_ref().map(result_prefix);
    let (run, kind) = (run.unwrap_or_default(), setup.kind);
    let safe = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
    let tool: String = tool.chars().map(safe).take(MAX_TOOL_BYTES_IN_NAME).collect();
    StreamName::derive(&format!("{run}{kind}-{tool}-{:012x}", fastrand::u64(..1 << 48)))
}
