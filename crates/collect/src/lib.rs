//! Internal to Tailspool: follows files, agents' sessions, Kubernetes, Docker and OpenShell.
//!
//! A [`Collector`] reads one kind of source into streams, which it gets from its [`Environment`].
//! It commits its position in the source with the records, so it can be killed at any moment and
//! goes on exactly. Its source can be read again, so when the store fails it waits and drops
//! nothing. [`Running`] gives each collector a thread.

mod claim;
mod environment;
mod error;
pub mod file;
#[cfg(any(feature = "docker", feature = "kubernetes", feature = "openshell"))]
mod item;
#[cfg(feature = "kubernetes")]
pub mod kube;
mod running;
pub mod sessions;
mod stop;
mod wake;

pub use claim::Claim;
pub use environment::{Environment, Notice, Settings, Stream};
pub use error::{Error, Result};
pub use running::{Collector, Running};
pub use stop::Stop;

/// A stream's label for the file or the socket that it is read from.
const ORIGIN_LABEL: &str = "collected_from";

pub mod overlap;

#[cfg(feature = "docker")]
pub mod docker;
#[cfg(any(feature = "docker", feature = "openshell"))]
mod follow;
#[cfg(feature = "openshell")]
pub mod openshell;
