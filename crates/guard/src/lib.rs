//! Internal to Tailspool: keeps huge tool output from flooding an agent, and loses none of it.
//!
//! Every guard works through a [`Guard`], which stores what is too large to hand over (`keep`) and,
//! inside a run, tells the run's stream of each tool call (`calls`).

mod calls;
mod exec;
mod guard;
mod keep;
pub mod mcp;
mod shim;

pub use exec::{Answer, Exec, Output};
pub use guard::{Guard, Setup};
pub use keep::{Keeping, Kept};
pub use shim::Shim;
use tailspool_parse::events::ToolCall;
#[cfg(feature = "fuzzing")]
pub use {mcp::proxy::fuzzing::check as check_proxy, shim::fuzzing::check as check_shim};
