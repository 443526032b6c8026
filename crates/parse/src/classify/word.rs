//! Splits off a line's next word, and in the same pass learns which kinds of bytes it has.

const SPACE: u8 = 1;
const NOT_DIGIT: u8 = 2;
const LOWERCASE: u8 = 4;
const EQUALS: u8 = 8;

static KINDS: [u8; 256] = {
    let mut kinds = [0; 256];
    let mut byte = 0;
    while byte < kinds.len() {
        kinds[byte] = match byte as u8 {
            b'0'..=b'9' => 0,
            b'a'..=b'z' => NOT_DIGIT | LOWERCASE,
            b'=' => NOT_DIGIT | EQUALS,
            other if other.is_ascii_whitespace() => SPACE,
            _ => NOT_DIGIT,
        };
        byte += 1;
    }
    kinds
};

#[derive(Clone, Copy)]
pub(super) struct Word<'a> {
    pub text: &'a [u8],
    /// From the next word on.
    pub after: &'a [u8],
    kinds: u8,
}

impl<'a> Word<'a> {
    /// `rest` must not start with a space.
    #[inline]
    pub fn first_of(rest: &'a [u8]) -> Self {
        let (mut kinds, mut len) = (0, 0);
        while let Some(&byte) = rest.get(len)
            && KINDS[usize::from(byte)] != SPACE
        {
            kinds |= KINDS[usize::from(byte)];
            len += 1;
        }
        Self { text: &rest[..len], after: rest[len..].trim_ascii_start(), kinds }
    }

    pub fn is_number(self) -> bool {
        self.kinds & NOT_DIGIT == 0
    }

    pub fn has_lowercase(self) -> bool {
        self.kinds & LOWERCASE != 0
    }

    /// `key=value`.
    pub fn is_pair(self) -> bool {
        self.kinds & EQUALS != 0 && self.text[0] != b'='
    }
}
