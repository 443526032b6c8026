//! OpenClaw.

mod sessions;

use super::Agent;

pub(super) static AGENT: Agent =
    Agent { name: "openclaw", sessions: Some(&sessions::SESSIONS), ..Agent::DEFAULT };
