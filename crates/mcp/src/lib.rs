//! Internal to Tailspool: the store's own tools for the Model Context Protocol.
//!
//! [`serve`] speaks JSON-RPC on stdio around the [`Tools`]. The proxy in `guard` offers the same
//! tools, and stands on the same `message`, `lines` and `workers`.

pub mod lines;
pub mod message;
mod server;
mod tools;
pub mod workers;

use sha2::{Digest, Sha256};

pub use self::server::serve;
pub use self::tools::{Tool, Tools};

/// On every kept stream: the kind of guard that kept it.
pub const KIND_LABEL: &str = "tailspool.kind";
/// On a kept stream: the server that produced it. A proxy reads only streams with its own.
pub const SERVER_LABEL: &str = "tailspool.server";

/// Sixteen hex digits.
pub fn short_hash(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> String {
    let add = |hash: Sha256, part| hash.chain_update(part).chain_update([0]);
    let hash = parts.into_iter().fold(Sha256::new(), add).finalize();
    tailspool_common::hex(&hash[..8])
}
