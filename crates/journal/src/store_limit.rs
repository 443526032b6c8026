//! The limit on the whole store's size. Like the tenants it is kept in the store, so that a process
//! which was told of none does not delete by its own default.

use std::io;

use crate::bytes::{Input, Put};
use crate::keys::Keys;
use crate::{Result, StreamName};

const VERSION: u8 = 1;

fn key() -> StreamName {
    StreamName::derive("store-limit")
}

/// None if no process has set one.
pub fn read(keys: &(impl Keys + ?Sized)) -> Result<Option<u64>> {
    let Some(value) = keys.read_key(&key())? else { return Ok(None) };
    let mut input = Input(&value);
    let limit = input.u8().filter(|&version| version == VERSION).and_then(|_| input.varint());
    let newer = "the store's size limit is from a newer tailspool; upgrade this one";
    Ok(Some(limit.ok_or_else(|| io::Error::other(newer))?))
}

/// Makes it the store's.
pub fn publish(keys: &(impl Keys + ?Sized), max_store_size: u64) -> Result<()> {
    let mut value = vec![VERSION];
    value.put_varint(max_store_size);
    keys.update_key(&key(), |_| Ok(Some(value.clone())))
}
