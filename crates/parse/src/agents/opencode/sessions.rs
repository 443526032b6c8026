//! OpenCode keeps its sessions in SQLite, as rows that change. The queries make lines of them.

use crate::agents::sessions::{Launch, Location, Queries, Scope, Sessions, prompt_text};
use crate::json::Json;

pub(super) static SESSIONS: Sessions = Sessions {
    programs: &["opencode", ".opencode", "opencode.exe"],
    other_commands: &[
        "agent",
        "auth",
        "completion",
        "db",
        "debug",
        "export",
        "import",
        "mcp",
        "models",
        "session",
        "stats",
        "uninstall",
        "upgrade",
    ],
    directory_flags: &["--dir"],
    is_server: |args| args.first().is_some_and(|first| ["acp", "serve", "web"].contains(&&**first)),
    locate,
    prompt,
    queries: Some(Queries { sessions: SESSION_LIST, rows: &[ROWS] }),
    ..Sessions::DEFAULT
};

/// A session's own row is touched at each prompt, but not by each part.
const SESSION_LIST: &str = "
    SELECT id, parent_id, directory, time_created,
        max(time_updated, coalesce((SELECT max(time_updated) FROM part WHERE session_id = s.id), 0)),
        (SELECT coalesce(sum(time_updated), 0) FROM part WHERE session_id = s.id)
            + (SELECT coalesce(sum(time_updated), 0) FROM message WHERE session_id = s.id)
    FROM session AS s WHERE time_updated >= ?1";

/// An ordinal is a millisecond times 1,024 and a rank within it, since a revert frees row ids for use
/// again. A message's error follows its last part. A fork's copies are the messages that are older
/// than their session. A part that was left unfinished is taken as it is once the agent has gone on.
const ROWS: &str = "
    WITH s AS (SELECT * FROM session WHERE id = ?1),
    page AS MATERIALIZED (
        SELECT * FROM (
            SELECT 0 AS ordinal, NULL AS part_row, NULL AS message_id
            UNION ALL
            SELECT time_created * 1024
                    + min(1022, row_number() OVER (PARTITION BY time_created ORDER BY rowid)),
                rowid, message_id
            FROM part WHERE session_id = ?1 AND time_created >= ?2 / 1024
            UNION ALL
            SELECT coalesce((SELECT max(time_created) FROM part WHERE message_id = message.id),
                    time_created) * 1024 + 1023,
                NULL, id
            FROM message
            WHERE session_id = ?1 AND time_updated >= ?2 / 1024 AND data -> 'error' IS NOT NULL
        ) WHERE ordinal >= ?2 ORDER BY ordinal LIMIT ?3
    ),
    judged AS MATERIALIZED (
        SELECT page.*, iif(ordinal = 0, s.time_created, ordinal / 1024) AS time,
            m.time_created < s.time_created AS is_copy,
            CASE
                WHEN p.id IS NULL OR m.time_created < s.time_created THEN 1
                WHEN p.data ->> 'type' = 'tool'
                    AND p.data ->> '$.state.status' IN ('completed', 'error') THEN 1
                WHEN p.data ->> 'type' <> 'tool' AND (p.data ->> '$.time.start' IS NULL
                    OR p.data ->> '$.time.end' IS NOT NULL) THEN 1
                WHEN m.data ->> 'role' = 'user' THEN 1
                ELSE EXISTS (SELECT 1 FROM message WHERE session_id = ?1
                    AND time_created > m.time_created AND data ->> 'role' = 'assistant')
                    OR p.data ->> 'type' <> 'tool' AND m.data ->> '$.time.completed' IS NOT NULL
            END AS is_final
        FROM page CROSS JOIN s
        LEFT JOIN part AS p ON p.rowid = part_row LEFT JOIN message AS m ON m.id = page.message_id
    )
    SELECT ordinal, time, is_final, json_insert(
        CASE
            WHEN is_copy THEN NULL
            WHEN ordinal = 0 THEN json_object('type', 'session', 'timestamp', time, 'sessionID', s.id,
                'session', json_object('directory', s.directory, 'title', s.title))
            WHEN p.id IS NULL THEN json_object('type', 'error', 'timestamp', time, 'sessionID', s.id,
                'error', m.data -> 'error')
            WHEN is_final OR p.data ->> '$.state.status' = 'running'
            THEN json_object('type', 'part', 'timestamp', time, 'sessionID', s.id,
                'message', json_object('role', m.data ->> 'role',
                    'modelID', coalesce(m.data ->> 'modelID', m.data ->> '$.model.modelID'),
                    'providerID', coalesce(m.data ->> 'providerID', m.data ->> '$.model.providerID')),
                'part', json_set(p.data, '$.id', p.id, '$.messageID', p.message_id))
        END,
        -- A key that is there already is left as it is.
        iif(s.parent_id IS NULL, '$.type', '$.parentSessionID'), s.parent_id)
    FROM judged CROSS JOIN s
    LEFT JOIN part AS p ON p.rowid = part_row LEFT JOIN message AS m ON m.id = judged.message_id
    ORDER BY ordinal";

fn locate(launch: &Launch<'_>, _: Scope<'_>) -> Option<Location> {
    let data = launch.directory("XDG_DATA_HOME", ".local/share")?.join("opencode");
    if let Some(chosen) = (launch.variable)("OPENCODE_DB").map(|path| data.join(path)) {
        let databases = vec![chosen.file_name()?.to_string_lossy().into_owned()];
        return Some(Location { root: chosen.parent()?.into(), databases, ..Location::default() });
    }
    Some(Location {
        root: data,
        transcripts: Vec::new(),
        databases: vec!["opencode*.db".into()],
        unread: vec!["storage/session/*/*.json".into()],
    })
}

fn prompt(line: Json<'_>) -> Option<String> {
    let is_users = line.get("message").get("role").word() == b"user";
    is_users.then(|| prompt_text(line.get("part").get("text")))?
}
