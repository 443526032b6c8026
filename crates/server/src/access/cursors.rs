//! Bookmarks as clients hold them: of one width, in the stream's order as text, and signed.
//!
//! The signature covers the stream's name, the subject and the filter, so a cursor is good for
//! those alone. Its key is kept in the store, and outlives the server.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use hmac::{Hmac, Mac};
use sha2::Sha256;
use tailspool_journal::bytes::{Input, Put};
use tailspool_journal::{Micros, Position, Store, StreamName};
use tailspool_query::{Bookmark, Carried};

use super::random;
use crate::problem::{Code, Result};

const CARRIED_BYTES: usize = 32;
const SIGNATURE_BYTES: usize = 16;
pub(crate) const CURSOR_LEN: usize = Position::TEXT_LEN + (CARRIED_BYTES + SIGNATURE_BYTES) / 3 * 4;

pub(crate) struct CursorKey(Hmac<Sha256>);

/// Signs and checks the cursors of one use.
#[derive(Clone)]
pub(crate) struct Signer(Hmac<Sha256>);

impl CursorKey {
    pub fn of(store: &dyn Store) -> Result<Self> {
        let name = StreamName::derive("cursor-key");
        loop {
            if let Some(key) = store.key(&name)? {
                let mut block = [0; 64];
                block.iter_mut().zip(key).for_each(|(to, byte)| *to = byte);
                return Ok(Self(Hmac::new(&block.into())));
            }
            store.compare_and_set(&name, None, Some(&random::<32>()?))?;
        }
    }

    /// `uses` are all that the cursors are bound to.
    pub fn signer(&self, uses: &[&[u8]]) -> Signer {
        let (mut mac, mut bytes) = (self.0.clone(), Vec::new());
        bytes.put_len(uses.len());
        uses.iter().for_each(|part| bytes.put_counted(part));
        mac.update(&bytes);
        Signer(mac)
    }
}

impl Signer {
    pub fn cursor(&self, Bookmark { position, carried }: Bookmark) -> String {
        let mut bytes = Vec::with_capacity(CARRIED_BYTES + SIGNATURE_BYTES);
        bytes.put(carried.end.unwrap_or(0).to_le_bytes());
        bytes.put(carried.from.to_le_bytes());
        bytes.put(carried.since.unwrap_or(Micros::MIN).to_le_bytes());
        bytes.put(carried.lines_back.to_le_bytes());
        bytes.put(carried.context.to_le_bytes());
        self.seal(position.to_string(), bytes)
    }

    pub fn bookmark(&self, cursor: &str) -> Result<Bookmark> {
        let read = || {
            let (position, bytes) = self.unseal(cursor, CARRIED_BYTES)?;
            let mut input = Input(&bytes);
            let carried = Carried {
                end: Some(input.u64()?).filter(|&end| end > 0),
                from: input.u64()?,
                since: Some(input.i64()?).filter(|&since| since > Micros::MIN),
                lines_back: input.u32()?,
                context: input.u32()?,
            };
            Some(Bookmark { position: position.parse().ok()?, carried })
        };
        read().ok_or_else(|| {
            Code::CursorInvalid.because(
                "the cursor is not one for this stream, subject and filter; send it whole, with \
                 the filters that it came with, or start again without it",
            )
        })
    }

    /// A cursor of a list, which goes on after a name.
    pub fn after(&self, name: &str) -> String {
        self.seal(name.into(), Vec::new())
    }

    pub fn name<'a>(&self, cursor: &'a str) -> Result<&'a str> {
        let wrong =
            "the cursor is not one for this list, subject and filter; start again without it";
        Ok(self.unseal(cursor, 0).ok_or_else(|| Code::CursorInvalid.because(wrong))?.0)
    }

    fn seal(&self, mut text: String, mut bytes: Vec<u8>) -> String {
        let signature = self.0.clone().chain_update(&text).chain_update(&bytes).finalize();
        bytes.put(&signature.into_bytes()[..SIGNATURE_BYTES]);
        BASE64_URL_SAFE_NO_PAD.encode_string(bytes, &mut text);
        text
    }

    fn unseal<'a>(&self, cursor: &'a str, len: usize) -> Option<(&'a str, Vec<u8>)> {
        let encoded_len = base64::encoded_len(len + SIGNATURE_BYTES, false)?;
        let (text, encoded) = cursor.split_at_checked(cursor.len().checked_sub(encoded_len)?)?;
        let mut bytes = BASE64_URL_SAFE_NO_PAD.decode(encoded).ok()?;
        let signature = bytes.split_off(len);
        let mac = self.0.clone().chain_update(text).chain_update(&bytes);
        mac.verify_truncated_left(&signature).ok().map(|()| (text, bytes))
    }
}
