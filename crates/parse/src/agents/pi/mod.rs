//! pi.

use super::Agent;

pub(super) static AGENT: Agent = Agent { name: "pi", ..Agent::DEFAULT };
