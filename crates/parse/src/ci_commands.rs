//! CI services take commands from a job's log. A backslash in the right place makes one mere text.
//!
//! A service may look past colours, and compare text in a way that ignores invisible characters. So
//! commands are looked for among the characters that are sure to count.

use std::borrow::Cow;

/// GitHub's commands and Buildkite's groups. White space before them is no protection.
const AT_THE_START: [&str; 5] = ["::", "---", "+++", "~~~", "^^^"];
/// Of GitHub, Azure, TeamCity, GitLab and Travis, each with where its backslash goes.
const ANYWHERE: [(&str, usize); 7] = [
    ("##[", 1),
    ("##vso", 1),
    ("##teamcity", 1),
    ("section_start:", 13),
    ("section_end:", 11),
    ("travis_fold:", 11),
    ("travis_time:", 11),
];

/// For one line, in which the only controls are tabs and colours.
pub fn defuse(line: &str) -> Cow<'_, str> {
    let (places, counted): (Vec<usize>, Vec<u8>) = counted_characters(line).unzip();
    let indent = counted.iter().take_while(|byte| byte.is_ascii_whitespace()).count();
    let has_at = |at: usize, word: &str| counted[at..].starts_with(word.as_bytes());
    let first = AT_THE_START.iter().any(|word| has_at(indent, word)).then_some(indent);
    let within = (0..counted.len()).filter(|&at| b"#st".contains(&counted[at])).filter_map(|at| {
        ANYWHERE.iter().find(|(word, _)| has_at(at, word)).map(|(_, offset)| at + offset)
    });
    let (mut defused, mut copied) = (String::new(), 0);
    for place in first.into_iter().chain(within).map(|at| places[at]) {
        defused.extend([&line[copied..place], "\\"]);
        copied = place;
    }
    if defused.is_empty() { line.into() } else { (defused + &line[copied..]).into() }
}

/// Each with its place. ASCII is in lower case, and an arrow or a shape is `*`.
fn counted_characters(line: &str) -> impl Iterator<Item = (usize, u8)> {
    let mut is_in_colour = false;
    line.char_indices().filter_map(move |(place, c)| {
        let is_skipped = is_in_colour || c == '\x1b';
        is_in_colour = is_skipped && c != 'm';
        match c {
            _ if is_skipped => None,
            '\t' | ' '..='~' => Some((place, c.to_ascii_lowercase() as u8)),
            '\u{2190}'..='\u{27bf}' => Some((place, b'*')),
            _ => None,
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_services_commands_become_text() {
        for (line, defused) in [
            ("::add-mask::x", r"\::add-mask::x"),
            (" \t\u{a0}::error::x", " \t\u{a0}\\::error::x"),
            ("\x1b[31m:\x1b[0m\u{200b}:error::x", "\x1b[31m\\:\x1b[0m\u{200b}:error::x"),
            ("a ###[error]b ##[group]", r"a ##\#[error]b #\#[group]"),
            ("##VSO[task.complete] ##teamcity[x]", r"#\#VSO[task.complete] #\#teamcity[x]"),
            ("é section_start:1:x", r"é section_start\:1:x"),
            ("--- :hammer: Build", r"\--- :hammer: Build"),
        ] {
            assert_eq!(defuse(line), defused);
            assert_eq!(defuse(defused), defused);
        }
    }

    #[test]
    fn other_text_stays_as_it_is() {
        for line in ["", "std::fs::read", "● ::x", "## [1.2.0]", "#[test]", "a --- b", "--flag"] {
            assert_eq!(defuse(line), line);
        }
    }
}
