//! The names of levels.

use tailspool_journal::Level;

pub fn parse_level(text: &str) -> Result<Level, String> {
    let name = if text.eq_ignore_ascii_case("warning") { "warn" } else { text };
    let level = Level::ALL.into_iter().find(|level| level.as_str().eq_ignore_ascii_case(name));
    level.ok_or_else(|| format!("{text:?} is not a level: use trace, debug, info, warn or error"))
}
