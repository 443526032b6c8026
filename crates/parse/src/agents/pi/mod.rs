//! pi.

pub(super) mod sessions;

use super::Agent;

pub(super) static AGENT: Agent =
    Agent { name: "pi", sessions: Some(&sessions::SESSIONS), ..Agent::DEFAULT };
