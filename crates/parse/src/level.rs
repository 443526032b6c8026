//! The names of levels, the same on every way in.

use tailspool_journal::Level;

/// The level that a word names, in any case.
#[inline]
pub fn named_level(word: &[u8]) -> Option<Level> {
    let mut buffer = [0; 13];
    let lower = buffer.get_mut(..word.len())?;
    lower.copy_from_slice(word);
    lower.make_ascii_lowercase();
    Some(match &*lower {
        b"trace" | b"trc" => Level::Trace,
        b"debug" | b"dbg" => Level::Debug,
        b"info" | b"inf" | b"notice" | b"information" | b"informational" => Level::Info,
        b"warn" | b"warning" | b"wrn" => Level::Warn,
        b"error" | b"err" | b"fatal" | b"ftl" | b"critical" | b"crit" | b"panic" | b"severe"
        | b"emerg" | b"emergency" => Level::Error,
        _ => return None,
    })
}

/// Whether a text starts as some level's name does, which is quicker to see than which.
#[inline]
pub(crate) fn may_name_level(text: &[u8]) -> bool {
    const STARTS: [&[u8; 2]; 14] = [
        b"tr", b"de", b"db", b"in", b"no", b"wa", b"wr", b"er", b"fa", b"ft", b"cr", b"pa", b"se",
        b"em",
    ];
    matches!(text, [first, second, ..] if STARTS.contains(&&[first | 0x20, second | 0x20]))
}

/// The numbers of pino and Bunyan, where 60 is fatal.
pub fn numbered_level(number: u64) -> Option<Level> {
    let is_level = (10..=60).contains(&number) && number.is_multiple_of(10);
    is_level.then(|| Level::ALL[(number.min(50) / 10 - 1) as usize])
}

/// For a level that a user or a client gives, and that must be one.
pub fn parse_level(text: &str) -> Result<Level, String> {
    named_level(text.as_bytes())
        .ok_or_else(|| format!("{text:?} is not a level: use trace, debug, info, warn or error"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_glance_lets_every_name_through() {
        let names = "trace trc debug dbg info inf notice information warn wrn error err fatal ftl \
                     critical panic severe emerg";
        for name in names.split(' ').flat_map(|name| [name.to_owned(), name.to_uppercase()]) {
            assert!(named_level(name.as_bytes()).is_some(), "{name}");
            assert!(may_name_level(name.as_bytes()), "{name}");
        }
    }
}
