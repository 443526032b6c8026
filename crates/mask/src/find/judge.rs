//! Decides whether the value beside a secret's name is a secret, or a placeholder, a path, code
//! or prose. Where the text could be either, a value that could be a password is masked.

use super::names::{self, NameClass, SecretKind, Strictness};
use super::values::Setting;
use crate::shape::{self, is_one_of, is_word_byte};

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

/// Words that stand where a value would: literals, types, states and the names of schemes.
const NON_VALUES: &str = "true false null none nil undefined yes no on off n/a nan empty unset set \
    str string strings bytes int integer bool boolean any object number text char varchar float dict list \
    u8 u16 u32 u64 u128 i32 i64 usize int32 int64 uint8 uint32 uint64 self this await async new yield not \
    lambda function def fn mut const let var return typeof match if value values val input data args \
    required optional missing invalid expired valid incorrect wrong correct mismatch unknown error failed \
    failure success ok denied accepted rejected revoked changed updated unchanged enabled disabled \
    present absent found provided configured loaded saved stored generated hashed encrypted hidden masked \
    redacted filtered sensitive omitted default auto always never prompt ask env file files \
    stdin include omit inherit same-origin read write read-only basic bearer digest oauth oauth2 md5 \
    sha1 sha256 sha512 scram-sha-256 bcrypt argon2 argon2id base64 utf8 utf-8 ed25519 x25519 rsa \
    added removed reset field policy authentication manager protected hash length strength rotation option flag";
/// Words that give away a message about a secret.
const MESSAGE_WORDS: &str = "must required invalid enter please cannot can't field characters should \
    missing incorrect wrong expired provided optional specify failed error not too used str string default";
pub const FUNCTION_WORDS: &str = "the a an is are was be to of for in on with or and if that this it from \
    as by when will has have no use set none see only updated changed successfully files";
const PLACEHOLDER_WORDS: &str =
    "your yours placeholder redacted here insert replace todo tbd example hidden masked";
const RELEASE_STAGES: &str = "alpha beta rc pre dev next canary snapshot";
/// Weak passwords that would otherwise pass for code or for a name.
const FAMOUS: &str = "password secret changeme changeit letmein swordfish qwerty admin root postgres welcome \
    iloveyou opensesame supersecret topsecret mysecret mypassword mysecretpassword secretpassword";

pub fn is_famous(value: &[u8]) -> bool {
    is_one_of(value, FAMOUS)
}

pub fn is_non_value(value: &[u8]) -> bool {
    is_one_of(value, NON_VALUES)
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
        Strictness::Opaque => {
            let is_public = ["AAAA", "MII", "MFkw", "MCow"]
                .iter()
                .any(|start| value.starts_with(start.as_bytes()));
            is_random(24)
                && shape::has_humps(value)
                && value.iter().all(|&byte| shape::is_base64(byte))
                && !is_public
        }
    }
}

/// Whether the value is a time, a size or the like: `2026-01-02T03:04Z`, `1200ms`, `256-bit`.
fn is_quantity(value: &[u8]) -> bool {
    value.first().is_some_and(u8::is_ascii_digit)
        && shape::words(value).all(|word| {
            word[0].is_ascii_digit()
                || is_one_of(word, "t z ms s m h d k kb mb gb bit bits byte bytes chars")
        })
        && (value.len() < 12 || value.contains(&b':'))
}

pub fn is_placeholder(value: &[u8]) -> bool {
    let value = shape::sample(value);
    let starts = |starts: &[&str]| starts.iter().any(|start| value.starts_with(start.as_bytes()));
    let holds = |part: &str| shape::contains(value, part);
    let sigils = value.iter().take_while(|byte| b"$<{%[(*&@!:\\".contains(byte)).count();
    let name = &value[sigils..];
    let is_written = shape::looks_written(name);
    let is_name = !name.iter().any(u8::is_ascii_digit) || names::is_shouted(name);
    let is_wrapped = matches!(
        (value.first(), value.last()),
        (Some(b'<'), Some(b'>')) | (Some(b'{'), Some(b'}')) | (Some(b'['), Some(b']'))
    );
    starts(&[
        "${", "$(", "{{", "<%", "%(", "\\$", "$2a$", "$2b$", "$2y$", "$6$", "$argon2", "ENC[",
        "-----",
    ]) || (sigils > 0 && is_written && (is_name || is_wrapped))
        || (is_written && (holds("${") || holds("{{") || holds("#{") || holds("{}") || holds("%s")))
        || shape::is_filler(value)
        || holds("***")
        || holds("...")
        || holds("…")
        || holds("••")
        || (is_written
            && shape::words(value).any(|word| is_one_of(word, PLACEHOLDER_WORDS))
            && !value.iter().any(u8::is_ascii_digit))
}

/// Whether the value says where a secret is: a path, a URL, or a variable's name.
pub fn is_reference(value: &[u8]) -> bool {
    let starts = |starts: &[&str]| starts.iter().any(|start| value.starts_with(start.as_bytes()));
    let scheme_len = value
        .iter()
        .take_while(|&&byte| byte.is_ascii_lowercase() || b"+3".contains(&byte))
        .count();
    let is_path_byte = |byte: &u8| is_word_byte(*byte) || b"/\\.-~: @".contains(byte);
    let is_base64 = value.len() >= 16
        && shape::has_humps(value)
        && !shape::looks_written(value)
        && !value.contains(&b'.');
    let extension =
        value.rsplit(|&byte| byte == b'.').next().filter(|part| part.len() < value.len());
    let is_path = starts(&["/", "./", "../", "~/"])
        || value.get(1..3) == Some(b":\\")
        || extension.is_some_and(|part| {
            is_one_of(part, "pem key json txt yaml yml toml env p12 pfx crt py rs go js ts md")
        });
    value[scheme_len..].starts_with(b"://")
        || starts(&[
            "arn:",
            "env:",
            "workspace:",
            "os.environ/",
            "file:",
            "vault:",
            "sha256:",
            "sha512-",
            "projects/",
            "ssh-rsa ",
            "ssh-ed25519 ",
            "pk_live_",
            "pk_test_",
        ])
        || (is_path && value.iter().all(is_path_byte) && !is_base64)
        || (names::is_shouted(value)
            && value.contains(&b'_')
            && value.iter().all(|&byte| is_word_byte(byte))
            && names::mentions_secret(value))
}

fn is_version(value: &[u8]) -> bool {
    let mut parts = value.splitn(2, |&byte| byte == b'-');
    let value = parts.next().unwrap_or_default();
    let is_stage = |tag| {
        shape::words(tag).all(|word| word[0].is_ascii_digit() || is_one_of(word, RELEASE_STAGES))
    };
    let number = &value[value.iter().take_while(|byte| b"^~>=<v".contains(byte)).count()..];
    number.contains(&b'.')
        && number.len() < 12
        && parts.next().is_none_or(is_stage)
        && number.iter().all(|&byte| byte.is_ascii_digit() || b".x".contains(&byte))
}

/// A flag's bits, a colour or a share: `0x040`, `#d8dee9`, `98.5%`.
fn is_constant(value: &[u8]) -> bool {
    let is_share = value.strip_suffix(b"%").is_some_and(|number| {
        number.len() <= 5 && number.iter().all(|&byte| byte.is_ascii_digit() || byte == b'.')
    });
    let digits = value.strip_prefix(b"0x").or(value.strip_prefix(b"#"));
    is_share || digits.is_some_and(|digits| digits.len() <= 6 && shape::is_hex(digits))
}

/// A class with its package, as settings name one: `app.auth.TokenBackend`.
fn is_class(value: &[u8]) -> bool {
    let class = value.rsplit(|&byte| byte == b'.').next().unwrap_or_default();
    value.iter().filter(|&&byte| byte == b'.').count() >= 2
        && value.iter().all(|&byte| is_word_byte(byte) || byte == b'.')
        && value[0].is_ascii_lowercase()
        && class.first().is_some_and(u8::is_ascii_uppercase)
        && class.last().is_some_and(u8::is_ascii_lowercase)
        && shape::has_humps(class)
        && shape::looks_written(value)
}

/// How a secret is kept: `base64-encoded`, `sha256-hashed`.
fn is_treatment(value: &[u8]) -> bool {
    let mut words = value.splitn(2, |&byte| byte == b'-');
    value.ends_with(b"ed")
        && words.next().is_some_and(is_non_value)
        && words.next().is_some_and(|rest| rest.iter().all(u8::is_ascii_lowercase))
}

/// A form's rules for a field: `required|min:8`.
fn is_validation(value: &[u8]) -> bool {
    memchr::memchr(b'|', value)
        .is_some_and(|bar| is_one_of(&value[..bar], "required nullable sometimes string"))
}

pub fn is_harmless(value: &[u8]) -> bool {
    is_non_value(value)
        || is_treatment(value)
        || is_validation(value)
        || is_version(value)
        || is_constant(value)
        || is_class(value)
        || is_placeholder(value)
        || is_reference(value)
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

pub fn is_quoted_secret(value: &[u8], name: &[u8], name_class: NameClass) -> bool {
    if !(meets(value, name_class.strictness) || is_long_word(value, name_class))
        || is_harmless(value)
    {
        return false;
    }
    if value.contains(&b' ') {
        let is_label = value[0].is_ascii_uppercase()
            && names::mentions_secret(value)
            && !value.iter().any(u8::is_ascii_digit);
        return !is_label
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
    words.nth(fewest - 1).is_some()
        && !is_command
        && !is_quantity(phrase)
        && !names::is_vague(setting.name)
        && (!is_non_value(first) || phrase.starts_with(b"correct horse"))
        && !is_placeholder(phrase)
        && !has_word_of(phrase, MESSAGE_WORDS)
        && (is_sure
            || !(has_word_of(phrase, FUNCTION_WORDS)
                || (first[0].is_ascii_uppercase() && names::mentions_secret(phrase))))
}
