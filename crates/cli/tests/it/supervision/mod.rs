//! `tailspool run`, through the real binary.

mod diagnosis;
mod judging;
mod limits;
mod notifying;
mod output;
mod parenting;
mod restarts;
mod rig;
mod showing;
mod stopping;
mod terminal;
