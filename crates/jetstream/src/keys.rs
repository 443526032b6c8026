//! Small values that belong to the whole store. Each is the last message of its subject, and is read
//! from the leader every time, so a revoked token is never served from a cache.

use std::io;

use tailspool_journal::Result;
use tailspool_journal::bytes::{Input, Put};
use tailspool_journal::parts::check_key_value;

use crate::nats::{Nats, Subject};

const VERSION: u8 = 1;

pub(crate) fn read(nats: &Nats, subject: &Subject) -> Result<Option<Vec<u8>>> {
    Ok(latest(nats, subject)?.1)
}

pub(crate) fn compare_and_set(
    nats: &Nats,
    subject: &Subject,
    expected: Option<&[u8]>,
    value: Option<&[u8]>,
) -> Result<bool> {
    check_key_value(value)?;
    let (seq, stored) = latest(nats, subject)?;
    if stored.as_deref() != expected {
        return Ok(false);
    }
    Ok(nats.publish_after(subject, seq, encode(value).into())?.is_some())
}

/// For a key that has one writer. Returns its sequence.
pub(crate) fn set(nats: &Nats, subject: &Subject, value: &[u8]) -> Result<u64> {
    nats.publish(subject, encode(Some(value)).into())
}

/// With its sequence, or 0 if it was never set.
pub(crate) fn latest(nats: &Nats, subject: &Subject) -> Result<(u64, Option<Vec<u8>>)> {
    let Some(message) = nats.last(subject)? else { return Ok((0, None)) };
    let mut input = Input(&message.data);
    match (input.u8(), input.u64(), input.u8()) {
        (Some(VERSION), Some(_), Some(is_set)) => {
            Ok((message.seq, (is_set != 0).then(|| input.0.to_vec())))
        }
        _ => {
            let name = &subject.name;
            Err(io::Error::other(format!("{name} on NATS is damaged, or from a newer tailspool"))
                .into())
        }
    }
}

fn encode(value: Option<&[u8]>) -> Vec<u8> {
    let mut out = vec![VERSION];
    out.put(fastrand::u64(..).to_le_bytes());
    out.push(value.is_some().into());
    out.put(value.unwrap_or_default());
    out
}
