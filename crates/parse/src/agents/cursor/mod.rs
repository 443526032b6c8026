//! Cursor's CLI.

use super::Agent;

pub(super) static AGENT: Agent = Agent { name: "cursor", ..Agent::DEFAULT };
