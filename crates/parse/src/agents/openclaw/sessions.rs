//! OpenClaw keeps lines like pi's in one database for each of its agents; older releases, in files.

use crate::agents::pi::sessions::{describe, prompt};
use crate::agents::sessions::{Launch, Location, Queries, Scope, Sessions};

pub(super) static SESSIONS: Sessions = Sessions {
    programs: &["openclaw", "openclaw-agent", "openclaw-gateway", "openclaw.mjs"],
    other_commands: &[
        "channels", "config", "cron", "doctor", "health", "help", "logs", "message", "models",
        "plugins", "sessions", "skills", "status", "update",
    ],
    is_server: |_| true,
    locate,
    describe,
    prompt,
    copied_id: Some("id"),
    queries: Some(Queries { sessions: SESSION_LIST, rows: &[PACKED_ROWS, PLAIN_ROWS] }),
    ..Sessions::DEFAULT
};

const SESSION_LIST: &str = "
    SELECT session_id, NULL,
        (SELECT iif(json_valid(event_json), event_json ->> 'cwd', NULL) FROM transcript_events
            WHERE session_id = every.session_id ORDER BY seq LIMIT 1),
        min(created_at), max(created_at), max(seq)
    FROM transcript_events AS every GROUP BY session_id HAVING max(created_at) >= ?1";

/// A row with neither form gives an empty frame, which is reported as unreadable.
const PACKED_ROWS: &str = "
    SELECT seq, created_at, 1, coalesce(event_json, event_zstd, x'') FROM transcript_events
    WHERE session_id = ?1 AND seq >= ?2 ORDER BY seq LIMIT ?3";

const PLAIN_ROWS: &str = "
    SELECT seq, created_at, 1, event_json FROM transcript_events
    WHERE session_id = ?1 AND seq >= ?2 ORDER BY seq LIMIT ?3";

fn locate(launch: &Launch<'_>, _: Scope<'_>) -> Option<Location> {
    let in_home = || Some(launch.directory("OPENCLAW_HOME", "")?.join(".openclaw"));
    let root = (launch.variable)("OPENCLAW_STATE_DIR").or_else(in_home)?;
    let databases = vec!["agents/*/agent/openclaw-agent.sqlite".into()];
    // By the form of a UUID, which leaves out the traces that lie beside the sessions.
    let files = ["agents/*/sessions/????????-????-????-????-????????????.jsonl"];
    Some(Location { databases, ..Location::of_transcripts(root, &files) })
}
