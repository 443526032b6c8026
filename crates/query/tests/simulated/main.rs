//! The journal and its readers on a simulated machine, whose clock, disk and power the tests control.

#![allow(clippy::unwrap_used)]

mod model;
mod paging;
mod reading;
mod rig;
mod storing;
