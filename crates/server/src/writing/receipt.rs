//! Receipts, by which a sender finds out whether the server still has what it acknowledged.
//!
//! A receipt is a position in the server's own stream, so it holds whichever token shows it, and checking
//! one changes nothing. What is gone was either removed, by an admin or by retention, or lost, as when the
//! store was restored or rebuilt. Only the latter is to be sent again.

use std::fmt;
use std::str::FromStr;

use sha2::{Digest, Sha256};
use tailspool_intake::last_origin;
use tailspool_journal::{Error as StoreError, Position, Removal, StreamName, removals};
use tailspool_query::reconcile;

use crate::access::{Caller, Scope};
use crate::problem::{Code, Problem, Result};
use crate::service::Service;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Receipt {
    /// Tells the store from one that was made in its place.
    store: u32,
    end: Position,
}

/// What has become of the records that a receipt was given for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Delivery {
    Kept,
    Removed,
    Lost,
    Unknown,
}

/// How far a producer had come in a stream that has been removed.
#[derive(serde::Serialize, utoipa::ToSchema)]
pub(crate) struct RemovedRecords {
    /// The last `seq` that it sent.
    seq: u64,
    /// The two numbers of the `Tailspool-Mark` that came with that.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Vec<u64>>, nullable = false)]
    mark: Option<(u32, u64)>,
}

impl fmt::Display for Receipt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:08x}-{}", self.store, self.end)
    }
}

impl FromStr for Receipt {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self> {
        let parse = |(store, end): (&str, &str)| {
            Some(Self { store: u32::from_str_radix(store, 16).ok()?, end: end.parse().ok()? })
        };
        text.split_once('-').and_then(parse).ok_or_else(|| {
            Code::ParameterInvalid.because(
                "the receipt is not valid; send the `Tailspool-Receipt` exactly as you received it",
            )
        })
    }
}

impl Service {
    /// For all that the stream has now. None if it has just gone.
    pub(super) fn receipt(&self, name: &StreamName) -> Option<Receipt> {
        let stream = self.store().open_reader(name).snapshot().ok()?;
        Some(Receipt { store: self.store_id(), end: Position::at(&stream, stream.next_seq) })
    }

    /// The cursors' key is made once for each store.
    fn store_id(&self) -> u32 {
        crc32fast::hash(&Sha256::digest(&self.cursor_key))
    }
}

impl Caller {
    pub fn require_kept(&self, name: &StreamName, receipt: Receipt) -> Result<()> {
        if self.delivery(name, Some(receipt))? == Delivery::Kept {
            return Ok(());
        }
        Err(Code::ReceiptStale.because(format!(
            "the server no longer has all that the receipt was for, so nothing was stored; \
             /v1/streams/{name}/delivery says why"
        )))
    }

    pub fn delivery(&self, name: &StreamName, receipt: Option<Receipt>) -> Result<Delivery> {
        self.may(Scope::Write, name)?;
        if self.look_for(name, receipt)? == Delivery::Kept {
            return Ok(Delivery::Kept);
        }
        // A replica may only be lagging.
        self.service.store().confirm(name)?;
        self.look_for(name, receipt)
    }

    /// For a sender that has lost its receipt, or has an old one.
    pub fn removed_of(&self, name: &StreamName, producer: &str) -> Result<Option<RemovedRecords>> {
        self.may(Scope::Write, name)?;
        let (key, store) = (self.producer_key(producer.as_bytes()), self.service.store());
        let current = store.open_reader(name).snapshot().ok().map(|stream| stream.identity);
        let mut removals = store.removals(name)?;
        removals.retain(|removal| removal.identity() != current);
        let checkpoints = removals.iter().flat_map(|removal| &removal.checkpoints);
        let last = checkpoints.rev().find(|it| it.key == key).and_then(last_origin);
        Ok(last
            .map(|(seq, mark)| RemovedRecords { seq, mark: mark.map(|it| (it.epoch, it.end_seq)) }))
    }

    fn look_for(&self, name: &StreamName, receipt: Option<Receipt>) -> Result<Delivery> {
        let store = self.service.store();
        let mut reader = store.open_reader(name);
        let stream = match reader.snapshot() {
            Err(StoreError::NotFound(_)) => None,
            stream => Some(stream?),
        };
        let reach = &self.grant.reach;
        if stream.is_some() && !reach.selector.is_empty() {
            let labels = store.info(name)?.labels;
            if !labels.is_empty() && !reach.holds_labels(&labels) {
                return Err(self.out_of_reach(name));
            }
        }
        match (&stream, receipt) {
            (Some(stream), Some(Receipt { end, .. })) if stream.identity == end.identity => {
                let is_intact = reconcile(&end, stream, &mut *reader).map(|it| it.is_none())?;
                return Ok(if is_intact { Delivery::Kept } else { Delivery::Lost });
            }
            (Some(stream), None) if stream.next_seq > 1 => return Ok(Delivery::Unknown),
            _ => {}
        }

        // The removal of a later stream of the name counts too, and that of an earlier one does not.
        let made = receipt.map_or(i64::MIN, |receipt| receipt.end.identity.created);
        let is_its_own = |removal: &Removal| {
            removal.identity().map_or(removal.time, |identity| identity.created) >= made
        };
        // A store that went on removing streams after this one was made had this one too.
        let is_same_store = receipt.is_some_and(|it| it.store == self.service.store_id());
        let is_removed = store.removals(name)?.iter().any(is_its_own)
            || is_same_store && removals::may_be_forgotten(store, name, made)?;
        Ok(if is_removed { Delivery::Removed } else { Delivery::Lost })
    }
}
