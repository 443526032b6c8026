//! Small values that belong to the whole store, one file each, replaced whole.

use std::io;

use super::root::{LOCK_TIMEOUT, PRIVATE, Root, TempFile, lock_within, read_small};
use crate::bytes::{Input, with_checksum};
use crate::disk::{Access, Dir};
use crate::error::if_present;
use crate::keys::Keys;
use crate::parts::check_key_value;
use crate::{Error, Result, StreamName, removals};

pub(super) const KEYS: &str = "keys";
const LOCK: &str = ".lock";

impl Keys for Root {
    fn read_key(&self, key: &StreamName) -> Result<Option<Vec<u8>>> {
        read(self, key)
    }

    fn swap_key(&self, key: &StreamName, from: Option<&[u8]>, to: Option<&[u8]>) -> Result<bool> {
        compare_and_set(self, key, from, to)
    }
}

pub(super) fn read(root: &Root, key: &StreamName) -> Result<Option<Vec<u8>>> {
    let Some(store) = root.open()? else { return Ok(None) };
    let Some(keys) = if_present(store.open_dir(KEYS))? else { return Ok(None) };
    read_from(&*keys, key)
}

fn read_from(keys: &dyn Dir, key: &StreamName) -> Result<Option<Vec<u8>>> {
    let Some(bytes) = read_small(keys, key.as_str())? else { return Ok(None) };
    let damaged = || format!("{KEYS}/{key} in the store is damaged; restore or delete that file");
    match Input::checked(&bytes) {
        Some(value) => Ok(Some(value.0.to_vec())),
        None if removals::owns_key(key) => Ok(None),
        None => Err(io::Error::other(damaged()).into()),
    }
}

pub(super) fn compare_and_set(
    root: &Root,
    key: &StreamName,
    expected: Option<&[u8]>,
    value: Option<&[u8]>,
) -> Result<bool> {
    check_key_value(value)?;
    let store = root.create()?;
    store.make_dir(KEYS, PRIVATE)?;
    let keys = store.open_dir(KEYS)?;
    let temp_file =
        value.map(|value| TempFile::durable(&*root.machine, &*keys, &with_checksum(value.into())));
    let temp_file = temp_file.transpose()?;

    let lock = keys.open(LOCK, Access::Create)?;
    if !lock_within(&*root.machine, &*lock, LOCK_TIMEOUT)? {
        return Err(Error::Busy(key.clone()));
    }
    if read_from(&*keys, key)?.as_deref() != expected {
        return Ok(false);
    }
    match temp_file {
        Some(temp_file) => temp_file.publish(key.as_str())?,
        None => drop(if_present(keys.remove(key.as_str()))?),
    }
    lock.unlock();
    keys.sync()?;
    store.sync()?;
    Ok(true)
}
