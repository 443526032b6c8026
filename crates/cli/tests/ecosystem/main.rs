//! Tests of the Rust library, of the clients and of text files, beside the real binary.

#![allow(clippy::unwrap_used, clippy::print_stderr)]

mod client;
mod clients;
mod examples;
mod layer;
mod layer_trouble;
mod rig;
mod text_files;
