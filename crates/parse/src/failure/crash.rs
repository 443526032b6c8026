//! How the runtimes of Rust, Python, Java and Node report a crash.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Crash {
    /// Its message may be on the next line.
    Panic,
    /// Its exception is the next line that is not indented.
    Traceback,
    Exception,
}

/// It looks at the first word of most lines and no further, so every recorded line can be asked.
#[inline]
pub fn crash(line: &[u8]) -> Option<Crash> {
    let is_name = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'_');
    let (name, rest) = line.split_at(line.iter().take_while(is_name).count());
    match name {
        b"thread" => (rest.starts_with(b" '")
            && memchr::memmem::find(rest, b" panicked at ").is_some())
        .then_some(Crash::Panic),
        b"Traceback" => rest.starts_with(b" (most recent call last)").then_some(Crash::Traceback),
        _ => (rest.starts_with(b": ")
            && (name.ends_with(b"Error") || name.ends_with(b"Exception")))
        .then_some(Crash::Exception),
    }
}
