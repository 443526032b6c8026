//! Decides whether the value beside a secret's name is a secret, or a placeholder, a path, code
//! or prose. Where the text could be either, a value that could be a password is masked.

use super::harmless::{self, is_harmless, is_non_value, is_placeholder};
use super::names::{self, NameClass, SecretKind, Strictness};
use super::values::Setting;
use crate::shape::{self, is_one_of};

/// What joins a bare value to its name.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// `name=value`: the environment, logfmt, a query, or a keyword argument.
    Tight,
    /// `name = value`: an INI file, or code.
    Spaced,
    /// `name: value`: YAML, a header, a type, or prose.
    Colon,
    /// `--name value`: a command line, or its help.
    Argument,
}

/// Words that give away a message about a secret.
const MESSAGE_WORDS: &str = "must required invalid enter please cannot can't field characters should \
    missing incorrect wrong expired provided optional specify failed error not too used str string default";
pub const FUNCTION_WORDS: &str = "the a an is are was be to of for in on with or and if that this it from \
    as by when will has have no use set none see only updated changed successfully files";
/// Weak passwords that would otherwise pass for code or for a name.
const FAMOUS: &str = "password secret changeme changeit letmein swordfish qwerty admin root postgres welcome \
    iloveyou opensesame supersecret topsecret mysecret mypassword mysecretpassword secretpassword";

pub fn is_famous(value: &[u8]) -> bool {
    is_one_of(value, FAMOUS)
}

/// Whether the value is as unusual as the name demands.
pub fn meets(value: &[u8], strictness: Strictness) -> bool {
    let has = |test: fn(&u8) -> bool| value.iter().any(test);
    let is_random = |len| {
        value.len() >= len
            && value.is_ascii()
            && !value.contains(&b' ')
            && shape::looks_random(value)
    };
    let is_public =
        || ["AAAA", "MII", "MFkw", "MCow"].iter().any(|start| value.starts_with(start.as_bytes()));
    match strictness {
        Strictness::Any => {
            value.len() >= 3
                && (has(u8::is_ascii_alphanumeric) || value.len() >= 8 || !value.is_ascii())
        }
        Strictness::Mixed => {
            let is_mixed =
                value.len() >= 6 && has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic);
            (is_mixed && !value.contains(&b' ') && !is_quantity(value)) || is_random(12)
        }
        Strictness::Random => is_random(16) && has(u8::is_ascii_alphabetic) && !is_quantity(value),
        Strictness::Generated => is_generated(value) && !is_public(),
        Strictness::Opaque => {
            is_random(24)
                && shape::has_humps(value)
                && value.iter().all(|&byte| shape::is_base64(byte))
                && !is_public()
        }
    }
}

fn is_generated(value: &[u8]) -> bool {
    let runs = || value.split(|byte| !byte.is_ascii_alphanumeric());
    let is_number = |run: &[u8]| run.iter().all(u8::is_ascii_digit);
    let digits = |run: &[u8]| run.iter().filter(|byte| byte.is_ascii_digit()).count();
    // No word or number that people or programs write is this long.
    let has_long_run = runs().any(|run| run.len() >= 20 && digits(run) >= 4 && !is_number(run))
        || runs().any(|run| run.len() >= 24 && is_number(run));
    let is_noise = match (value.len(), digits(value)) {
        (..8, _) | (..16, 0) => false,
        (..12, _) => is_short_code(value),
        (..20, _) | (_, 0) => shape::looks_random(value),
        _ => !shape::looks_written(value),
    };
    // An identifier's numbers and abbreviations are shorter, or stand apart.
    let is_mixed = |run: &[u8]| {
        let shortest = if run.iter().any(u8::is_ascii_uppercase) { 5 } else { 8 };
        run.len() >= shortest && !is_number(run) && !shape::looks_written(run)
    };
    let is_uuid = value.len() >= 32 && shape::is_hex(value);
    // As Django and password managers make them.
    let symbols = b"!#$%^&*@".iter().filter(|symbol| value.contains(symbol));
    let has_many_symbols = value.len() >= 32 && digits(value) >= 3 && symbols.count() >= 4;
    // `users:7:…` and `uploads/…`
    let mut parts = value.split(|byte| b":/".contains(byte));
    let is_word = |part: &[u8]| {
        part.len() < value.len()
            && part.iter().all(|&byte| byte.is_ascii_lowercase() || b"-_".contains(&byte))
            && shape::words(part).any(|word| word.len() >= 4 && shape::is_pronounceable(word))
    };
    value.iter().all(u8::is_ascii_graphic)
        && (has_long_run || is_uuid || has_many_symbols || (is_noise && runs().any(is_mixed)))
        && !parts.any(is_word)
        && (is_number(value) || !is_quantity(value))
}

/// As `7f3a9c1e` is, and `gpt4omini` and `week2024` are not.
fn is_short_code(value: &[u8]) -> bool {
    let is_word = |word: &[u8]| {
        word.len() >= 4 && word.iter().any(u8::is_ascii_lowercase) && shape::is_pronounceable(word)
    };
    value.iter().all(u8::is_ascii_alphanumeric)
        && shape::words(value).count() >= 3
        && !shape::words(value).any(is_word)
}

/// Whether the value is a time, a size or the like: `2026-01-02T03:04Z`, `1200ms`, `256-bit`.
fn is_quantity(value: &[u8]) -> bool {
    value.first().is_some_and(u8::is_ascii_digit)
        && shape::words(value).all(|word| {
            word[0].is_ascii_digit()
                || is_one_of(word, "t z ms s m h d k kb mb gb bit bits byte bytes char chars character characters digit digits")
        })
        && (value.len() < 12 || value.contains(&b':') || shape::looks_written(value))
}

fn has_word_of(phrase: &[u8], list: &str) -> bool {
    phrase.split(|byte| b" ,.:".contains(byte)).any(|word| is_one_of(word, list))
}

/// Whether the value is too long for a lexer's or a model's token, as `open-sesame-please` is.
pub fn is_long_word(value: &[u8], name_class: NameClass) -> bool {
    name_class.strictness == Strictness::Mixed
        && value.len() >= 12
        && value.iter().all(|&byte| byte.is_ascii_lowercase() || byte == b'-')
}

/// As `x-request-id` is, which stands beside `x-api-key` in a list.
fn is_header_name(text: &[u8]) -> bool {
    matches!(text, [b'x' | b'X', b'-', ..])
        && text.iter().all(|&byte| byte.is_ascii_alphabetic() || byte == b'-')
        && shape::looks_written(text)
}

pub fn is_quoted_secret(value: &[u8], name: &[u8], name_class: NameClass) -> bool {
    if !(meets(value, name_class.strictness) || is_long_word(value, name_class))
        || is_harmless(value)
        || (is_header_name(name) && is_header_name(value))
        || harmless::is_working_directory(name, value)
        || (name_class.kind != SecretKind::Passphrase && harmless::is_translation(value))
    {
        return false;
    }
    if value.contains(&b' ') {
        let is_label = value[0].is_ascii_uppercase()
            && (names::mentions_secret(value) || value.ends_with(b"."))
            && !value.iter().any(u8::is_ascii_digit);
        return !is_label
            && !name.eq_ignore_ascii_case(b"pass")
            && !has_word_of(value, MESSAGE_WORDS)
            && !value.trim_ascii_end().ends_with(b":");
    }
    // `ACCESS_TOKEN = "access_token"` and `"password": "Password"` only name a secret again.
    let letters = |text: &[u8]| -> Vec<u8> {
        text.iter().filter(|byte| !b"-_.".contains(byte)).map(u8::to_ascii_lowercase).collect()
    };
    let (name, word) = (letters(name), letters(value));
    let repeats_name =
        name.ends_with(&word) || (name.len() > 6 && word == [b"x", &name[..]].concat());
    let describes_name = !name.is_empty()
        && word
            .strip_prefix(&name[..])
            .is_some_and(|rest| str::from_utf8(rest).is_ok_and(names::describes));
    !(repeats_name || describes_name) || (is_famous(value) && value[0].is_ascii_lowercase())
}

/// Whether unquoted words that fill a line are a passphrase, and not a command or a sentence.
pub fn is_passphrase(phrase: &[u8], setting: &Setting) -> bool {
    let fewest = if setting.class.kind == SecretKind::Passphrase || setting.form == Form::Colon {
        2
    } else {
        3
    };
    let mut words = phrase.split(|&byte| byte == b' ');
    let first = words.clone().next().unwrap_or_default();
    let is_command = setting.form == Form::Tight && !first.iter().all(u8::is_ascii_alphabetic);
    let is_sure = setting.form == Form::Tight && names::is_shouted(setting.name);
    let is_description =
        !is_sure && setting.class.kind == SecretKind::Secret && first[0].is_ascii_uppercase();
    words.nth(fewest - 1).is_some()
        && !is_command
        && !is_description
        && !harmless::is_translation(phrase)
        && !is_quantity(phrase)
        && !names::is_vague(setting.name)
        && (!is_non_value(first) || phrase.starts_with(b"correct horse"))
        && !is_placeholder(phrase)
        && !has_word_of(phrase, MESSAGE_WORDS)
        && (is_sure
            || !(has_word_of(phrase, FUNCTION_WORDS)
                || (first[0].is_ascii_uppercase() && names::mentions_secret(phrase))))
}
