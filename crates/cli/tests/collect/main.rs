//! Tests of the collectors, through the real binary.

#![allow(clippy::unwrap_used, clippy::print_stderr)]

mod config;
#[cfg(feature = "docker")]
mod docker;
mod file;
#[cfg(feature = "kubernetes")]
mod kube;
#[cfg(feature = "openshell")]
mod openshell;
mod sessions;
