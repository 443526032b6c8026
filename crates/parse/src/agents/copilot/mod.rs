//! Copilot CLI.

mod sessions;

use super::Agent;

pub(super) static AGENT: Agent =
    Agent { name: "copilot", sessions: Some(&sessions::SESSIONS), ..Agent::DEFAULT };
