//! A stream's labels, in a file of their own that is replaced whole.

use std::io;

use super::root::{StreamDir, TempFile, read_small};
use super::session::{CachePolicy, Session};
use crate::bytes::Input;
use crate::parts::{encode_labels, is_within};
use crate::{Labels, Result};

pub(super) const LABELS: &str = "labels";

/// None if the file is damaged.
pub(super) fn read(stream: &StreamDir) -> io::Result<Option<Labels>> {
    Ok(match read_small(&*stream.dir, LABELS)? {
        Some(bytes) => Input::checked(&bytes).and_then(|mut input| input.pairs()),
        None => Some(Labels::new()),
    })
}

impl Session {
    pub fn add_labels(&self, added: &Labels, selector: &Labels) -> Result<()> {
        while !added.is_empty() {
            let before = read(&self.stream)?;
            let mut labels = before.clone().unwrap_or_default();
            labels.extend(added.clone());
            if Some(&labels) == before.as_ref() {
                break;
            }
            let temp_file = TempFile::durable(
                &*self.stream.machine,
                &*self.stream.dir,
                &encode_labels(&labels)?,
            )?;
            // If another writer came first, the next round adds ours to its.
            self.locked(CachePolicy::Trust, |tail, _| {
                if read(&self.stream)? != before {
                    return Ok(());
                }
                if !is_within(selector, &before.unwrap_or_default(), tail.next_seq) {
                    return Err(self.stream.gone());
                }
                Ok(temp_file.publish(LABELS)?)
            })?;
        }
        Ok(())
    }
}
