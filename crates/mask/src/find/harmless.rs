//! Values that are no secret beside any name: keywords, placeholders, paths, patterns and messages.

use super::names;
use crate::shape::{self, is_one_of, is_word_byte};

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
    sha1 sha256 sha512 scram-sha-256 bcrypt argon2 argon2id base64 base64url utf8 utf-8 ed25519 x25519 rsa \
    added removed reset field policy authentication manager protected hash length strength rotation option flag \
    get post put patch delete create update fail webauthn";
const PLACEHOLDER_WORDS: &str =
    "your yours placeholder redacted here insert replace todo tbd example hidden masked";
const RELEASE_STAGES: &str = "alpha beta rc pre dev next canary snapshot";
/// Words that mark a token as made up.
const STAND_IN_WORDS: &str =
    "test testing fake dummy mock stub demo sample development invalid expired wrong xx";
/// The parts of the names of algorithms and ways to log in: `CRAM-MD5`, `aes-256-gcm`.
const ALGORITHM_WORDS: &str = "cram digest scram plus md sha hmac hkdf pbkdf aes gcm cbc rsa ecdsa hs rs es \
    oauth xoauth ntlm gssapi tls chacha poly base url 1 2 5 20 64 128 192 256 384 512 1305 2048 4096";
/// How forms in other languages ask for a password.
const PASSWORD_LABELS: [&str; 16] = [
    "passwort",
    "kennwort",
    "mot de passe",
    "contraseña",
    "senha",
    "wachtwoord",
    "hasło",
    "şifre",
    "lösenord",
    "salasana",
    "heslo",
    "пароль",
    "parola",
    "lozinka",
    "kata sandi",
    "adgangskode",
];

pub fn is_non_value(value: &[u8]) -> bool {
    // A type may be optional, or a list.
    let word = value.strip_suffix(b"?").or(value.strip_suffix(b"[]")).unwrap_or(value);
    is_one_of(word, NON_VALUES)
}

pub fn is_placeholder(value: &[u8]) -> bool {
    let value = shape::sample(value);
    let starts = |starts: &[&str]| starts.iter().any(|start| value.starts_with(start.as_bytes()));
    let holds = |part: &str| shape::contains(value, part);
    let sigils = value.iter().take_while(|byte| b"$<{%[(*&@!:\\".contains(byte)).count();
    let name = &value[sigils..];
    let is_written = shape::looks_written(name);
    let is_name = !name.iter().any(u8::is_ascii_digit) || names::is_shouted(name);
    // As of `ghp_`, with the rest of the token still to come.
    let is_bare_prefix = value.len() <= 8
        && value.ends_with(b"_")
        && value.iter().all(|&byte| byte.is_ascii_lowercase() || byte == b'_');
    let is_wrapped = matches!(
        (value.first(), value.last()),
        (Some(b'<'), Some(b'>')) | (Some(b'{'), Some(b'}')) | (Some(b'['), Some(b']'))
    );
    starts(&["${", "$(", "{{", "<%", "%(", "\\$", "ENC[", "-----", "%3C", "` +", "\" +", "' +"])
        || (sigils > 0 && is_written && (is_name || is_wrapped))
        || (is_written && (holds("${") || holds("{{") || holds("#{") || holds("{}") || holds("%s")))
        || shape::is_filler(value)
        || (value.len() < 24 && (value.ends_with(b"xxxx") || value.ends_with(b"XXXX")))
        || is_bare_prefix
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
        && !value.contains(&b'.')
        && !value.starts_with(b"~")
        && !value.contains(&b'\\');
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
            "link:",
            "os.environ/",
            "file:",
            "vault:",
            "sha256:",
            "SHA256:",
            "sha512-",
            "projects/",
            "ssh-rsa ",
            "ssh-ed25519 ",
            "pk_live_",
            "pk_test_",
        ])
        || is_absolute_path(value)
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

/// A class with its package, as settings name one: `app.auth.TokenBackend`. Java adds `@` and a hash.
fn is_class(value: &[u8]) -> bool {
    let value = match memchr::memchr(b'@', value) {
        Some(at) if shape::is_hex(&value[at + 1..]) => &value[..at],
        _ => value,
    };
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
        || is_algorithm(value)
        || is_pattern(value)
        || is_escaped_text(value)
        || is_placeholder(value)
        || is_reference(value)
}

/// Whether plain words stand in for a token or a key, as `test-key` and `access-token` do. People
/// choose a `secret` themselves, so such a value may be real.
pub fn is_stand_in(value: &[u8]) -> bool {
    let words = || shape::words(value);
    let names_itself = words().last().is_some_and(|last| is_one_of(last, "token key"))
        && !words().any(|word| is_one_of(word, "secret"));
    value.iter().all(|&byte| byte.is_ascii_alphabetic() || b"-_".contains(&byte))
        && (names_itself || words().any(|word| is_one_of(word, STAND_IN_WORDS)))
        && !shape::looks_random(value)
}

/// Whether the value is a message or a label in another language than English.
pub fn is_translation(value: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(value) else { return false };
    let Some(first) = text.chars().next().filter(|first| first.is_alphabetic()) else {
        return false;
    };
    let is_sentence_byte =
        |byte: &u8| !byte.is_ascii() || byte.is_ascii_alphabetic() || b" .,'-?".contains(byte);
    let is_label = || {
        let lower = text.to_lowercase();
        PASSWORD_LABELS
            .iter()
            .any(|&label| lower == label || text.contains(' ') && lower.contains(label))
    };
    value.iter().all(is_sentence_byte)
        && match (first.is_lowercase(), first.is_uppercase()) {
            (true, _) => text.contains(' ') && is_label(),
            (_, true) => (!text.is_ascii() && text.contains(' ')) || is_label(),
            // A script without capitals, which keyboards hardly let into a password.
            _ => true,
        }
}

/// Whether the value starts and ends with `\u` escapes, as JSON writes other scripts than Latin.
fn is_escaped_text(value: &[u8]) -> bool {
    matches!(value, [b'\\', b'u' | b'\\', ..])
        && matches!(value, [.., b'\\', b'u', _, _, _, _])
        && value.iter().all(|byte| byte.is_ascii_hexdigit() || b"\\u ".contains(byte))
}

/// Whether the value is a regular expression, such as one that searches for secrets.
fn is_pattern(value: &[u8]) -> bool {
    let holds = |parts: &[&str]| parts.iter().any(|part| shape::contains(value, part));
    ["/^", "[^", ".*/", ".+/", "(.*", "(.+", "(?:", "([^"]
        .iter()
        .any(|start| value.starts_with(start.as_bytes()))
        || (value.contains(&b'[') && holds(&["a-z", "A-Z", "0-9", "a-f"]))
        || holds(&["\\S+", "\\w+", "\\s*", "\\w{"])
}

fn is_algorithm(value: &[u8]) -> bool {
    value.first().is_some_and(u8::is_ascii_alphabetic)
        && value.iter().all(|&byte| names::is_name_byte(byte))
        && shape::words(value).all(|word| is_one_of(word, ALGORITHM_WORDS))
}

/// Whether the value lies under a directory such as `/home` or `/builds`. Base64 may start with a
/// slash too, but hardly with a word and another slash.
fn is_absolute_path(value: &[u8]) -> bool {
    let mut parts = value.split(|&byte| byte == b'/');
    let (Some([]), Some(root), Some(_)) = (parts.next(), parts.next(), parts.next()) else {
        return false;
    };
    let is_word = root.len() >= 3 && root[1..].iter().all(u8::is_ascii_lowercase);
    (is_word && shape::is_pronounceable(root)) || is_one_of(root, "tmp mnt srv nfs src c d __w")
}

/// Whether this is the shell's `PWD`, whatever the directory is called.
pub fn is_working_directory(name: &[u8], value: &[u8]) -> bool {
    name == b"PWD" && value.starts_with(b"/")
}
