//! `collect agents` on stores in SQLite.

use std::fs;
use std::path::Path;

use rusqlite::Connection;
use serde_json::{Value, json};
use testkit::Sandbox;

use super::{collect, events, lines, records};

const STREAM: &str = "opencode-shop-main";
const TABLES: &str = "
    CREATE TABLE session (id, parent_id, directory, title, time_created, time_updated);
    CREATE TABLE message (id, session_id, time_created, time_updated, data);
    CREATE TABLE part (id PRIMARY KEY, message_id, session_id, time_created, time_updated, data);
    INSERT INTO session VALUES ('main', NULL, '/work/shop', 'Fix it', 100, 100);";

fn database(sandbox: &Sandbox, name: &str, tables: &str) -> Connection {
    fs::create_dir_all(sandbox.path(name).parent().unwrap()).unwrap();
    let connection = Connection::open(sandbox.path(name)).unwrap();
    connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF").unwrap();
    connection.execute_batch(tables).unwrap();
    connection
}

fn opencode(sandbox: &Sandbox) -> Connection {
    database(sandbox, ".local/share/opencode/opencode.db", TABLES)
}

fn message(store: &Connection, (session, id, time): (&str, &str, i64), data: &Value) {
    let insert = "INSERT INTO message VALUES (?1, ?2, ?3, ?3, ?4)";
    store.execute(insert, (id, session, time, data.to_string())).unwrap();
}

/// Adds it to the latest message, or changes it.
fn part(store: &Connection, id: &str, time: i64, data: &Value) {
    let upsert = "INSERT INTO part SELECT ?1, id, session_id, ?2, ?2, ?3 FROM message
        WHERE rowid = (SELECT max(rowid) FROM message)
        ON CONFLICT DO UPDATE SET data = ?3, time_updated = time_updated + 1";
    store.execute(upsert, (id, time, data.to_string())).unwrap();
}

fn tool(status: &str) -> Value {
    json!({"type": "tool", "state": {"status": status}})
}

fn files_in(directory: &Path) -> Vec<(String, Vec<u8>)> {
    let file =
        |entry: fs::DirEntry| (entry.path().display().to_string(), fs::read(entry.path()).unwrap());
    let mut files = Vec::from_iter(fs::read_dir(directory).unwrap().flatten().map(file));
    files.sort();
    files
}

#[test]
fn each_part_is_stored_once_when_it_is_finished_and_a_tool_also_while_it_runs() {
    let sandbox = Sandbox::new();
    let store = opencode(&sandbox);
    let pass = |expected: &str| {
        collect(&sandbox, &["opencode"]).exits(0);
        let told = lines(&sandbox, STREAM).into_iter().skip(1).map(|line| {
            let (id, status) = (&line["part"]["id"], &line["part"]["state"]["status"]);
            format!("{}:{}", id.as_str().unwrap(), status.as_str().unwrap_or("whole"))
        });
        assert_eq!(Vec::from_iter(told).join(" "), expected);
    };
    message(&store, ("main", "m1", 200), &json!({"role": "assistant"}));
    part(&store, "text", 201, &json!({"type": "text", "text": "", "time": {"start": 201}}));
    part(&store, "slow", 202, &tool("running"));
    part(&store, "quick", 202, &tool("pending"));
    pass("slow:running");
    part(&store, "text", 201, &json!({"type": "text", "time": {"start": 201, "end": 203}}));
    part(&store, "quick", 202, &tool("completed"));
    pass("slow:running text:whole quick:completed");
    part(&store, "slow", 202, &tool("error"));
    pass("slow:running text:whole quick:completed slow:error");
    pass("slow:running text:whole quick:completed slow:error");
}

#[test]
fn a_session_has_its_errors_and_subagents_and_not_what_it_was_forked_from() {
    let sandbox = Sandbox::new();
    let store = opencode(&sandbox);
    message(&store, ("main", "copied", 50), &json!({"role": "user"}));
    part(&store, "old", 101, &json!({"type": "text"}));
    let failed =
        json!({"role": "assistant", "modelID": "m", "providerID": "p", "error": {"name": "E"}});
    message(&store, ("main", "m1", 200), &failed);
    part(&store, "p1", 201, &json!({"type": "step-start"}));
    store.execute("INSERT INTO session VALUES ('sub', 'main', '/', 'Look', 300, 300)", ()).unwrap();
    collect(&sandbox, &["opencode"]).exits(0);
    let expected = json!([
        {"type": "session", "timestamp": 100, "sessionID": "main",
            "session": {"directory": "/work/shop", "title": "Fix it"}},
        {"type": "part", "timestamp": 201, "sessionID": "main",
            "message": {"role": "assistant", "modelID": "m", "providerID": "p"},
            "part": {"type": "step-start", "id": "p1", "messageID": "m1"}},
        {"type": "error", "timestamp": 201, "sessionID": "main", "error": {"name": "E"}},
        {"type": "session", "timestamp": 300, "sessionID": "sub", "parentSessionID": "main",
            "session": {"directory": "/", "title": "Look"}},
    ]);
    assert_eq!(Value::from(lines(&sandbox, STREAM)), expected);
    assert_eq!(events(&sandbox, STREAM, "session_attached")[1]["subagent"], "true");
}

#[test]
fn a_database_is_read_during_a_write_and_nothing_beside_it_changes() {
    let sandbox = Sandbox::new();
    let store = opencode(&sandbox);
    message(&store, ("main", "m1", 200), &json!({"role": "user"}));
    (0..300)
        .for_each(|nth| part(&store, &format!("p{nth}"), 200 + nth / 7, &json!({"type": "text"})));
    store.execute_batch("BEGIN IMMEDIATE").unwrap();
    part(&store, "last", 900, &json!({"type": "text"}));
    collect(&sandbox, &["opencode"]).exits(0);
    assert_eq!(lines(&sandbox, STREAM).len(), 301);
    store.execute_batch("COMMIT").unwrap();

    // As an agent that was killed leaves it, and then as one that has closed it.
    let directory = sandbox.path(".local/share/opencode");
    let killed = files_in(&directory);
    drop(store);
    let closed = files_in(&directory);
    assert_eq!((killed.len(), closed.len()), (3, 1));
    for files in [killed, closed] {
        fs::remove_dir_all(&directory).and_then(|()| fs::create_dir(&directory)).unwrap();
        files.iter().for_each(|(path, bytes)| fs::write(path, bytes).unwrap());
        fs::remove_dir_all(sandbox.path("store")).unwrap();
        collect(&sandbox, &["opencode"]).exits(0);
        assert_eq!(lines(&sandbox, STREAM).len(), 302);
        assert!(files_in(&directory) == files);
    }
}

#[test]
fn openclaws_rows_are_stored_as_they_are_whether_packed_or_not() {
    let sandbox = Sandbox::new();
    let tables = "CREATE TABLE transcript_events (session_id, seq, event_json, created_at)";
    let store = database(&sandbox, ".openclaw/agents/main/agent/openclaw-agent.sqlite", tables);
    let rows = [json!({"type": "session", "cwd": "/work/shop"}), json!({"type": "message"})];
    store
        .execute("INSERT INTO transcript_events VALUES ('s1', 0, ?1, 5)", [rows[0].to_string()])
        .unwrap();
    collect(&sandbox, &["openclaw"]).exits(0);
    assert_eq!(lines(&sandbox, "openclaw-shop-s1"), rows[..1]);

    store.execute_batch("ALTER TABLE transcript_events ADD event_zstd").unwrap();
    let packed = zstd::encode_all(rows[1].to_string().as_bytes(), 1).unwrap();
    let insert =
        "INSERT INTO transcript_events VALUES ('s1', 1, NULL, 6, ?1), ('s1', 2, NULL, 7, NULL)";
    store.execute(insert, [packed]).unwrap();
    collect(&sandbox, &["openclaw"]).exits(0);
    assert_eq!(lines(&sandbox, "openclaw-shop-s1"), rows);
    assert_eq!(records(&sandbox, "openclaw-shop-s1").last().unwrap()["reason"], "source_lost");
}

#[test]
fn a_database_of_another_schema_is_said_not_to_be_understood() {
    let sandbox = Sandbox::new();
    opencode(&sandbox).execute_batch("DROP TABLE part").unwrap();
    let said = collect(&sandbox, &["opencode"]).exits(1).stderr;
    assert!(said.contains("opencode.db cannot be understood: no such table: part"), "{said}");
}
