//! OpenCode.

mod sessions;

use super::Agent;

pub(super) static AGENT: Agent =
    Agent { name: "opencode", sessions: Some(&sessions::SESSIONS), ..Agent::DEFAULT };
