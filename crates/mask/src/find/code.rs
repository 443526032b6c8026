//! Tells an unquoted secret from the source code and prose that stand in the same places.

use super::expressions::{
    is_compound_name, is_numbered_type, is_path_to_secret, is_plain_name, is_short_variable,
};
use super::harmless::{self, is_harmless};
use super::judge::{self, FUNCTION_WORDS, Form, meets};
use super::names::{self, SecretKind, Strictness};
use super::values::Setting;
use crate::shape::{self, is_one_of, is_word_byte};

/// What a secret is read from in code, as in `config.value`.
const OWNERS: &str =
    "self this args config settings process os env var local options opts req request";

/// An unquoted value, and what follows it.
pub struct Bare<'a> {
    pub word: &'a [u8],
    pub next: u8,
    pub ends_line: bool,
    /// An operator follows, as in `Grant | null`.
    pub meets_operator: bool,
}

/// Whether the value is a type or a variable, by its spelling and by the code that goes on after it.
fn is_operand(bare: &Bare, setting: &Setting) -> bool {
    // TypeScript's `!` says that it is not null, and Kotlin's `?` that it may be.
    let asserted = bare.word.strip_suffix(b"!");
    let word = asserted.unwrap_or(bare.word);
    if let (Some(name), Form::Colon, b',' | b')') =
        (word.strip_suffix(b"?"), setting.form, bare.next)
        && name.iter().all(u8::is_ascii_alphabetic)
        && shape::has_humps(name)
        && shape::looks_written(name)
    {
        return true;
    }
    let in_code = matches!(bare.next, b',' | b';' | b')') || bare.meets_operator;
    if is_path_to_secret(word) || in_code && setting.form == Form::Colon && is_numbered_type(word) {
        return true;
    }
    if !word.iter().all(|&byte| is_word_byte(byte) || byte == b'.')
        || word.first().is_none_or(u8::is_ascii_digit)
    {
        return false;
    }
    let extends_name = !setting.name.is_empty() && word.starts_with(setting.name);
    let has_number = word.iter().any(u8::is_ascii_digit);
    match setting.form {
        _ if asserted.is_some() && is_member(word) => true,
        // A keyword argument, such as `password=password2`.
        Form::Tight => {
            let is_stem = |stem| is_one_of(stem, "password pwd pw key token secret");
            matches!(bare.next, b',' | b')')
                && matches!(word, [stem @ .., b'0'..=b'9'] if is_stem(stem))
        }
        Form::Argument => has_number && is_compound_name(word) && shape::has_humps(word),
        _ if asserted.is_some() => {
            let is_variable = !word[0].is_ascii_uppercase() || word.contains(&b'_');
            let is_named = names::mentions_secret(word) && !has_number;
            is_variable && is_named && (in_code || word.contains(&b'.'))
        }
        _ if in_code && is_short_variable(word) => true,
        _ => {
            (in_code || extends_name || has_number && shape::has_humps(word))
                && is_compound_name(word)
        }
    }
}

pub fn is_bare_secret(bare: &Bare, setting: &Setting) -> bool {
    let Bare { word, .. } = *bare;
    let is_famous = setting.class.strictness <= Strictness::Mixed && judge::is_famous(word);
    let is_assigned = setting.form == Form::Tight
        || setting.name.starts_with(b"--")
        || (setting.form == Form::Colon && setting.starts_line && bare.ends_line);
    let is_long_word = is_assigned && judge::is_long_word(word, setting.class);
    if !(is_famous || is_long_word || meets(word, setting.class.strictness)) {
        return false;
    }
    if is_operand(bare, setting)
        || (setting.class.kind == SecretKind::Secret && harmless::is_stand_in(word))
        || (setting.class.kind == SecretKind::Secret
            && setting.form == Form::Colon
            && is_field(word))
        || (setting.starts_line && harmless::is_working_directory(setting.name, word))
        || (!word.is_ascii() && harmless::is_translation(word))
    {
        return false;
    }
    let is_flag = word[0] == b'-'
        && (word.starts_with(b"--")
            || word.len() < 4
            || shape::looks_written(word) && !word.iter().any(u8::is_ascii_digit));
    // Docker's `--secret id=…` mounts one.
    let is_mount = setting.name == b"--secret" && word.starts_with(b"id=");
    if is_flag
        || is_mount
        || is_harmless(word)
        || word.starts_with(b"=") && shape::looks_written(word)
    {
        return false;
    }
    if word.iter().all(u8::is_ascii_digit) {
        let is_count = setting.name.eq_ignore_ascii_case(b"pass");
        return !is_count
            && word.len() >= if setting.class.kind == SecretKind::Password { 4 } else { 6 };
    }
    let is_identifier =
        !word[0].is_ascii_digit() && word.iter().all(|&byte| is_word_byte(byte) || byte == b'.');
    let is_code_form = setting.form == Form::Spaced
        || (setting.form == Form::Colon && matches!(bare.next, b',' | b')'));
    let names_a_type =
        is_code_form && names::mentions_secret(word) && word[word.len() - 1].is_ascii_alphabetic();
    if is_identifier && (names_a_type || is_code_like(word)) {
        return is_written_secret(bare, setting, is_famous);
    }
    // A word of prose with its punctuation, such as `don't` or `read/write`.
    let is_prose = word.iter().all(|&byte| byte.is_ascii_alphabetic() || b"-'/".contains(&byte))
        && shape::looks_written(word);
    !is_prose
        || bare.ends_line
        || matches!(setting.form, Form::Tight | Form::Argument)
        || !bare.next.is_ascii_whitespace()
}

/// Whether the word is the first of a line's own fields, as in `a.secret: Staged=M Worktree=?`.
fn is_field(word: &[u8]) -> bool {
    matches!(word, [name @ .., b'=', value] if *value != b'=' && is_plain_name(name))
}

/// Whether an identifier is made of words, with no number but one like the 2 of `oauth2_token`.
fn is_code_like(word: &[u8]) -> bool {
    let has_parts = word.iter().any(|byte| b"._".contains(byte));
    let digits = word.iter().filter(|byte| byte.is_ascii_digit()).count();
    match digits {
        0 => word.len() < 12 && !shape::has_humps(word) || !shape::looks_random(word),
        _ => {
            has_parts
                && shape::looks_written(word)
                && (word.contains(&b'.') || !word[word.len() - 1].is_ascii_digit())
                && digits <= 3
        }
    }
}

/// Whether plain words are a weak password, and not a variable, a type or a sentence.
fn is_written_secret(bare: &Bare, setting: &Setting, is_famous: bool) -> bool {
    let Bare { word, next, ends_line, .. } = *bare;
    let Setting { name, starts_line, .. } = *setting;
    let names_secret = names::mentions_secret(word);
    let is_compound = word.iter().any(|byte| b"._".contains(byte)) || shape::has_humps(word);
    let is_variable = names_secret || is_compound || word.len() < 4;
    let repeats_name = name.to_ascii_lowercase().ends_with(&word.to_ascii_lowercase());
    let is_surely_weak = is_famous && !repeats_name;
    let is_capitalised = word[0].is_ascii_uppercase();
    let in_code = matches!(next, b',' | b')' | b';' | b'}' | b']' | b':');
    if is_member(word) || (names_secret && word.contains(&b'.')) || setting.json_depth.is_some() {
        return false;
    }
    match setting.form {
        Form::Tight if names::is_shouted(name) => true,
        // A keyword argument.
        Form::Tight if matches!(next, b',' | b')') => !is_variable || is_surely_weak,
        Form::Tight => is_famous || !(repeats_name && starts_line),
        // Help texts name a flag's value in capitals.
        Form::Argument if names::is_shouted(word) || is_one_of(word, FUNCTION_WORDS) => false,
        Form::Argument => is_famous || !repeats_name,
        // A line of an INI file.
        Form::Spaced if starts_line && ends_line && !name.starts_with(b"self.") => {
            !is_variable || is_surely_weak
        }
        Form::Spaced => ends_line && is_famous && !names_secret,
        // A type.
        Form::Colon
            if is_capitalised && (in_code || is_type(word) || (names_secret && !is_famous)) =>
        {
            false
        }
        // A line of YAML.
        Form::Colon if starts_line && ends_line => !(is_capitalised && repeats_name),
        Form::Colon if names::is_vague(name) => is_famous && !names_secret,
        Form::Colon if ends_line => is_famous || !is_variable,
        // A map on one line.
        Form::Colon if matches!(next, b',' | b'}') && !starts_line => {
            let is_password = setting.class.kind == SecretKind::Password;
            is_surely_weak || (is_password && !is_variable && word.len() >= 6)
        }
        // A sentence starts with a capital.
        Form::Colon => is_surely_weak && !(is_capitalised && names_secret),
    }
}

fn is_member(word: &[u8]) -> bool {
    memchr::memchr(b'.', word).is_some_and(|dot| is_one_of(&word[..dot], OWNERS))
}

fn is_type(word: &[u8]) -> bool {
    shape::words(word).last().is_some_and(|last| {
        is_one_of(last, "str string bytes type field config value data provider source id ref")
    })
}
