//! The levels of lines in which one tool has a form of its own.
//!
//! Each form is matched whole, since the same words stand in prose, source code and `grep`'s output.

use tailspool_journal::Level;

use crate::failure::states_failed_check;
use crate::named_level;

const SHELLS: [&[u8]; 6] = [b"sh", b"bash", b"-bash", b"dash", b"zsh", b"ksh"];
const SHELL_ERRORS: [&[u8]; 7] = [
    b": command not found",
    b": not found",
    b": No such file or directory",
    b": Permission denied",
    b": unbound variable",
    b": parameter not set",
    b": bad substitution",
];
/// pnpm pads its labels with thin spaces.
const THIN_SPACE: &[u8] = "\u{2009}".as_bytes();

/// For a trimmed line, by how it starts.
#[inline]
pub(super) fn by_start(line: &[u8], indent: usize) -> Option<Level> {
    match line.first()? {
        b'0'..=b'9' if indent >= 2 => eslint(line),
        b'-' => states_failed_check(line).then_some(Level::Error),
        _ if indent > 2 => None,
        b'#' | b':' => annotation(line),
        0xe2 => pnpm(line.strip_prefix(THIN_SPACE)?),
        b'E' if line.starts_with(b"ERR_PNPM_") || line.starts_with(b"ELIFECYCLE ") => pnpm(line),
        &letter if line.get(1) == Some(&b'/') => logcat_brief(letter, &line[2..]),
        _ => states_failed_check(line).then_some(Level::Error),
    }
}

/// For a line whose first word is `name` and a colon.
pub(super) fn by_name(name: &[u8], message: &[u8]) -> Option<Level> {
    let is_error = is_go_position(name) || is_shell_error(name, message);
    is_error.then_some(Level::Error).or_else(|| dotnet(name, message))
}

/// `4:7  error  Unused variable`.
fn eslint(line: &[u8]) -> Option<Level> {
    let column = after_digits(line)?.strip_prefix(b":")?;
    let rest = after_digits(column)?.strip_prefix(b"  ")?.trim_ascii_start();
    let warning = || rest.starts_with(b"warning  ").then_some(Level::Warn);
    rest.starts_with(b"error  ").then_some(Level::Error).or_else(warning)
}

/// `##[error]…` and `::warning file=a.js::…`, of GitHub Actions and Azure Pipelines.
pub(super) fn annotation(line: &[u8]) -> Option<Level> {
    let (rest, ends): (_, &[u8]) = match line {
        [b'#', b'#', b'[', rest @ ..] => (rest, b"]"),
        [b':', b':', rest @ ..] if memchr::memmem::find(rest, b"::").is_some() => (rest, b": "),
        _ => return None,
    };
    named_level(&rest[..rest.iter().position(|byte| ends.contains(byte))?])
}

fn pnpm(label: &[u8]) -> Option<Level> {
    let len = label.iter().take_while(|byte| byte.is_ascii_uppercase()).count();
    match label.split_at(len) {
        (b"ERR", rest) if rest.starts_with(b"_PNPM_") => {
            // A message follows, which it does not in a list of codes.
            let is_padded = |pair: &[u8]| pair == b"  " || pair == &THIN_SPACE[..2];
            rest.windows(2).any(is_padded).then_some(Level::Error)
        }
        (b"ELIFECYCLE", _) => Some(Level::Error),
        (name, _) => named_level(name),
    }
}

/// Android's one letter.
pub(super) fn logcat_priority(letter: u8) -> Option<Level> {
    Some(match letter {
        b'V' => Level::Trace,
        b'D' => Level::Debug,
        b'I' => Level::Info,
        b'W' => Level::Warn,
        b'E' | b'F' => Level::Error,
        _ => return None,
    })
}

/// `E/Cart(  812): …`, given what follows the slash.
pub(super) fn logcat_brief(letter: u8, rest: &[u8]) -> Option<Level> {
    let level = logcat_priority(letter)?;
    let pid = rest[memchr::memchr(b'(', rest)? + 1..].trim_ascii_start();
    after_digits(pid)?.starts_with(b"): ").then_some(level)
}

/// `cart/tax.go:14:2`. Go's compiler and linters name no level, and a test's log has no column.
fn is_go_position(name: &[u8]) -> bool {
    let file = before_number(name).and_then(before_number);
    file.is_some_and(|file| file.ends_with(b".go"))
}

/// `bash: line 1: x: command not found`, `sh: 1: x: not found`, `./build.sh: line 3: …`.
fn is_shell_error(name: &[u8], message: &[u8]) -> bool {
    let is_shell =
        || name.rsplit(|&byte| byte == b'/').next().is_some_and(|it| SHELLS.contains(&it));
    let line_number = message.strip_prefix(b"line ").and_then(after_digits);
    let is_from_shell = line_number.is_some_and(|rest| rest.starts_with(b": "))
        || name.ends_with(b"sh") && (name.ends_with(b".sh") || is_shell());
    is_from_shell
        && (SHELL_ERRORS.iter().any(|error| message.ends_with(error))
            || message.starts_with(b"command not found: ")
            || memchr::memmem::find(message, b"yntax error").is_some())
}

/// `fail: Shop.Api.Orders[0]`, where the number is the event's id.
fn dotnet(name: &[u8], message: &[u8]) -> Option<Level> {
    let level = match name {
        b"trce" => Level::Trace,
        b"dbug" => Level::Debug,
        b"info" => Level::Info,
        b"warn" => Level::Warn,
        b"fail" | b"crit" => Level::Error,
        _ => return None,
    };
    let bracket = message.iter().position(|byte| matches!(byte, b'[' | b' '))?;
    let id = message[bracket..].strip_prefix(b"[").filter(|_| bracket > 0)?;
    matches!(after_digits(id)?, [b']'] | [b']', b' ', ..]).then_some(level)
}

/// What follows the digits that `text` starts with, if it starts with any.
fn after_digits(text: &[u8]) -> Option<&[u8]> {
    let digits = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    (digits > 0).then(|| &text[digits..])
}

/// What stands before the colon and the digits that `text` ends with.
fn before_number(text: &[u8]) -> Option<&[u8]> {
    let digits = text.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    text[..text.len() - digits].strip_suffix(b":").filter(|_| digits > 0)
}
