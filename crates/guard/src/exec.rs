//! Runs a command for an agent, and answers with its output or, if that is too long, a digest.
//!
//! Output is held in memory until it outgrows the budget; only then is the store touched.

use std::ffi::OsString;
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;

use parking_lot::Mutex;
use tailspool_journal::{Labels, StreamName};
use tailspool_mask::Masker;
use tailspool_supervise::{Finished, Limits, Piped, PipedError, Sink};

use crate::{Guard, Keeping, ToolCall};

/// Masking can shorten a text without limit, and what is held must have one.
const MAX_MASKED_AWAY_BYTES: usize = 1 << 20;
const OUTPUT_CUT: &str = "a background process still holds the output open; its further output is discarded, so \
     redirect it to a file";

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Output {
    Stdout,
    Stderr,
}

pub struct Exec<'a> {
    pub command: &'a [OsString],
    pub budget: usize,
    pub limits: Limits,
    /// Words how to read a stream from a sequence number.
    pub read_on: &'a dyn Fn(&StreamName, u64) -> String,
}

pub struct Answer {
    pub status: i32,
    /// What to print, in order. Together it fits the budget.
    pub pieces: Vec<(Output, Vec<u8>)>,
}

impl Exec<'_> {
    /// Call it on the main thread: it takes over this process's signals.
    pub fn run(&self, guard: &Arc<Guard>) -> Result<Answer, PipedError> {
        let program = self.command.first().and_then(|program| Path::new(program).file_name());
        let tool = program.unwrap_or_default().to_string_lossy().into_owned();
        let collector = Collector::new(guard.clone(), tool.clone(), self.budget);
        let collector = Arc::new(Mutex::new(collector));
        let sink = |output| -> Sink {
            let collector = collector.clone();
            Box::new(move |bytes| collector.lock().push(output, bytes))
        };
        let piped = Piped {
            command: self.command,
            stdin: Stdio::inherit(),
            stdout: sink(Output::Stdout),
            stderr: Some(sink(Output::Stderr)),
            limits: self.limits,
        };
        let call = ToolCall { tool, failed: true, ..ToolCall::default() };
        let finished = guard.run(piped).inspect_err(|_| guard.report(call.clone()))?;

        let ending = describe(&finished);
        let mut collector = collector.lock();
        collector.end_held();
        if finished.timed_out || finished.output_cut {
            collector.add_notice(&ending);
        }
        let (pieces, kept) = match collector.keeping.take().map(Keeping::finish) {
            Some(kept) => {
                let digest = kept.digest(&format!("{ending}."), self.read_on, str::len);
                (vec![(Output::Stdout, digest.into_bytes())], kept.stream)
            }
            None => (std::mem::take(&mut collector.masked), None),
        };
        let Finished { status, duration, .. } = finished;
        let (bytes, failed) = (collector.bytes, status != 0);
        guard.report(ToolCall { duration, bytes, failed, kept, ..call });
        Ok(Answer { status, pieces })
    }
}

fn describe(finished: &Finished) -> String {
    let mut text = finished.description.clone();
    if !text.ends_with(&format!("exit status {}", finished.status)) {
        text += &format!(" (exit status {})", finished.status);
    }
    if finished.output_cut {
        text += &format!("; {OUTPUT_CUT}");
    }
    text
}

struct Collector {
    guard: Arc<Guard>,
    tool: String,
    budget: usize,
    bytes: u64,
    /// By output.
    maskers: [Masker; 2],
    /// Both hold all so far, until `keeping` takes over.
    raw: Vec<(Output, Vec<u8>)>,
    masked: Vec<(Output, Vec<u8>)>,
    masked_bytes: usize,
    keeping: Option<Keeping>,
}

impl Collector {
    fn new(guard: Arc<Guard>, tool: String, budget: usize) -> Self {
        Self {
            maskers: [(); 2].map(|()| Masker::new(guard.rules().clone())),
            guard,
            tool,
            budget,
            bytes: 0,
            raw: Vec::new(),
            masked: Vec::new(),
            masked_bytes: 0,
            keeping: None,
        }
    }

    fn push(&mut self, output: Output, bytes: &[u8]) {
        self.bytes += bytes.len() as u64;
        if let Some(keeping) = &mut self.keeping {
            return keeping.push(output.into(), bytes);
        }
        self.raw.push((output, bytes.to_vec()));
        let mut masked = Vec::new();
        self.maskers[output as usize].push(bytes, &mut masked);
        self.hold(output, masked);
    }

    /// Releases what the maskers were still unsure of.
    fn end_held(&mut self) {
        for output in [Output::Stdout, Output::Stderr] {
            let mut masked = Vec::new();
            self.maskers[output as usize].finish(&mut masked);
            self.hold(output, masked);
        }
    }

    /// For output that is printed whole. A digest says the same in its first line.
    fn add_notice(&mut self, text: &str) {
        let last = self.masked.iter().rev().find_map(|(_, bytes)| bytes.last());
        let lead = if last.is_none_or(|&byte| byte == b'\n') { "" } else { "\n" };
        self.hold(Output::Stderr, format!("{lead}tailspool: {text}\n").into_bytes());
    }

    fn hold(&mut self, output: Output, masked: Vec<u8>) {
        if self.keeping.is_some() {
            return;
        }
        self.masked_bytes += masked.len();
        self.masked.push((output, masked));
        let most_raw = self.budget.saturating_add(MAX_MASKED_AWAY_BYTES) as u64;
        if self.masked_bytes > self.budget || self.bytes > most_raw {
            let keeping = self.guard.keep(&self.tool, Labels::new(), self.budget);
            let keeping = self.keeping.insert(keeping);
            self.masked = Vec::new();
            for (output, bytes) in std::mem::take(&mut self.raw) {
                keeping.push(output.into(), &bytes);
            }
        }
    }
}
