//! Snapshots of the help and the error messages, and the check of the generated reference pages.
//! The snapshots of summaries are in the `summary` suite.
//!
//! After a deliberate change, `INSTA_UPDATE=always` rewrites them; read the diff before committing.

// They list what the features add.
#![cfg(all(
    feature = "docker",
    feature = "jetstream",
    feature = "kubernetes",
    feature = "openshell",
    feature = "server"
))]
#![allow(clippy::unwrap_used)]

mod errors;
mod help;
mod reference;
