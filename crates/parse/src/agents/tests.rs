use serde_json::json;

use super::*;

#[test]
fn a_reading_serializes_small() {
    let input = json!({"file_path": "a.rs", "content": "x".repeat(9999)});
    let block = json!({"type": "tool_use", "id": "t", "name": "Write", "input": input});
    let line =
        json!({"type": "assistant", "uuid": "u", "message": {"content": [block]}}).to_string();
    let reading = read(Json::unchecked(line.as_bytes())).unwrap();
    let parts = json!([
        {"kind": "tool_call", "id": "t", "name": "Write", "input": "a.rs"},
        {"kind": "file_edit", "id": "t", "path": "a.rs", "new": "x".repeat(4096) + "…"},
    ]);
    assert_eq!(json!(reading), json!({"agent": "claude", "id": "u", "parts": parts}));
}

#[test]
fn lookalikes_have_no_reading() {
    for line in [
        r#"{"type":"user","name":"ada"}"#,
        r#"{"type":"result","value":3}"#,
        r#"{"type":"error","message":"x","code":3}"#,
        r#"{"type":"message","timestamp":"1","content":"x"}"#,
        r#"{"type":"assistant","message":{"content":[{"type":"hologram"}]}}"#,
        r#"{"type":"session","id":7}"#,
        r#"{"type":"user.created","data":{"id":7}}"#,
        r#"[{"type":"user"}]"#,
    ] {
        let unread = AgentReader::default().read("", line.as_bytes()).err();
        assert_eq!(unread, Some(Unread::Unknown), "{line}");
    }
}

#[test]
fn a_bare_piece_of_an_answer_is_bookkeeping_only_among_claudes_lines() {
    let piece = br#"{"type":"content_block_delta","delta":{"type":"text_delta","text":"Hel"}}"#;
    let start = br#"{"type":"system","subtype":"init","session_id":"s"}"#;
    let mut reader = AgentReader::default();
    assert_eq!(reader.read("stdout", piece).err(), Some(Unread::Unknown));
    reader.read("stdout", start).unwrap();
    let reading = reader.read("stdout", piece).unwrap();
    assert_eq!((reading.agent.name, reading.parts.len()), ("claude", 0));
    assert_eq!(reader.read("stderr", piece).err(), Some(Unread::Unknown));
}
