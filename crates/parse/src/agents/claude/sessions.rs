//! Claude Code keeps `projects/DIRECTORY/ID.jsonl`, with its subagents under `ID/subagents`.

use std::path::Path;

use crate::agents::sessions::{
    Description, Launch, Location, Marker, Scope, Sessions, Tie, moment, prompt_text, word,
};
use crate::json::Json;

/// A longer name of a directory is cut here, and gains a hash.
const MAX_DIRECTORY_NAME: usize = 200;

pub(super) static SESSIONS: Sessions = Sessions {
    programs: &["claude"],
    packages: &["/claude-code/cli.js", "/claude-agent-sdk/cli.js", "/claude/versions/"],
    other_commands: &[
        "auth",
        "config",
        "doctor",
        "install",
        "mcp",
        "plugin",
        "setup-token",
        "update",
        "--ripgrep",
    ],
    locate,
    tie: Tie::Marker { directory: "sessions", read: marker },
    describe,
    subagents,
    prompt,
    copied_id: Some("uuid"),
    ..Sessions::DEFAULT
};

fn locate(launch: &Launch<'_>, scope: Scope<'_>) -> Option<Location> {
    let in_projects = match scope {
        Scope::All => {
            let of_subagents = subagents("*").into_iter().map(|glob| format!("*/{glob}"));
            of_subagents.chain(["*/*.jsonl".into()]).collect()
        }
        Scope::Near { directory, .. } => vec![format!("{}/*.jsonl", project_glob(directory))],
        Scope::Session(id) => vec![format!("*/{id}.jsonl")],
    };
    let globs: Vec<_> = in_projects.iter().map(|glob| format!("projects/{glob}")).collect();
    Some(Location::of_transcripts(launch.directory("CLAUDE_CONFIG_DIR", ".claude")?, &globs))
}

fn project_glob(directory: &str) -> String {
    let plain = |unit| u8::try_from(unit).ok().filter(u8::is_ascii_alphanumeric).unwrap_or(b'-');
    let mut name: String = directory.encode_utf16().map(|unit| char::from(plain(unit))).collect();
    if name.len() > MAX_DIRECTORY_NAME {
        name.replace_range(MAX_DIRECTORY_NAME.., "*");
    }
    name
}

fn subagents(id: &str) -> Vec<String> {
    vec![format!("{id}/subagents/agent-*.jsonl"), format!("{id}/subagents/*/*/agent-*.jsonl")]
}

fn marker(file: Json<'_>) -> Option<Marker> {
    Some(Marker {
        session_id: word(file.get("sessionId"))?,
        written: moment(file.get("startedAt"))?,
        process_start: file.get("procStart").string().parse().ok(),
    })
}

fn describe(path: &Path, line: Json<'_>, description: &mut Description) -> bool {
    let has = |key| line.get(key).is_given();
    description.is_recognized |= ["sessionId", "leafUuid", "messageId"].into_iter().any(has);
    if !has("type") || !has("cwd") && !has("message") {
        return false;
    }
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    if name.starts_with("agent-") {
        description.parent = word(line.get("sessionId"));
    }
    // A fork's first lines may bear its parent's id.
    let own_id = name.split('.').next().map(Into::into);
    description.id = description.parent.clone().or(own_id);
    description.directory = word(line.get("cwd"));
    description.branch = word(line.get("gitBranch")).filter(|branch| branch != "HEAD");
    description.is_fork = has("forkedFrom");
    true
}

fn prompt(line: Json<'_>) -> Option<String> {
    (line.get("type").word() == b"user").then(|| prompt_text(line.get("message").get("content")))?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_directory_is_named_by_its_letters_and_digits() {
        assert_eq!(project_glob("/tmp/a.b_é/[x]"), "-tmp-a-b----x-");
        assert_eq!(project_glob(&"a".repeat(201)), format!("{}*", "a".repeat(200)));
    }
}
