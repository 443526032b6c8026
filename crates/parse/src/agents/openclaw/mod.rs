//! OpenClaw. Its lines are pi's, so only the place where its session was found tells the two apart.

mod sessions;

use super::Agent;

pub(super) static AGENT: Agent = Agent {
    name: "openclaw",
    sessions: Some(&sessions::SESSIONS),
    read: super::pi::read,
    ..Agent::DEFAULT
};
