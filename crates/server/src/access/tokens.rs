//! The store's tokens. Only the hash of a secret is kept.
//!
//! They are spread by name over 256 of the store's keys, and a secret says which, so that checking
//! one reads little however many there are.
//!
//! A link is a token that nobody holds yet. Its code opens nothing, and can be traded for the
//! token's secret once, so a URL in a browser's history or a terminal's scrollback is soon worthless.

use std::io;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tailspool_common::hex;
use tailspool_journal::{Error as StoreError, Micros, Store, StreamName, now};

use super::{Grant, Scope, random};
use crate::problem::{Code, Problem, Result};

/// The masker knows it.
const PREFIX: &str = "tsp_";
const VERSION: u32 = 1;
const LINK_TTL: Micros = 10 * 60 * 1_000_000;

/// Finds a token, and is no secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Fingerprint {
    pub shard: u8,
    sha256: [u8; 32],
}

impl Fingerprint {
    pub fn of_secret(secret: &str) -> Option<Self> {
        let shard = u8::from_str_radix(secret.strip_prefix(PREFIX)?.get(..2)?, 16).ok()?;
        Some(Self { shard, sha256: Sha256::digest(secret).into() })
    }
}

#[derive(Deserialize, Serialize)]
pub(super) struct Shard {
    version: u32,
    tokens: Vec<Stored>,
}

#[derive(Deserialize, Serialize)]
struct Stored {
    sha256: String,
    grant: Grant,
    /// While `sha256` is of a link's code.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    link_expires: Option<Micros>,
    /// One browser holds it, so it ends when that signs out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    from_link: bool,
}

impl Stored {
    fn is_live(&self) -> bool {
        !self.grant.has_expired() && self.link_expires.is_none_or(|expires| now() < expires)
    }
}

impl Shard {
    /// How long comparing hashes takes tells nothing of a secret.
    pub fn find(&self, fingerprint: Fingerprint) -> Option<&Grant> {
        let sha256 = hex(&fingerprint.sha256);
        let stored = self.tokens.iter().find(|stored| stored.sha256 == sha256)?;
        (stored.is_live() && stored.link_expires.is_none()).then_some(&stored.grant)
    }
}

pub struct Tokens {
    store: Arc<dyn Store>,
}

impl Tokens {
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self { store }
    }

    /// The token that a link's code stands for, and its secret. None from the second time on.
    pub(crate) fn redeem(&self, code: &str) -> Result<Option<(Grant, String)>> {
        let Some(Fingerprint { shard, sha256 }) = Fingerprint::of_secret(code) else {
            return Ok(None);
        };
        let (sha256, secret) = (hex(&sha256), new_secret(shard)?);
        self.change(shard, |tokens| {
            let is_it = |it: &&mut Stored| it.sha256 == sha256 && it.link_expires.is_some();
            let Some(stored) = tokens.iter_mut().find(is_it) else { return Ok(None) };
            if !stored.grant.has(Scope::Read) {
                let detail = "this link lacks the `read` scope, which the console needs";
                return Err(Code::ScopeMissing.because(detail));
            }
            stored.sha256 = hex(&Sha256::digest(&secret));
            stored.link_expires = None;
            stored.from_link = true;
            Ok(Some((stored.grant.clone(), secret.clone())))
        })
    }

    /// Revokes a token that a link was traded for, and says whether it was one. Any other may be in
    /// use elsewhere.
    pub(super) fn sign_out(&self, fingerprint: Fingerprint) -> Result<bool> {
        let sha256 = hex(&fingerprint.sha256);
        self.change(fingerprint.shard, |tokens| {
            let index = tokens.iter().position(|it| it.sha256 == sha256 && it.from_link);
            Ok(index.map(|index| tokens.remove(index)).is_some())
        })
    }

    /// Returns the secret, which cannot be had again, or a link's code.
    pub fn mint(&self, grant: &Grant, as_link: bool) -> Result<String> {
        let link_expires = as_link.then(|| now() + LINK_TTL);
        if grant.has_expired() {
            return Err(Code::BodyInvalid.because("that expiry has passed; give a later one"));
        }
        let shard = shard_of(&grant.name);
        let secret = new_secret(shard)?;
        self.change(shard, |tokens| {
            if tokens.iter().any(|stored| stored.grant.name == grant.name) {
                let advice = "revoke it, or choose another name";
                let taken = format!("there is a token named {}; {advice}", grant.name);
                return Err(Code::TokenExists.because(taken));
            }
            let sha256 = hex(&Sha256::digest(&secret));
            tokens.push(Stored { sha256, grant: grant.clone(), link_expires, from_link: false });
            Ok(())
        })?;
        Ok(secret)
    }

    /// A token for which `allowed` is false is answered like one that does not exist.
    pub fn revoke(&self, name: &str, allowed: impl Fn(&Grant) -> bool) -> Result<()> {
        self.change(shard_of(name), |tokens| {
            let index = tokens.iter().position(|it| it.grant.name == name && allowed(&it.grant));
            let unknown =
                format!("there is no token named {name:?}; `tailspool token list` lists them");
            tokens.remove(index.ok_or(Code::NotFound.because(unknown))?);
            Ok(())
        })
    }

    /// Those that have not expired, by name.
    pub fn list(&self) -> Result<Vec<Grant>> {
        let mut grants = Vec::new();
        for shard in 0..=u8::MAX {
            let live = self.shard(shard)?.tokens.into_iter().filter(Stored::is_live);
            grants.extend(live.map(|stored| stored.grant));
        }
        grants.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(grants)
    }

    pub(crate) fn find(&self, fingerprint: Fingerprint) -> Result<Option<Grant>> {
        Ok(self.shard(fingerprint.shard)?.find(fingerprint).cloned())
    }

    pub(super) fn shard(&self, shard: u8) -> Result<Shard> {
        decode(self.store.key(&key(shard))?.as_deref())
    }

    /// Also drops the expired.
    fn change<T>(
        &self,
        shard: u8,
        mut change: impl FnMut(&mut Vec<Stored>) -> Result<T>,
    ) -> Result<T> {
        loop {
            let before = self.store.key(&key(shard))?;
            let mut decoded = decode(before.as_deref())?;
            decoded.tokens.retain(Stored::is_live);
            let changed = change(&mut decoded.tokens)?;
            let after =
                serde_json::to_vec(&decoded).map_err(|error| StoreError::Io(error.into()))?;
            let after = (!decoded.tokens.is_empty()).then_some(&after[..]);
            if after == before.as_deref()
                || self.store.compare_and_set(&key(shard), before.as_deref(), after)?
            {
                return Ok(changed);
            }
        }
    }
}

fn decode(bytes: Option<&[u8]>) -> Result<Shard> {
    let Some(bytes) = bytes else { return Ok(Shard { version: VERSION, tokens: Vec::new() }) };
    let shard =
        serde_json::from_slice::<Shard>(bytes).ok().filter(|shard| shard.version == VERSION);
    let newer = "the store's tokens are from a newer tailspool; upgrade this one";
    shard.ok_or_else(|| Problem::from(StoreError::Io(io::Error::other(newer))))
}

fn new_secret(shard: u8) -> Result<String> {
    Ok(format!("{PREFIX}{shard:02x}{}", hex(&random::<24>()?)))
}

fn shard_of(name: &str) -> u8 {
    Sha256::digest(name)[0]
}

fn key(shard: u8) -> StreamName {
    StreamName::derive(&format!("tokens-{shard:02x}"))
}
