//! Cursors: a place in a stream as the text that a user keeps. Users save them, so no form may change.
//!
//! Each is built around the text of a [`Position`], which has one width and sorts in stream order.
//! A position alone is the cursor of a [`Scan`](crate::Scan).
//!
//! | form | text | given out by |
//! |---|---|---|
//! | [`Signed`] | the position, then base64 of what is carried and a signature | a server |
//! | [`Checksummed`] | `l1.`, the position, what is carried, and a checksum | the library, of a directory |
//! | [`Rewound`] | a server's cursor, a dot, and the record to go back to | a server's client |
//! | [`Tagged`] | a hash of the stream's name, then a reader's cursor | the MCP tools |
//! | [`Windowed`] | two times, then the catalog's cursor | a server, which signs it, and the MCP tools |

use std::fmt;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use hmac::{Hmac, Mac};
use sha2::{Digest, Sha256};
use tailspool_journal::bytes::{Input, Put};
use tailspool_journal::{Micros, Position, RemovedStream, StreamName};

use crate::{Bookmark, Carried};

const CARRIED_BYTES: usize = 32;
const SIGNATURE_BYTES: usize = 16;
const OFFSET_DIGITS: usize = 5;

/// Whether the text has the shape of a reader's cursor: a position, or a [`Rewound`] one.
pub fn is_well_formed(text: &str) -> bool {
    let position = if text.contains('.') { text.get(..Position::TEXT_LEN) } else { Some(text) };
    position.is_some_and(|position| position.parse::<Position>().is_ok())
}

/// Whether a reader's cursor has passed the gap for a stream that was removed.
pub fn is_past_removal(text: &str) -> bool {
    let position = text.get(..Position::TEXT_LEN).and_then(|it| it.parse::<Position>().ok());
    position.is_some_and(|position| position.epoch == RemovedStream::FINAL_EPOCH)
}

/// Cursors that cannot be forged, and are good for one scope alone.
#[derive(Clone)]
pub struct Signed(Hmac<Sha256>);

impl Signed {
    /// Of every cursor that [`encode`](Self::encode) gives.
    pub const LEN: usize = Position::TEXT_LEN + (CARRIED_BYTES + SIGNATURE_BYTES) / 3 * 4;

    /// `scope` is all that the cursors are bound to, such as the stream, the subject and the filter.
    pub fn new(key: &[u8], scope: &[&str]) -> Self {
        let mut block = [0; 64];
        block.iter_mut().zip(key).for_each(|(to, byte)| *to = *byte);
        let mut bytes = Vec::new();
        bytes.put_len(scope.len());
        scope.iter().for_each(|part| bytes.put_counted(part.as_bytes()));
        Self(Hmac::new(&block.into()).chain_update(bytes))
    }

    pub fn encode(&self, Bookmark { position, carried }: Bookmark) -> String {
        let mut bytes = Vec::with_capacity(CARRIED_BYTES + SIGNATURE_BYTES);
        bytes.put(carried.end.unwrap_or(0).to_le_bytes());
        bytes.put(carried.from.to_le_bytes());
        bytes.put(carried.since.unwrap_or(Micros::MIN).to_le_bytes());
        bytes.put(carried.lines_back.to_le_bytes());
        bytes.put(carried.context.to_le_bytes());
        self.sign(position.to_string(), bytes)
    }

    pub fn decode(&self, cursor: &str) -> Option<Bookmark> {
        let (position, bytes) = self.verify(cursor, CARRIED_BYTES)?;
        let mut input = Input(&bytes);
        let carried = Carried {
            end: Some(input.u64()?).filter(|&end| end > 0),
            from: input.u64()?,
            since: Some(input.i64()?).filter(|&since| since > Micros::MIN),
            lines_back: input.u32()?,
            context: input.u32()?,
        };
        Some(Bookmark { position: position.parse().ok()?, carried })
    }

    /// A cursor of a list, which goes on after a name.
    pub fn encode_name(&self, name: &str) -> String {
        self.sign(name.into(), Vec::new())
    }

    pub fn decode_name<'a>(&self, cursor: &'a str) -> Option<&'a str> {
        Some(self.verify(cursor, 0)?.0)
    }

    fn sign(&self, mut text: String, mut bytes: Vec<u8>) -> String {
        let signature = self.0.clone().chain_update(&text).chain_update(&bytes).finalize();
        bytes.put(&signature.into_bytes()[..SIGNATURE_BYTES]);
        BASE64_URL_SAFE_NO_PAD.encode_string(bytes, &mut text);
        text
    }

    fn verify<'a>(&self, cursor: &'a str, len: usize) -> Option<(&'a str, Vec<u8>)> {
        let encoded_len = base64::encoded_len(len + SIGNATURE_BYTES, false)?;
        let (text, encoded) = cursor.split_at_checked(cursor.len().checked_sub(encoded_len)?)?;
        let mut bytes = BASE64_URL_SAFE_NO_PAD.decode(encoded).ok()?;
        let signature = bytes.split_off(len);
        let mac = self.0.clone().chain_update(text).chain_update(&bytes);
        mac.verify_truncated_left(&signature).ok().map(|()| (text, bytes))
    }
}

/// Cursors that need no key. They carry neither an end nor a search's context.
pub struct Checksummed {
    /// The stream and the filters, which the checksum covers so that a mix-up is noticed.
    pub scope: String,
}

impl Checksummed {
    pub fn encode(&self, Bookmark { position, carried }: Bookmark) -> String {
        let Carried { from, since, lines_back, .. } = carried;
        let since = since.map(|since| since.to_string()).unwrap_or_default();
        let body = format!("l1.{position}.{from}.{since}.{lines_back}");
        let checksum = crc32fast::hash(format!("{body}{}", self.scope).as_bytes());
        format!("{body}.{checksum:08x}")
    }

    pub fn decode(&self, cursor: &str) -> Option<Bookmark> {
        let [_, position, from, since, lines_back, _] = Vec::from_iter(cursor.split('.'))[..]
        else {
            return None;
        };
        let carried = Carried {
            from: from.parse().ok()?,
            since: since.parse().ok(),
            lines_back: lines_back.parse().ok()?,
            ..Carried::default()
        };
        let bookmark = Bookmark { position: position.parse().ok()?, carried };
        (self.encode(bookmark) == cursor).then_some(bookmark)
    }
}

/// A place inside a server's page, of which the server signs only the end. Displayed, all have one
/// length.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rewound<'a> {
    /// The page's own.
    pub cursor: &'a str,
    /// The record, and the offset in its text, to go back to.
    pub rewind: Option<(u64, u32)>,
}

impl<'a> Rewound<'a> {
    pub fn decode(text: &'a str) -> Option<Self> {
        let (cursor, rewind) = text.split_once('.')?;
        let (seq, offset) = rewind.split_at_checked(rewind.len().checked_sub(OFFSET_DIGITS)?)?;
        let seq = u64::from_str_radix(seq, 16).ok()?;
        let offset = u32::from_str_radix(offset, 16).ok()?;
        Some(Self { cursor, rewind: (seq > 0).then_some((seq, offset)) })
    }
}

impl fmt::Display for Rewound<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (seq, offset) = self.rewind.unwrap_or_default();
        write!(f, "{}.{seq:012x}{offset:0OFFSET_DIGITS$x}", self.cursor)
    }
}

/// Cursors that name their stream. Without that, another stream's would read as this stream having
/// been replaced.
pub struct Tagged(String);

impl Tagged {
    pub fn new(name: &StreamName) -> Self {
        let hash = Sha256::new().chain_update(name.as_str()).chain_update([0]).finalize();
        Self(tailspool_common::hex(&hash[..2]))
    }

    pub fn encode(&self, cursor: &str) -> String {
        format!("{}{cursor}", self.0)
    }

    pub fn decode<'a>(&self, text: &'a str) -> Option<&'a str> {
        text.strip_prefix(&self.0)
    }
}

/// A cursor of an answer across runs, with the times that its first page was about. So "the last day"
/// is the same day on every page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Windowed<'a> {
    pub since: Option<Micros>,
    pub until: Option<Micros>,
    pub cursor: &'a str,
}

impl<'a> Windowed<'a> {
    pub fn decode(text: &'a str) -> Option<Self> {
        let time = |text: &str| (!text.is_empty()).then(|| text.parse()).transpose().ok();
        let mut parts = text.splitn(3, '.');
        Some(Self {
            since: time(parts.next()?)?,
            until: time(parts.next()?)?,
            cursor: parts.next()?,
        })
    }
}

impl fmt::Display for Windowed<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [since, until] =
            [self.since, self.until].map(|time| time.map(|it| it.to_string()).unwrap_or_default());
        write!(f, "{since}.{until}.{}", self.cursor)
    }
}

#[cfg(test)]
mod tests {
    use base64::prelude::BASE64_STANDARD;
    use tailspool_journal::Identity;

    use super::*;

    // The literal cursors are as the first release writes them.
    const POSITION: &str =
        "000663ec056d37e8d47e9617625b197d-00000000-0000000000000008-000000000000";
    const AT_END: &str = "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAACAAAAAAAAAAABeE6i4w9udxpqqYoVYegA5";

    fn signed(scope: &[&str]) -> Signed {
        let key = BASE64_STANDARD.decode("13w37sNu/kak8l1s+zRqUwRU9CE74E7eaCFBrO7a+2I=").unwrap();
        Signed::new(&key, scope)
    }

    fn before_its_start() -> Bookmark {
        let since = Some(2_082_758_400_000_000);
        let carried = Carried { from: 100, since, ..Carried::default() };
        Bookmark { position: POSITION.parse().unwrap(), carried }
    }

    #[test]
    fn a_servers_saved_cursors_are_read_and_written_alike() {
        let cursors = signed(&["records", "job", "me", "[null,null,[],null,null]"]);
        let waiting = "AAAAAAAAAABkAAAAAAAAAADAlfpBZgcAAAAAAAAAAAAcf6smyrTeUEjXelwj6bC5";
        let at_end = Bookmark::from(before_its_start().position);
        for (rest, bookmark) in [(waiting, before_its_start()), (AT_END, at_end)] {
            let cursor = format!("{POSITION}{rest}");
            assert_eq!(cursors.decode(&cursor), Some(bookmark));
            assert_eq!(cursors.encode(bookmark), cursor);
        }
        let list = signed(&["streams", "me", "[]"]);
        assert_eq!(list.decode_name("job9zjB4OrlW8obWop2Au2a-w"), Some("job"));
        assert_eq!(list.encode_name("job"), "job9zjB4OrlW8obWop2Au2a-w");
    }

    #[test]
    fn the_librarys_saved_cursors_are_read_and_written_alike() {
        let cursors = Checksummed { scope: r#"["job",null,null,[],null]"#.into() };
        let cursor = format!("l1.{POSITION}.100.2082758400000000.0.35990a24");
        assert_eq!(cursors.decode(&cursor), Some(before_its_start()));
        assert_eq!(cursors.encode(before_its_start()), cursor);
    }

    #[test]
    fn a_cursor_files_cursors_are_read_and_written_alike() {
        let cursor = &format!("{POSITION}{AT_END}");
        for (suffix, rewind) in [
            ("00000000000100000", Some((1, 0))),
            ("0000000000ff01000", Some((255, 4096))),
            ("00000000000000000", None),
        ] {
            let text = format!("{cursor}.{suffix}");
            assert_eq!(Rewound::decode(&text), Some(Rewound { cursor, rewind }));
            assert_eq!(Rewound { cursor, rewind }.to_string(), text);
            assert!(is_well_formed(&text));
        }
        assert!(is_well_formed(POSITION));
        for text in ["", ".", "é.ééé", cursor, &POSITION[1..]] {
            assert_eq!((is_well_formed(text), Rewound::decode(text)), (false, None), "{text}");
        }
    }

    #[test]
    fn a_tools_cursor_is_for_its_stream_alone() {
        let [own, other] = ["big", "job"].map(|name| Tagged::new(&name.parse().unwrap()));
        let cursor = format!("076b{POSITION}");
        assert_eq!(own.encode(POSITION), cursor);
        assert_eq!((own.decode(&cursor), other.decode(&cursor)), (Some(POSITION), None));
    }

    #[test]
    fn a_window_comes_back_with_any_cursor() {
        for (since, until) in [(None, None), (Some(-5), None), (Some(0), Some(Micros::MAX))] {
            let window = Windowed { since, until, cursor: "a.b" };
            assert_eq!(Windowed::decode(&window.to_string()), Some(window));
        }
        assert_eq!(["", "1.2", "x..c"].map(Windowed::decode), [None; 3]);
    }

    #[test]
    fn any_bookmark_comes_back_but_not_changed_or_in_another_scope() {
        let mut rng = fastrand::Rng::with_seed(1);
        let [signed, other_signed] = [["a", "bc"], ["ab", "c"]].map(|scope| signed(&scope));
        let [summed, other_summed] = ["a", "b"].map(|scope| Checksummed { scope: scope.into() });
        for _ in 0..500 {
            let position = Position {
                identity: Identity { created: rng.i64(..), nonce: rng.u64(..) },
                epoch: rng.u32(..),
                seq: rng.u64(1..),
                gaps_told: rng.u16(..),
                offset: rng.u32(..),
            };
            let mut carried = Carried {
                from: rng.u64(..),
                since: rng.bool().then(|| rng.i64(Micros::MIN + 1..)),
                lines_back: rng.u32(..),
                ..Carried::default()
            };
            let mut changed = |cursor: &str| {
                let mut bytes = cursor.as_bytes().to_vec();
                bytes[rng.usize(..cursor.len())] ^= rng.u8(1..);
                String::from_utf8_lossy(&bytes).into_owned()
            };
            let cursor = summed.encode(Bookmark { position, carried });
            assert_eq!(summed.decode(&cursor), Some(Bookmark { position, carried }));
            assert_eq!(summed.decode(&changed(&cursor)).or(other_summed.decode(&cursor)), None);

            carried.end = Some(position.seq);
            carried.context = position.epoch;
            let cursor = signed.encode(Bookmark { position, carried });
            assert_eq!(cursor.len(), Signed::LEN);
            assert_eq!(signed.decode(&cursor), Some(Bookmark { position, carried }));
            assert_eq!(signed.decode(&changed(&cursor)).or(other_signed.decode(&cursor)), None);
        }
    }
}
