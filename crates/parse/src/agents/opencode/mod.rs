//! OpenCode.

use super::Agent;

pub(super) static AGENT: Agent = Agent { name: "opencode", ..Agent::DEFAULT };
