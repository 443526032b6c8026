//! Copilot CLI keeps `session-state/ID/events.jsonl`; its older releases, `session-state/ID.jsonl`.

use std::path::Path;

use crate::agents::sessions::{Description, Launch, Location, Scope, Sessions, prompt_text, word};
use crate::json::Json;

pub(super) static SESSIONS: Sessions = Sessions {
    programs: &["copilot"],
    packages: &["/@github/copilot/"],
    has_common_name: true,
    // The later ones are those of AWS's tool of the same name.
    other_commands: &["help", "login", "update", "app", "deploy", "env", "job", "svc"],
    dates_session_at_launch: true,
    locate,
    describe,
    prompt,
    ..Sessions::DEFAULT
};

fn locate(launch: &Launch<'_>, _: Scope<'_>) -> Option<Location> {
    let globs = ["session-state/*/events.jsonl", "session-state/*.jsonl"];
    Some(Location::of_transcripts(launch.directory("COPILOT_HOME", ".copilot")?, &globs))
}

fn describe(_: &Path, line: Json<'_>, description: &mut Description) -> bool {
    if line.get("type").word() == b"session.start" {
        let context = line.get("data").get("context");
        description.is_recognized = true;
        description.id = word(line.get("data").get("sessionId"));
        description.directory = word(context.get("cwd"));
        description.branch = word(context.get("branch"));
    }
    true
}

fn prompt(line: Json<'_>) -> Option<String> {
    (line.get("type").word() == b"user.message")
        .then(|| prompt_text(line.get("data").get("content")))?
}
