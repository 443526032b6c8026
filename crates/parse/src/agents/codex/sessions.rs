//! Codex keeps `sessions/YEAR/MONTH/DAY/rollout-TIME-ID.jsonl`. A subagent has a rollout of its own.
//!
//! `exec` holds its rollout open. The interactive program leaves that to a daemon, which the first of
//! them starts and all later ones share.

use std::path::Path;

use jiff::Timestamp;
use tailspool_journal::Micros;

use crate::agents::sessions::{
    Description, Launch, Location, Scope, Sessions, Tie, moment, prompt_text, word,
};
use crate::json::Json;

const DAY: Micros = 86_400_000_000;
/// Of the messages that Codex adds in the user's name.
const CONTEXT_STARTS: [&str; 3] = ["<environment_context>", "<user_instructions>", "# AGENTS.md"];

pub(super) static SESSIONS: Sessions = Sessions {
    programs: &["codex"],
    packages: &["/@openai/codex/bin/", "/codex-x86_64-", "/codex-aarch64-"],
    other_commands: &[
        "apply",
        "completion",
        "features",
        "help",
        "login",
        "logout",
        "mcp",
        "sandbox",
        "--codex-run-as-apply-patch",
    ],
    daemon_flags: &["--managed-daemon", "pid-update-loop"],
    directory_flags: &["-C", "--cd"],
    dates_session_at_launch: true,
    is_server: |args| args.iter().any(|arg| arg == "app-server" || arg == "mcp-server"),
    locate,
    tie: Tie::OpenFile,
    describe,
    prompt,
    ..Sessions::DEFAULT
};

fn locate(launch: &Launch<'_>, scope: Scope<'_>) -> Option<Location> {
    let globs = match scope {
        // The directories go by local time.
        Scope::Near { now, .. } => [now - DAY, now, now + DAY]
            .into_iter()
            .filter_map(|time| Timestamp::from_microsecond(time).ok())
            .map(|day| format!("sessions/{}/rollout-*.jsonl", day.strftime("%Y/%m/%d")))
            .collect(),
        _ => ["sessions/*/*/*", "archived_sessions"]
            .map(|directory| format!("{directory}/rollout-*.jsonl"))
            .to_vec(),
    };
    let location = Location::of_transcripts(launch.directory("CODEX_HOME", ".codex")?, &globs);
    Some(Location { unread: vec!["sessions/rollout-*.json".into()], ..location })
}

fn describe(_: &Path, line: Json<'_>, description: &mut Description) -> bool {
    let header = line.get("payload");
    if line.get("type").word() == b"session_meta" {
        let subagent = header.get("source").get("subagent");
        let spawned_by = subagent.get("thread_spawn").get("parent_thread_id");
        let parent = spawned_by.or(|| header.get("parent_thread_id"));
        *description = Description {
            is_recognized: true,
            id: word(header.get("id")),
            parent: word(parent).filter(|_| subagent.is_given()),
            directory: word(header.get("cwd")),
            branch: word(header.get("git").get("branch")),
            created: moment(header.get("timestamp")),
            is_fork: header.get("forked_from_id").is_given(),
        };
    }
    true
}

fn prompt(line: Json<'_>) -> Option<String> {
    let item = line.get("payload");
    let text = (item.get("role").word() == b"user").then(|| prompt_text(item.get("content")))?;
    text.filter(|text| !CONTEXT_STARTS.iter().any(|start| text.starts_with(start)))
}
