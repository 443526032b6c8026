//! Where later epochs begin inside a block that repacking has joined. Its header has only the first.
//!
//! The note is the key of a checkpoint with no value. That clears nothing, so it costs no table any room,
//! and a reader that does not know it passes over it.

use crate::bytes::{Input, Put};
use crate::{Block, Checkpoint, CheckpointKey, Header, checkpoint};

const PREFIX: &[u8] = b"epochs:";
/// Some 20 KiB at most.
pub(crate) const MAX_EPOCHS: usize = 2048;

/// An epoch, and its first sequence number in the block.
pub(crate) type EpochStart = (u32, u64);

impl Block {
    /// Those that it holds, rising, each with its first sequence number here.
    pub fn epochs(&self) -> Vec<(u32, u64)> {
        let Header { epoch, first_seq, layout, .. } = self.header;
        let section = self.bytes.get(..layout.checkpoints_len as usize);
        let checkpoints =
            section.and_then(|it| checkpoint::decode(it, first_seq)).unwrap_or_default();
        let note = checkpoints.iter().find_map(|it| it.key.as_source()?.strip_prefix(PREFIX));
        let mut input = Input(note.unwrap_or_default());
        let next = |&(epoch, seq): &EpochStart| {
            let epoch = epoch.checked_add(input.varint()?.try_into().ok()?)?;
            Some((epoch, seq.checked_add(input.varint()?)?))
        };
        std::iter::successors(Some((epoch, first_seq)), next).collect()
    }
}

pub(crate) fn is_note(checkpoint: &Checkpoint) -> bool {
    checkpoint.value.is_empty() && checkpoint.key.is_source_under(PREFIX)
}

/// None for a block of one epoch.
pub(crate) fn note_of(epochs: &[EpochStart]) -> Option<Checkpoint> {
    let mut key = PREFIX.to_vec();
    for (earlier, later) in epochs.iter().zip(epochs.get(1..)?) {
        key.put_varint((later.0 - earlier.0).into());
        key.put_varint(later.1 - earlier.1);
    }
    (epochs.len() > 1).then(|| Checkpoint::new(CheckpointKey::Source(key), Vec::new()))
}
