//! Joins the parts of a line of JSON of any size in bounded memory, by leaving out its bulk: the ends
//! of long strings and, once there is much, of inner arrays. What remains has the same shape.

/// Up to here little is left out.
const ROOMY_BYTES: usize = 256 * 1024;
const MAX_BYTES: usize = 1024 * 1024;
const STRING_BYTES: usize = 32 * 1024;
const CRAMPED_STRING_BYTES: usize = 512;
/// A message's list of blocks is at this depth, and stays whole.
const LAST_WHOLE_DEPTH: u32 = 3;

#[derive(Clone, Default)]
pub struct Abridged {
    kept: Vec<u8>,
    depth: u32,
    /// A bit for each depth at which an array is open.
    arrays: u64,
    /// Within a string: how much more of it is kept.
    string_room: Option<usize>,
    /// After a backslash: whether that was kept.
    escape: Option<bool>,
    /// The depth of the array whose rest is being left out.
    skipping: Option<u32>,
    is_closed: bool,
    /// Where the last whole element of an outermost array ends.
    elements_end: usize,
}

impl Abridged {
    /// False if the line cannot be kept, or goes on after its value.
    pub fn push(&mut self, mut bytes: &[u8]) -> bool {
        while let Some(&byte) = bytes.first() {
            if self.is_closed {
                return bytes.trim_ascii().is_empty();
            }
            let taken = match self.string_room {
                Some(room) => self.take_string(bytes, room),
                None => {
                    self.take_token(byte);
                    1
                }
            };
            bytes = &bytes[taken..];
            if self.kept.len() > MAX_BYTES {
                return false;
            }
        }
        true
    }

    /// How many bytes it holds.
    pub fn size(&self) -> usize {
        self.kept.len()
    }

    /// If the line is an array that goes on, takes out its whole elements so far, as an array.
    pub fn take_elements(&mut self) -> Option<Vec<u8>> {
        let end = Some(std::mem::take(&mut self.elements_end))
            .filter(|&end| end > 0 && !self.is_closed)?;
        // An empty object stands for them, so that the comma after them is still in place.
        let mut taken = Vec::from_iter(self.kept.splice(..end, *b"[{}"));
        taken.push(b']');
        Some(taken)
    }

    /// Once its outermost bracket has closed.
    pub fn whole(&self) -> Option<&[u8]> {
        self.is_closed.then_some(&self.kept)
    }

    fn take_string(&mut self, bytes: &[u8], room: usize) -> usize {
        if let Some(is_kept) = self.escape.take() {
            self.kept.extend(is_kept.then_some(bytes[0]));
            return 1;
        }
        let plain = memchr::memchr2(b'"', b'\\', bytes).unwrap_or(bytes.len());
        self.kept.extend_from_slice(&bytes[..plain.min(room)]);
        let room = room.saturating_sub(plain);
        self.string_room = Some(room);
        match bytes.get(plain) {
            None => return plain,
            Some(b'"') => {
                self.kept.extend(self.skipping.is_none().then_some(b'"'));
                self.string_room = None;
            }
            Some(_) => {
                self.kept.extend((room > 0).then_some(b'\\'));
                (self.escape, self.string_room) = (Some(room > 0), Some(room.saturating_sub(2)));
            }
        }
        plain + 1
    }

    fn take_token(&mut self, byte: u8) {
        let is_cramped = self.kept.len() > ROOMY_BYTES;
        let is_list = self.kept.starts_with(b"[");
        let bit = |depth| 1_u64.checked_shl(depth).unwrap_or(0);
        match byte {
            b'"' if self.skipping.is_some() => self.string_room = Some(0),
            b'"' if is_cramped => self.string_room = Some(CRAMPED_STRING_BYTES),
            b'"' => self.string_room = Some(STRING_BYTES),
            b'{' | b'[' => {
                self.depth = self.depth.saturating_add(1);
                self.arrays &= !bit(self.depth);
                self.arrays |= if byte == b'[' { bit(self.depth) } else { 0 };
            }
            b'}' | b']' => {
                self.skipping.take_if(|depth| *depth == self.depth);
                self.depth = self.depth.saturating_sub(1);
                self.is_closed = self.depth == 0;
            }
            b',' if self.arrays & bit(self.depth) != 0
                && is_cramped
                && (self.depth > LAST_WHOLE_DEPTH + u32::from(is_list)
                    || self.kept.len() > MAX_BYTES * 3 / 4) =>
            {
                self.skipping.get_or_insert(self.depth);
            }
            _ => {}
        }
        self.kept.extend(self.skipping.is_none().then_some(byte));
        if is_list && byte == b'}' && self.depth == 1 {
            self.elements_end = self.kept.len();
        }
    }
}
