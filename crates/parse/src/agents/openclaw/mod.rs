//! OpenClaw.

use super::Agent;

pub(super) static AGENT: Agent = Agent { name: "openclaw", ..Agent::DEFAULT };
