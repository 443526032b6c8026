//! pi keeps `sessions/--DIRECTORY--/TIME_ID.jsonl`, and writes none of it before the first answer.

use std::path::{Path, PathBuf};

use crate::agents::sessions::{
    Description, Launch, Location, Scope, Sessions, flag_value, prompt_text, word,
};
use crate::json::Json;

pub(super) static SESSIONS: Sessions = Sessions {
    programs: &["pi"],
    packages: &["/pi-coding-agent/dist/cli.js"],
    has_common_name: true,
    other_commands: &["config", "install", "list", "remove", "uninstall", "update", "--export"],
    dates_session_at_launch: true,
    locate,
    describe,
    prompt,
    copied_id: Some("id"),
    ..Sessions::DEFAULT
};

fn locate(launch: &Launch<'_>, scope: Scope<'_>) -> Option<Location> {
    let flag = flag_value(launch.args, &["--session-dir"]);
    let chosen =
        flag.map(PathBuf::from).or_else(|| (launch.variable)("PI_CODING_AGENT_SESSION_DIR"));
    if let Some(directory) = chosen {
        return Some(Location::of_transcripts(directory, &["*.jsonl"]));
    }
    let project = match scope {
        Scope::Near { directory, .. } => {
            let name = directory.trim_start_matches('/').replace(['/', '\\', ':'], "-");
            format!("--{}--", name.replace(['*', '[', ']'], "?"))
        }
        _ => "*".into(),
    };
    let root = launch.directory("PI_CODING_AGENT_DIR", ".pi/agent")?;
    Some(Location::of_transcripts(root, &[format!("sessions/{project}/*.jsonl")]))
}

pub(in crate::agents) fn describe(_: &Path, line: Json<'_>, description: &mut Description) -> bool {
    if line.get("type").word() == b"session" {
        description.is_recognized = true;
        description.id = word(line.get("id"));
        description.directory = word(line.get("cwd"));
        description.is_fork = line.get("parentSession").is_given();
    }
    true
}

pub(in crate::agents) fn prompt(line: Json<'_>) -> Option<String> {
    let message = line.get("message");
    (message.get("role").word() == b"user").then(|| prompt_text(message.get("content")))?
}
