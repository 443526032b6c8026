//! `collect kube`, against a real cluster.

mod access;
mod lab;
mod lifecycle;
mod rotation;
