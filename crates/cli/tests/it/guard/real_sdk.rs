//! The real `claude-agent-sdk`, driving a scripted stand-in for its CLI with and without the shim.

use std::fs;

use serde_json::Value;
use testkit::tools::python;
use testkit::{Output, Sandbox, output_of, support_file};

use super::stream_in;

const OVERFLOW: &str = "exceeded maximum buffer size";

/// Plays each scene as a conversation of its own, and returns what the agent saw in each.
fn play(sandbox: &Sandbox, python: &str, shimmed: bool, args: &[&str]) -> (Vec<Value>, String) {
    let mut cli = support_file("scene_cli.py");
    if shimmed {
        sandbox.call(&["shim", "--install", "launcher", "--", &cli]).exits(0);
        cli = sandbox.path("launcher").display().to_string();
    }
    let mut agent = sandbox.program(python);
    let ran: Output = output_of(agent.arg(support_file("scene_agent.py")).arg(cli).args(args), b"");
    let ran = ran.exits(0);
    (ran.json(), ran.stderr)
}

/// Asserts that every scene kills the SDK alone, and finishes behind the shim.
fn cured(scenes: &[&str]) -> Option<(Sandbox, Vec<Value>)> {
    let (sandbox, python) = (Sandbox::new(), python()?);
    let (alone, _) = play(&sandbox, &python, false, scenes);
    let (shimmed, _) = play(&sandbox, &python, true, scenes);
    assert_eq!((alone.len(), shimmed.len()), (scenes.len(), scenes.len()));
    for ((scene, alone), shimmed) in scenes.iter().zip(&alone).zip(&shimmed) {
        assert!(alone["crash"].as_str().is_some_and(|crash| crash.contains(OVERFLOW)), "{scene}");
        assert_eq!(shimmed["crash"], Value::Null, "{scene}");
        assert_eq!(shimmed["ResultMessage"]["subtype"], "success", "{scene}");
    }
    Some((sandbox, shimmed))
}

/// Asserts that the note in what the agent saw leads to the very line that the CLI sent.
fn assert_original_is_kept(sandbox: &Sandbox, scene: &str, seen: &Value) {
    let kept = sandbox.logs(&[stream_in(&seen.to_string()), "--raw"]);
    assert!(kept == fs::read_to_string(sandbox.path(&format!("{scene}.sent"))).unwrap(), "{scene}");
}

#[test]
fn each_built_in_tools_bulk_is_shrunk_and_kept() {
    let scenes = ["edit", "write", "png", "pdf", "grep", "input", "denials"];
    let Some((sandbox, seen)) = cured(&scenes) else { return };
    for (scene, seen) in scenes.iter().zip(&seen) {
        assert_original_is_kept(&sandbox, scene, seen);
    }
    let [edit, write, png, pdf, grep] = std::array::from_fn(|n| &seen[n]["UserMessage"]);
    for message in [edit, write, png, pdf, grep] {
        assert_eq!(message["content"][0]["tool_use_id"], "call-1");
        assert_eq!(message["uuid"], "message-1");
    }
    assert_eq!(edit["content"][0]["content"], "The file was updated.");
    assert_eq!(edit["tool_use_result"]["filePath"], "big.txt");
    assert_eq!(write["tool_use_result"]["structuredPatch"][0]["lines"][0], "-old line 0");
    assert_eq!(grep["tool_use_result"]["numLines"], 100_000);
    // One copy of the picture fits and is whole. The document fits in no way, and no part is left.
    let picture = png["content"][0]["content"][0]["source"]["data"].as_str().unwrap();
    assert_eq!(picture.len(), 434_001 / 3 * 4);
    assert!(png["tool_use_result"]["file"]["base64"].as_str().unwrap().starts_with("[tailspool:"));
    assert_eq!(pdf["content"][0]["content"][0]["type"], "text");
}

#[test]
fn a_50_mb_line_is_shrunk_and_kept() {
    let Some((sandbox, seen)) = cured(&["giant"]) else { return };
    assert_original_is_kept(&sandbox, "giant", &seen[0]);
}

#[test]
fn no_write_is_approved_on_cut_input() {
    let scenes = ["permission", "pre_hook", "permission_hook"];
    let Some((sandbox, seen)) = cured(&scenes) else { return };
    for (scene, seen) in scenes.iter().zip(&seen) {
        // The agent approves whatever it is asked. It was asked about the small write alone.
        assert_eq!(seen["asked"].as_array().unwrap().len(), 1, "{scene}");
        assert!(!sandbox.path(&format!("{scene}.large")).exists());
        assert_eq!(fs::read(sandbox.path(&format!("{scene}.small"))).unwrap().len(), 800_000);
        let told = seen["ResultMessage"]["result"].as_str().unwrap();
        assert!(told.contains("too large") && told.contains("smaller steps"), "{told}");
    }
}

#[test]
fn a_hook_after_the_tool_gets_a_cut_response_and_its_whole_input() {
    let Some((sandbox, seen)) = cured(&["post_hook"]) else { return };
    let asked = &seen[0]["asked"][0];
    assert_eq!(asked["tool_input"]["new_string"].as_str().unwrap().len(), 100_000);
    assert_original_is_kept(&sandbox, "post_hook", &asked["tool_response"]);
}

#[test]
fn a_transcript_frame_passes_whole_with_a_notice() {
    let (sandbox, Some(python)) = (Sandbox::new(), python()) else { return };
    let (seen, stderr) = play(&sandbox, &python, true, &["mirror"]);
    assert!(seen[0]["crash"].as_str().unwrap().contains(OVERFLOW));
    assert!(
        stderr.contains("is forwarded unchanged") && stderr.contains("max_buffer_size"),
        "{stderr}"
    );
    let (seen, _) = play(&sandbox, &python, true, &["--max-buffer-size", "4000000", "mirror"]);
    assert_eq!(seen[0]["ResultMessage"]["subtype"], "success");
}

#[test]
fn a_resumed_cli_is_told_to_wait_for_the_sdks_hooks() {
    let (sandbox, Some(python)) = (Sandbox::new(), python()) else { return };
    let waits = |shimmed, args: &[&str]| {
        let (seen, _) = play(&sandbox, &python, shimmed, args);
        seen[0]["ResultMessage"]["result"].as_str().unwrap().contains("--await-initialize")
    };
    let resume = ["--resume", "session-1", "arguments"];
    assert!(waits(true, &resume) && !waits(false, &resume) && !waits(true, &["arguments"]));
}
