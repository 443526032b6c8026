//! A stream's labels, in a file of their own that is replaced whole.

use std::io;

use super::root::{Draft, StreamDir, read_small};
use super::session::{Look, Session};
use crate::bytes::{Input, Put, with_checksum};
use crate::{Error, Labels, Result};

pub(super) const LABELS: &str = "labels";
const MAX_LEN: usize = 16 * 1024;

/// None if the file is damaged.
pub(super) fn read(stream: &StreamDir) -> io::Result<Option<Labels>> {
    Ok(match read_small(&*stream.dir, LABELS)? {
        Some(bytes) => Input::checked(&bytes).and_then(|mut input| input.pairs()),
        None => Some(Labels::new()),
    })
}

pub(super) fn encode(labels: &Labels) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    bytes.put_pairs(labels.iter());
    let bytes = with_checksum(bytes);
    if bytes.len() > MAX_LEN {
        return Err(Error::TooLarge {
            what: "the stream's labels",
            size: bytes.len(),
            limit: MAX_LEN,
        });
    }
    Ok(bytes)
}

impl Session {
    pub fn add_labels(&self, added: &Labels) -> Result<()> {
        while !added.is_empty() {
            let before = read(&self.stream)?;
            let mut labels = before.clone().unwrap_or_default();
            labels.extend(added.clone());
            if Some(&labels) == before.as_ref() {
                break;
            }
            let draft =
                Draft::durable(&*self.stream.machine, &*self.stream.dir, &encode(&labels)?)?;
            // If another writer came first, the next round adds ours to its.
            self.locked(Look::Quick, |_, _| {
                if read(&self.stream)? == before {
                    draft.publish(LABELS)?;
                }
                Ok(())
            })?;
        }
        Ok(())
    }
}
