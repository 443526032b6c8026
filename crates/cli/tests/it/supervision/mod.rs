//! `tailspool run`, through the real binary.

mod diagnosis;
mod output;
mod parenting;
mod restarts;
mod rig;
mod terminal;
