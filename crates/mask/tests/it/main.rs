//! The masker, through its public interface. Every secret here is made up at run time.

#![cfg(test)]

mod cases;
mod fake;
mod keys;
mod known;
mod markers;
mod patterns;
mod rates;
mod secret_files;
mod streaming;
mod texts;
