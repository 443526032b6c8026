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
