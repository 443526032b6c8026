//! Gemini CLI keeps `tmp/PROJECT/chats/session-*.jsonl`, with its subagents in `chats/ID`.

use std::path::Path;

use tailspool_journal::Micros;

use crate::agents::sessions::{
    Description, Launch, Location, Scope, Sessions, first_member, moment, prompt_text, word,
};
use crate::json::Json;

pub(super) static SESSIONS: Sessions = Sessions {
    programs: &["gemini"],
    packages: &["/@google/gemini-cli/"],
    other_commands: &[
        "extensions",
        "hooks",
        "mcp",
        "skills",
        "--list-sessions",
        "--delete-session",
    ],
    dates_session_at_launch: true,
    locate,
    describe,
    subagents: |id| vec![format!("{id}/*.jsonl")],
    directory_file: Some(".project_root"),
    time,
    prompt,
    ..Sessions::DEFAULT
};

fn locate(launch: &Launch<'_>, scope: Scope<'_>) -> Option<Location> {
    let globs = match scope {
        Scope::Near { directory, .. } => {
            vec![format!("tmp/{}/chats/session-*.jsonl", project_glob(directory))]
        }
        _ => vec!["tmp/*/chats/session-*.jsonl".into(), "tmp/*/chats/*/*.jsonl".into()],
    };
    let root = launch.directory("GEMINI_CLI_HOME", "")?.join(".gemini");
    let unread = vec!["tmp/*/chats/session-*.json".into()];
    Some(Location { unread, ..Location::of_transcripts(root, &globs) })
}

/// A project is named after the words of its directory, with a number if that name is taken.
fn project_glob(directory: &str) -> String {
    let name = directory.rsplit('/').next().unwrap_or_default();
    let first_word = name.split(|c: char| !c.is_ascii_alphanumeric()).find(|word| !word.is_empty());
    format!("{}*", first_word.unwrap_or_default().to_ascii_lowercase())
}

fn describe(path: &Path, line: Json<'_>, description: &mut Description) -> bool {
    description.id = word(line.get("sessionId"));
    description.is_recognized = description.id.is_some();
    if line.get("kind").word() == b"subagent" {
        let directory = path.parent().and_then(Path::file_name).filter(|name| *name != "chats");
        description.parent = directory.map(|name| name.to_string_lossy().into_owned());
    }
    true
}

fn time(line: Json<'_>) -> Option<Micros> {
    let of_message = first_member(line, "timestamp");
    moment(of_message.or(|| line.get("startTime")).or(|| line.get("$set").get("lastUpdated")))
}

fn prompt(line: Json<'_>) -> Option<String> {
    let text = (line.get("type").word() == b"user").then(|| prompt_text(line.get("content")))?;
    text.filter(|text| !text.starts_with("<session_context>"))
}
