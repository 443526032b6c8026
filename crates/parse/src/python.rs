//! Strings as Python's `repr` writes them.

/// The string that `text` starts with, in its quotes.
pub(crate) fn string_at(text: &[u8]) -> Option<&[u8]> {
    let quote = text.first().filter(|quote| matches!(quote, b'\'' | b'"'))?;
    let mut at = 1;
    while text.get(at)? != quote {
        at += 1 + usize::from(text[at] == b'\\');
    }
    Some(&text[..=at])
}

/// What a string in its quotes says.
pub(crate) fn decode(string: &[u8]) -> String {
    let [_, inner @ .., _] = string else { return String::new() };
    let inner = String::from_utf8_lossy(inner);
    let (mut text, mut characters) = (String::new(), inner.chars());
    while let Some(character) = characters.next() {
        let escape = if character == '\\' { characters.next() } else { None };
        let mut coded = |digits: usize| {
            let code =
                u32::from_str_radix(&String::from_iter(characters.by_ref().take(digits)), 16);
            code.ok().and_then(char::from_u32).unwrap_or(char::REPLACEMENT_CHARACTER)
        };
        text.push(match escape {
            Some('n') => '\n',
            Some('r') => '\r',
            Some('t') => '\t',
            Some('x') => coded(2),
            Some('u') => coded(4),
            Some('U') => coded(8),
            other => other.unwrap_or(character),
        });
    }
    text
}
