//! Ends the watches and exports of a token that is no longer good, whichever process revoked it.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::Tokens;
use super::tokens::Fingerprint;

#[derive(Default)]
pub(crate) struct Sessions(Mutex<BTreeMap<Fingerprint, Weak<CancellationToken>>>);

impl Sessions {
    pub(super) fn join(&self, fingerprint: Fingerprint) -> Arc<CancellationToken> {
        let mut open = self.0.lock();
        let known = open.get(&fingerprint).and_then(Weak::upgrade);
        let session = known.filter(|session| !session.is_cancelled()).unwrap_or_default();
        open.insert(fingerprint, Arc::downgrade(&session));
        session
    }

    /// A token that cannot be checked is not trusted.
    pub fn end_revoked(&self, tokens: &Tokens) {
        let mut open = Vec::new();
        self.0.lock().retain(|&fingerprint, session| {
            session.upgrade().map(|session| open.push((fingerprint, session))).is_some()
        });
        for sessions in open.chunk_by(|(a, _), (b, _)| a.shard == b.shard) {
            let shard = tokens.shard(sessions[0].0.shard).ok();
            for (fingerprint, session) in sessions {
                if shard.as_ref().and_then(|shard| shard.find(*fingerprint)).is_none() {
                    session.cancel();
                }
            }
        }
    }
}
