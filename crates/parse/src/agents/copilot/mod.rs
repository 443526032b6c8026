//! Copilot CLI.

use super::Agent;

pub(super) static AGENT: Agent = Agent { name: "copilot", ..Agent::DEFAULT };
