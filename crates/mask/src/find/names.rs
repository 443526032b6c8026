//! What a name says about its value: `DB_PASSWORD` much, `token` something, `max_tokens` nothing.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x16, u8x64};

use super::Probe;
use crate::controls::take_lowest;
use crate::shape;
use crate::triggers::TriggerList;

pub const MAX_NAME_LEN: usize = 64;

/// What a value must be like to be masked. The surer the name, the less is asked of the value.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strictness {
    /// Anything but a placeholder, code or prose.
    Any,
    /// Not just a word or a number.
    Mixed,
    /// Long and random.
    Random,
    /// Shaped like a vendor's token, so no identifier, path or compound key.
    Generated,
    /// Long random base64, so no hash or id.
    Opaque,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum SecretKind {
    Password,
    /// A password that is likely to hold spaces.
    Passphrase,
    Secret,
    Authorization,
    Cookie,
    /// A secret only as a parameter of a URL or a header.
    Parameter,
    /// `user:password@host`, with no scheme.
    DataSource,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct NameClass {
    pub kind: SecretKind,
    pub strictness: Strictness,
}

impl NameClass {
    pub const PASSWORD: NameClass =
        NameClass { kind: SecretKind::Password, strictness: Strictness::Any };

    pub fn kind(self) -> &'static str {
        match self.kind {
            SecretKind::Password | SecretKind::Passphrase | SecretKind::DataSource => "password",
            SecretKind::Cookie => "cookie",
            SecretKind::Secret | SecretKind::Authorization | SecretKind::Parameter => "secret",
        }
    }

    pub fn with_strictness(self, strictness: Strictness) -> NameClass {
        NameClass { strictness: self.strictness.max(strictness), ..self }
    }
}

pub fn add_triggers(list: &mut TriggerList) {
    // Parts of `keyword`'s words that are rare elsewhere, such as the `gnat` of `signature`.
    for part in [
        "pass", "secr", "toke", "cred", "auth", "cook", "gnat", "mnem", "onid", "ssid", "ode=",
        "salt", "gjso", "phra", "ogin",
    ] {
        list.add(part.as_bytes(), Probe::Name);
    }
    for ending in
        ["key", "pwd", "_pw", "-pw", "dpw", "tpw", "pat", "pin", "sig", "sid", "jwt", "dsn", "psk"]
    {
        list.add_before(ending.as_bytes(), b"=:\"'\\ \t]<>%&_-*\r\n", Probe::Name);
    }
    list.add_before(b"key", b"sv0123", Probe::Name);
    // Rarer in source code than `key(` and `key[`.
    list.add_before(b"ey(", b"\"'\\", Probe::Name);
    list.add(b"ey[]", Probe::Name);
}

#[inline]
pub fn is_name_byte(byte: u8) -> bool {
    static NAME_BYTES: [bool; 256] = shape::alphanumerics_and(b"_-");
    NAME_BYTES[usize::from(byte)]
}

/// The length of the name that `text` starts with, if it ends within [`MAX_NAME_LEN`] bytes.
#[inline]
pub fn name_len(text: &[u8]) -> Option<usize> {
    let ends = text.first_chunk().map(|start| dispatch!(Level::baseline(), it => ends(it, start)));
    match ends {
        None | Some(0) => text.iter().take(MAX_NAME_LEN).position(|&byte| !is_name_byte(byte)),
        Some(ends) => Some(ends.trailing_zeros() as usize),
    }
}

/// A bit for each byte that is no name's. A loop would guess wrong where it ends.
#[inline(always)]
fn ends<S: Simd>(simd: S, bytes: &[u8; 16]) -> u64 {
    let bytes = u8x16::from_slice(simd, bytes);
    let is_letter = ((bytes | 0x20) - b'a').simd_le(b'z' - b'a');
    let is_digit = (bytes - b'0').simd_le(9);
    !(is_letter | is_digit | bytes.simd_eq(b'_') | bytes.simd_eq(b'-')).to_bitmask() & 0xffff
}

/// Whether the name is written like an environment variable.
pub fn is_shouted(name: &[u8]) -> bool {
    !name.iter().any(u8::is_ascii_lowercase)
}

/// Whether an identifier speaks of a secret, as `db_password` and `apiKey` do.
pub fn mentions_secret(text: &[u8]) -> bool {
    let lower = text.to_ascii_lowercase();
    ["pass", "pwd", "secret", "token", "key", "cred", "auth"]
        .iter()
        .any(|part| shape::contains(&lower, part))
}

/// Whether the name is also an everyday word or a command.
pub fn is_vague(name: &[u8]) -> bool {
    shape::is_one_of(name, "pass pwd passwd pw")
}

/// Like [`name_class`], but `API key` and `Unexpected token` are names of two words.
pub fn name_class_after(before: &[u8], name: &[u8]) -> Option<NameClass> {
    let own = name_class(name)?;
    let Some(before) =
        before.strip_suffix(b" ").filter(|_| name.len() <= 5 && own.strictness > Strictness::Any)
    else {
        return Some(own);
    };
    let len = before.iter().rev().take(16).take_while(|byte| byte.is_ascii_alphabetic()).count();
    let both = name_class(&[&before[before.len() - len..], b" ", name].concat())?;
    Some(if both.strictness == Strictness::Any {
        both.with_strictness(Strictness::Mixed)
    } else {
        own
    })
}

pub fn name_class(name: &[u8]) -> Option<NameClass> {
    let name = &name[name.len().saturating_sub(MAX_NAME_LEN)..];
    let mut lower = [0; MAX_NAME_LEN];
    lower[..name.len()].copy_from_slice(name);
    let mut bounds = [(0, 0); MAX_NAME_LEN];
    let count = dispatch!(Level::baseline(), simd => find_words(simd, &lower, &mut bounds));
    // All of it, since a fixed length needs no loop.
    lower = lower.map(|byte| byte.to_ascii_lowercase() & 0x7f);
    let lower = std::str::from_utf8(&lower).ok()?;

    let shouted = is_shouted(name);
    let word_at = |index: usize| &lower[bounds[index].0.into()..bounds[index].1.into()];
    let mut floor = Strictness::Any;
    for index in (0..count).rev() {
        let (word, previous) = (word_at(index), index.checked_sub(1).map_or("", word_at));
        if let Some(name_class) = keyword(word, previous, shouted) {
            let is_sure =
                name_class.strictness == Strictness::Any && name_class.kind <= SecretKind::Secret;
            let is_named = floor == Strictness::Any || is_sure;
            for earlier in (0..index).map(word_at) {
                // Helm's `existingSecretKey` says where in a Secret object to look.
                if earlier == "existing" && name_class.kind == SecretKind::Secret && word == "key" {
                    return None;
                }
                if names_error(earlier) {
                    floor = floor.max(Strictness::Mixed);
                }
            }
            let verb = (0..index).rev().map(word_at).find(|word| !is_grant(word));
            if verb.is_some_and(names_label) {
                floor = floor.max(Strictness::Mixed);
            }
            return is_named.then(|| name_class.with_strictness(floor));
        }
        if describes(word) {
            return None;
        }
        if !qualifies(word) {
            floor = if shouted { Strictness::Mixed } else { Strictness::Random };
        }
    }
    None
}

/// Notes where each of [`shape::words`] that is made of letters starts and ends, and counts them. Loops
/// over their bytes would guess wrong at each end.
#[inline(always)]
fn find_words<S: Simd>(
    simd: S,
    name: &[u8; MAX_NAME_LEN],
    bounds: &mut [(u8, u8); MAX_NAME_LEN],
) -> usize {
    let name = u8x64::from_slice(simd, name);
    let capitals = (name - b'A').simd_le(b'Z' - b'A').to_bitmask();
    let small = (name - b'a').simd_le(b'z' - b'a').to_bitmask();
    let letters = capitals | small;
    let mut starts = capitals & (!(capitals << 1) | small >> 1) | small & !(letters << 1);
    let mut lasts = letters & !((letters & !starts) >> 1);
    let count = starts.count_ones() as usize;
    for word in &mut bounds[..count] {
        *word = (take_lowest(&mut starts) as u8, take_lowest(&mut lasts) as u8 + 1);
    }
    count
}

#[rustfmt::skip]
fn keyword(word: &str, previous: &str, shouted: bool) -> Option<NameClass> {
    use {Strictness::*, SecretKind::*};
    let sure_if = |sure: bool, otherwise| if sure { Any } else { otherwise };
    // `apikey` is read as `api` and `key`.
    let owner = |ending: &str| word.strip_suffix(ending).map(|owner| if owner.is_empty() { previous } else { owner });
    let (kind, strictness) = match word {
        "nopasswd" | "htpasswd" | "bypass" | "compass" | "oldpwd" => return None,
        "passphrase" | "mnemonic" => (Passphrase, Any),
        "phrase" if matches!(previous, "pass" | "secret" | "seed" | "recovery") => (Passphrase, Any),
        "passcode" | "requirepass" | "masterauth" | "sshpass" | "pwd" | "psk" => (Password, Any),
        "pin" if is_account(previous) || matches!(previous, "card" | "sim") => (Password, Any),
        "authorization" => (Authorization, Any),
        "cookie" if previous == "erlang" => (Secret, Any),
        "cookie" | "cookies" => (Cookie, Random),
        "signature" | "sig" | "code" => (Parameter, Random),
        "salt" if shouted => (Secret, Random),
        "dockerconfigjson" => (Secret, Random),
        "dsn" => (DataSource, Any),
        "sessionid" | "jsessionid" | "phpsessid" | "sid" => (Parameter, Random),
        "credential" | "credentials" | "creds" | "auth" | "jwt" => (Secret, Mixed),
        "secrets" | "passwords" => (Secret, Random),
        "pat" if is_grant(previous) || matches!(previous, "gh" | "azure" | "devops" | "ado") => (Secret, Mixed),
        "pat" => (Secret, Generated),
        "login" if previous.ends_with("sonar") => (Secret, Random),
        "tokens" | "keys" if is_grant(previous) => (Secret, Random),
        _ if word.ends_with("password") || word.ends_with("passwd") => (Password, Any),
        // Kubernetes and Helm name a Secret object so.
        "secret" if matches!(previous, "existing" | "pull" | "tls") => return None,
        _ if word.ends_with("secret") => (Secret, Any),
        _ => match (owner("token"), owner("key"), owner("pass").or(owner("pwd")).or(owner("pw"))) {
            (Some(owner), _, _) | (_, Some(owner), _) | (_, _, Some(owner @ ("first" | "last" | "next"))) if is_not_a_grant(owner) => return None,
            // `S3_KEY` is an object's name.
            (_, Some("s"), _) => return None,
            (Some(owner), _, _) => (Secret, sure_if(shouted || is_grant(owner), Mixed)),
            // These are as often names, such as `agent:main:7`.
            (_, Some("session" | "registry"), _) if !shouted => (Secret, Generated),
            (_, Some(owner), _) if is_grant(owner) => (Secret, Any),
            // `weatherapikey`
            (_, Some(owner), _) if ["api", "secret", "access"].iter().any(|grant| owner.ends_with(grant)) => (Secret, Mixed),
            _ if word == "key" && shouted => (Secret, Random),
            (_, Some(owner), _) if owner.is_empty() || is_looked_up(owner) => (Secret, Opaque),
            // Any other owner is taken for a vendor.
            (_, Some(_), _) => (Secret, Generated),
            (_, _, Some(owner)) if is_account(owner) => (Password, Any),
            _ if matches!(word, "pass" | "pw") => (Password, sure_if(shouted || previous.is_empty(), Mixed)),
            _ => return None,
        },
    };
    Some(NameClass { kind, strictness })
}

/// Before `key` or `token`: it grants access.
#[rustfmt::skip]
fn is_grant(word: &str) -> bool {
    matches!(word, "api" | "xapi" | "secret" | "private" | "priv" | "access" | "auth" | "oauth" | "refresh"
        | "bearer" | "session" | "security" | "signing" | "encryption" | "decryption" | "master"
        | "license" | "account" | "shared" | "preshared" | "subscription" | "app" | "application"
        | "admin" | "bot" | "deploy" | "hmac" | "jwt" | "personal" | "identity" | "vault" | "github"
        | "gitlab" | "slack" | "npm" | "registry" | "webhook" | "unseal" | "consumer" | "client" | "pass"
        | "functions" | "fernet")
}

/// Before `key` or `token`: it is public, or a handle, or a piece of text.
#[rustfmt::skip]
fn is_not_a_grant(word: &str) -> bool {
    matches!(word, "public" | "pub" | "publishable" | "site" | "host" | "gpg" | "pgp" | "verify" | "verifying"
        | "cache" | "foreign" | "sort" | "partition" | "hash" | "range" | "row" | "object" | "routing"
        | "idempotency" | "dedup" | "lookup" | "map" | "project" | "issue" | "socket" | "websocket" | "next" | "page"
        | "pagination" | "continuation" | "cursor" | "sync" | "resume" | "cancel" | "cancellation"
        | "progress" | "max" | "min" | "per" | "first" | "last" | "prev" | "start" | "end" | "stop"
        | "eos" | "bos" | "pad" | "unk" | "sep" | "cls" | "mask" | "special" | "unexpected")
}

/// Before `key`: it is more likely an index, often a hash or a UUID, than a secret.
#[rustfmt::skip]
fn is_looked_up(word: &str) -> bool {
    matches!(word, "primary" | "unique" | "composite" | "natural" | "surrogate" | "index" | "id" | "parent" | "child"
        | "entity" | "item" | "record" | "entry" | "node" | "element" | "component" | "field" | "column" | "table"
        | "message" | "msg" | "event" | "task" | "job" | "run" | "step" | "thread" | "trace" | "span" | "request"
        | "conversation" | "turn" | "call" | "correlation" | "transaction" | "dedupe" | "deduplication" | "group"
        | "grouping" | "shard" | "lock" | "state" | "context" | "query" | "search" | "doc" | "document" | "file"
        | "blob" | "bucket" | "asset" | "image" | "content" | "artifact" | "build" | "commit" | "tree" | "restore"
        | "source" | "target" | "resource" | "instance" | "workspace" | "tenant" | "redis" | "memo"
        | "data" | "meta" | "tag" | "label" | "translation" | "old" | "new" | "current" | "by" | "for" | "with" | "get")
}

/// Anywhere before a keyword: the name is an error's, as `INVALID_EMAIL_OR_PASSWORD` is.
#[rustfmt::skip]
fn names_error(word: &str) -> bool {
    matches!(word, "invalid" | "incorrect" | "wrong" | "missing" | "expired" | "failed" | "unable" | "cannot"
        | "unauthorized" | "requires")
}

/// Just before a keyword: the name is a message's or a label's, as `forgotPassword` is.
#[rustfmt::skip]
fn names_label(word: &str) -> bool {
    matches!(word, "error" | "errors" | "err" | "bad" | "no" | "has" | "forgot" | "forget" | "enter" | "show" | "hide"
        | "label" | "placeholder")
}

/// Before `pass`: it is a password.
#[rustfmt::skip]
pub fn is_account(word: &str) -> bool {
    matches!(word, "db" | "database" | "pg" | "postgres" | "mysql" | "sql" | "redis" | "mongo" | "user" | "admin"
        | "root" | "smtp" | "mail" | "email" | "ftp" | "ssh" | "ldap" | "bind" | "auth" | "login"
        | "key" | "store" | "become" | "sudo" | "wifi" | "api" | "app")
}

/// After a keyword: the value is still the secret itself.
#[rustfmt::skip]
fn qualifies(word: &str) -> bool {
    matches!(word, "value" | "val" | "string" | "str" | "text" | "plain" | "plaintext" | "raw" | "data" | "b" | "base"
        | "hex" | "encoded" | "confirm" | "confirmation" | "old" | "new" | "prod" | "production" | "dev"
        | "staging" | "test" | "live" | "primary" | "secondary" | "v")
}

/// After a keyword: the value is something about the secret.
#[rustfmt::skip]
pub fn describes(word: &str) -> bool {
    matches!(word, "id" | "ids" | "uid" | "uuid" | "name" | "names" | "ref" | "arn" | "path" | "file" | "filename" | "dir"
        | "url" | "uri" | "endpoint" | "host" | "hash" | "hashed" | "digest" | "sha" | "md" | "checksum"
        | "fingerprint" | "thumbprint" | "prefix" | "suffix" | "hint" | "type" | "kind" | "format" | "algorithm" | "alg"
        | "method" | "mode" | "version" | "count" | "length" | "len" | "size" | "limit" | "budget" | "ttl"
        | "expiry" | "expires" | "expiration" | "timeout" | "lifetime" | "at" | "time" | "date" | "policy" | "regex" | "regexp"
        | "pattern" | "field" | "label" | "env" | "var" | "command" | "cmd" | "helper" | "provider" | "stdin"
        | "sock" | "user" | "username" | "region" | "public" | "pub" | "commit" | "revision" | "etag"
        | "hasher" | "hashers" | "validator" | "validators" | "class" | "backend"
        | "project" | "namespace" | "bucket" | "address" | "addr" | "issuer" | "audience" | "scope" | "scopes")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_names_words_are_those_of_any_text() {
        let mut random = fastrand::Rng::with_seed(1);
        for len in (0..=MAX_NAME_LEN).cycle().take(5000) {
            let mut name = [0; MAX_NAME_LEN];
            name[..len].fill_with(|| *random.choice(b"aazAAZ1_@[`{\xe1").unwrap());
            let mut bounds = [(0, 0); MAX_NAME_LEN];
            let count = dispatch!(Level::baseline(), simd => find_words(simd, &name, &mut bounds));
            let found = bounds[..count].iter().map(|&(start, end)| &name[start.into()..end.into()]);
            assert!(
                found.eq(shape::words(&name).filter(|word| !word[0].is_ascii_digit())),
                "{name:?}"
            );
        }
    }
}
