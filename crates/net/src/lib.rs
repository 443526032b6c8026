//! How every client of ours connects. Internal to Tailspool: no stable Rust API.
//!
//! [`Proxy`] chooses the route as curl does, and [`TlsFiles`] says whom to trust. Blocking clients
//! apply both through an [`HttpConnector`], and those on tokio through a `Dialer`.

mod blocking;
mod certificate;
#[cfg(feature = "async")]
mod dialer;
mod proxy;
mod retry_after;
mod tls;
mod tls_transport;
mod verifier;

pub use blocking::{HttpConnector, why_unreachable};
#[cfg(feature = "async")]
pub use dialer::Dialer;
pub use proxy::Proxy;
pub use retry_after::retry_after;
pub use tls::TlsFiles;
pub use verifier::Verifier;
