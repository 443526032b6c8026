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
        if self.held.is_none() && !stream_exists(&self.environment, &self.name) {
            return Ok(None);
        }
        let Some(bytes) = self.importer()?.position() else { return Ok(None) };
        let newer = "holds a checkpoint of a newer tailspool; upgrade this one";
        let checkpoint =
            decode(bytes).ok_or_else(|| Error::Source(format!("{} {newer}", self.name)))?;
        Ok(Some(checkpoint))
    }

    #[cfg(feature = "openshell")]
    pub fn lacks_context(&self) -> bool {
        self.lacks_context
    }

    /// Gives the masker each source's last lines before the checkpoint, unless it has seen them.
    pub fn remind<'a>(&mut self, earlier: impl IntoIterator<Item = (&'a str, &'a [u8])>) {
        if let (true, Some(importer)) =
            (std::mem::take(&mut self.lacks_context), &mut self.importer)
        {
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
            return Err(Failure::Transient(format!("another collector has made {}", self.name)));
        }
        self.lacks_context &= !items.iter().any(|item| item.kind == Kind::Line);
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
            importer.commit(checkpoint_before(done))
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
                self.environment.notice(format_args!("{} goes without labels: {error}", self.name));
                self.environment.stream(&self.name, &Labels::new())
            }
            opened => opened,
        }
    }
}

/// True also where the store cannot say.
pub fn stream_exists(environment: &Environment, name: &StreamName) -> bool {
    !matches!(environment.store().info(name), Err(tailspool_journal::Error::NotFound(_)))
}

fn failure(name: &StreamName, error: tailspool_journal::Error) -> Failure {
    if error.is_refusal() {
        return Failure::Final(error.into());
    }
    Failure::Transient(format!("cannot record to {name}: {error}"))
}
