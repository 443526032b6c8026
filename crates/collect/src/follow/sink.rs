//! Where one follower writes. Its stream is made only once there is something to store.

use tailspool_intake::Importer;
use tailspool_journal::{CheckpointKey, Kind, Labels, StreamName};

use super::{Attempt, Failure};
use crate::item::{Ending, Item};
use crate::{Claim, Environment, Error, Stream};

/// How much of what a source said before its checkpoint the masker is reminded of.
pub const CONTEXT_BYTES: usize = 8 * 1024;

pub struct Sink {
    environment: Environment,
    name: StreamName,
    /// Names the source, in messages and as its checkpoint's key.
    what: String,
    /// For the stream, when it is opened.
    pub labels: Labels,
    importer: Option<Importer>,
    /// The importer is new, and knows nothing of the text before its checkpoint.
    lacks_context: bool,
    held: Option<(Claim, Stream)>,
}

impl Sink {
    pub fn new(environment: &Environment, name: StreamName, what: String) -> Self {
        let (environment, labels) = (environment.clone(), Labels::new());
        Self { environment, name, what, labels, importer: None, lacks_context: true, held: None }
    }

    /// The stored checkpoint. An attempt starts with this.
    pub fn load<P>(&mut self, decode: fn(&[u8]) -> Option<P>) -> Attempt<Option<P>> {
        let mut position = None;
        if self.held.is_some() || self.environment.has_stream(&self.name) {
            position = self.importer()?.position().map(Vec::from);
        }
        if position.is_none() {
            let earlier =
                self.environment.position_before_removal(&self.name, self.what.as_bytes());
            position = earlier.map_err(|error| failure(&self.name, error))?;
        }
        let Some(bytes) = position else { return Ok(None) };
        let newer = "has a checkpoint from a newer tailspool; upgrade this one";
        let checkpoint =
            decode(&bytes).ok_or_else(|| Error::Source(format!("{} {newer}", self.name)))?;
        Ok(Some(checkpoint))
    }

    #[cfg(feature = "openshell")]
    pub fn lacks_context(&self) -> bool {
        self.lacks_context
    }

    /// Gives the masker each source's last lines before the checkpoint, unless it has seen them.
    pub fn remind<'a>(&mut self, earlier: impl IntoIterator<Item = (&'a str, &'a [u8])>) {
        // A stream that was removed has a position to go on from, and is not open yet.
        let mut earlier = earlier.into_iter().peekable();
        if self.lacks_context && earlier.peek().is_some() {
            let _ = self.importer();
        }
        if let (true, Some(importer)) =
            (std::mem::take(&mut self.lacks_context), &mut self.importer)
        {
            let earlier = Vec::from_iter(earlier);
            // What the source gave again may start in the middle of a private key.
            if importer.position().is_some() {
                let mut sources = Vec::from_iter(earlier.iter().map(|(source, _)| *source));
                sources.sort_unstable();
                sources.dedup();
                sources.iter().for_each(|it| importer.recall(&**self.environment.store(), it));
            }
            earlier.into_iter().for_each(|(source, text)| importer.remind(source, text));
        }
    }

    /// Commits `items`. `checkpoint_before` is asked about any index, and about the end.
    pub fn store(
        &mut self,
        items: &[Item],
        mut checkpoint_before: impl FnMut(usize) -> Vec<u8>,
    ) -> Attempt<()> {
        if self.held.is_none() && self.importer()?.position().is_some() {
            return Err(Failure::Transient(format!("another collector has created {}", self.name)));
        }
        self.lacks_context &= !items.iter().any(|item| item.kind == Kind::Line);
        let (environment, name, what) =
            (self.environment.clone(), self.name.clone(), self.what.clone());
        let importer = self.importer()?;
        let mut write = || {
            let mut done = 0;
            for run in items.split_inclusive(|item| item.ending == Ending::Cut) {
                let records: Vec<_> = run.iter().map(Item::imported).collect();
                importer.push(&records, |index| checkpoint_before(done + index))?;
                if let Some(cut) = run.last().filter(|item| item.ending == Ending::Cut) {
                    importer.break_off(&cut.source);
                }
                done += run.len();
            }
            let checkpoint = checkpoint_before(done);
            if checkpoint.is_empty() {
                environment.forget_position(&name, what.as_bytes())?;
            }
            importer.commit(checkpoint)
        };
        write().map_err(|error| {
            (self.importer, self.lacks_context) = (None, true);
            failure(&self.name, error)
        })
    }

    fn importer(&mut self) -> Attempt<&mut Importer> {
        let held = match self.held.take() {
            Some(held) => held,
            None => {
                let stream = self.open().map_err(|error| failure(&self.name, error))?;
                (self.environment.claim(&stream, &self.what)?, stream)
            }
        };
        let (_, stream) = self.held.insert(held);
        let importer = self.importer.take().map(Ok).unwrap_or_else(|| {
            let key = CheckpointKey::Source(self.what.clone().into());
            Importer::new(stream.destination(), Some(key))
        });
        Ok(self.importer.insert(importer.map_err(|error| failure(&self.name, error))?))
    }

    fn open(&self) -> tailspool_journal::Result<Stream> {
        match self.environment.stream(&self.name, &self.labels) {
            Err(error @ tailspool_journal::Error::TooLarge { .. }) if !self.labels.is_empty() => {
                self.environment
                    .notice(format_args!("cannot add labels to {}: {error}", self.name));
                self.environment.stream(&self.name, &Labels::new())
            }
            opened => opened,
        }
    }
}

fn failure(name: &StreamName, error: tailspool_journal::Error) -> Failure {
    if error.is_refusal() {
        return Failure::Final(error.into());
    }
    Failure::Transient(format!("cannot record to {name}: {error}"))
}
