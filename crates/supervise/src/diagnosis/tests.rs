use super::*;

const PYTHON_CHAIN: &str = "
During handling of the above exception, another exception occurred:

Traceback (most recent call last):
  File \"agent.py\", line 1, in run
    step()
RuntimeError: no
";

fn tail(source: &'static str, writes: &[(u64, &str)]) -> Tail {
    let start = Instant::now();
    let mut tail = Tail::new(source);
    for (second, text) in writes {
        tail.push(text.as_bytes(), start + Duration::from_secs(*second));
    }
    tail
}

fn signature_of(tails: &[Tail]) -> Option<String> {
    diagnose(tails, &Observation::default(), &[], &Zoned::now()).map(|finding| finding.signature)
}

fn signature_in(output: &str) -> Option<String> {
    signature_of(&[tail("stdout", &[(0, output)])])
}

#[test]
fn knows_the_vendors_failures_bare_wrapped_coloured_and_in_json() {
    for (message, expected) in [
        ("JSON message exceeded maximum buffer size of 1048576 bytes", "buffer_overflow"),
        ("Prompt is too long", "prompt_too_long"),
        ("Codex ran out of room in the model's context window.", "prompt_too_long"),
        (
            "The input token count (9) exceeds the maximum number of tokens allowed",
            "prompt_too_long",
        ),
        ("Invalid API key · Fix external API key", "invalid_api_key"),
        ("Not logged in · Please run /login", "not_logged_in"),
        ("Credit balance is too low", "no_credit"),
        ("Quota exceeded. Check your plan and billing details.", "no_credit"),
        ("There's an issue with the selected model (x).", "model_unavailable"),
        ("Request too large (max 32MB)", "request_too_large"),
        ("Reached maximum number of turns (3)", "max_turns"),
        ("No conversation found with session ID: 1", "no_conversation"),
        ("error: unknown option '--nope'", "unknown_option"),
        ("You've hit your session limit · resets 4pm (UTC)", "usage_limit"),
        ("You've hit your Opus 4.5 limit · resets 4pm (UTC)", "usage_limit"),
        ("You've hit your … limit · resets 4pm (UTC)", "usage_limit"),
        ("5-hour limit reached ∙ resets 3pm", "usage_limit"),
        ("API Error: Request rejected (429) · You've hit your limit", "usage_limit"),
        ("You're out of extra usage · resets 9pm (UTC)", "usage_limit"),
        ("You've hit your weekly limit · resets Monday 9am (UTC)", "usage_limit"),
        ("You've hit your monthly spend limit", "spend_limit"),
        ("You're out of usage credits", "no_credit"),
        ("Your seat type doesn't include extra usage", "spend_limit"),
        ("Your workspace is out of credits. Add credits to continue.", "no_credit"),
        ("You hit your spend cap set in your workspace.", "spend_limit"),
        ("unexpected status 529 <unknown status code>: Overloaded", "overloaded"),
        ("exceeded retry limit, last status: 500", "server_error"),
        ("Selected model is at capacity", "overloaded"),
        ("We're currently experiencing high demand", "overloaded"),
        ("You have exhausted your capacity. Your quota will reset after 2h3m10s.", "usage_limit"),
        ("Error 429, Message: You exceeded your quota. Please retry in 41.2s.", "rate_limit"),
        ("Reached max session turns", "max_turns"),
        ("Please set an Auth method", "not_logged_in"),
        ("API Error: Request rejected (429) · slow down", "rate_limit"),
        ("API Error: Repeated 529 Overloaded errors", "overloaded"),
        ("API Error: 500 Internal server error", "server_error"),
        ("Connection dropped (ECONNRESET)", "connection_lost"),
        ("Connection refused", "connection_lost"),
        ("stream disconnected before completion: closed", "connection_lost"),
    ] {
        let result = serde_json::json!({
            "type": "result", "subtype": "success", "is_error": true, "result": message,
        });
        for output in [
            message.to_owned(),
            format!("working\n{message}\ncleaning up\n"),
            format!("\x1b[31m{message}\x1b[0m\r\nbye\r\n"),
            format!("10:15:02 [agent] {message}\nbye\n"),
            format!("RuntimeError(\"the agent said {message}\")\nbye\n"),
            format!("Error: {message}\n{}Node.js v22\n", "    at run (a.js:1:1)\n".repeat(60)),
            format!("{result}\n"),
            format!("{result:#}\n"),
            format!("10:15:02 INFO agent said {result}\nbye\n"),
            format!("{}\n", serde_json::json!({"level": 50, "msg": message})),
            format!("{}\n", serde_json::json!({"type": "log", "level": "error", "msg": message})),
            format!("ResultMessage(subtype='success', is_error=True, result={message:?})\nbye\n"),
            format!("{{'type': 'error', 'error': {{'message': {message:?}}}}}\n"),
            format!("Command 'agent' failed: {message}\nbye\n"),
            format!("{message}\n{}", "stopping a worker\n".repeat(30)),
            format!("Exception: {message}\n{}", PYTHON_CHAIN.repeat(20)),
            format!("  File \"<string>\", line 1, in <module>\nException: {message}\n"),
            format!("Error: {message}\n╭──╮\n{}╰──╯\n", "│ a.py:1 in run │\n".repeat(60)),
            format!("panic: {message}\n{}", "main.run()\n\t/src/main.go:1 +0x1\n".repeat(60)),
        ] {
            assert_eq!(signature_in(&output).as_deref(), Some(expected), "{output}");
        }
    }
}

#[test]
fn a_json_result_is_read_by_its_status_when_its_words_are_new() {
    let result = r#"{"type":"result","is_error":true,"api_error_status":503,"result":"Oh no"}"#;
    assert_eq!(signature_in(result).as_deref(), Some("server_error"));
}

#[test]
fn an_apis_answer_is_read_after_its_status_or_a_label() {
    for (line, expected) in [
        (r#"529 {"type":"error","error":{"message":"New words"}}"#, Some("overloaded")),
        (
            r#"401 {"type":"error","error":{"type":"authentication_error"}}"#,
            Some("invalid_api_key"),
        ),
        (
            r#"Error: x error: {"type":"error","error":{"resets_at":4000000000}}"#,
            Some("usage_limit"),
        ),
        (
            r#"[{"type":"system","subtype":"init"},{"type":"result","is_error":true,"api_error_status":529}]"#,
            Some("overloaded"),
        ),
        (r#"{"type":"result","subtype":"error_max_budget_usd"}"#, Some("max_budget")),
        (r#"The log had {"type":"error","error":{"status":529}}"#, None),
    ] {
        assert_eq!(signature_in(line).as_deref(), expected, "{line}");
    }
}

#[test]
fn talk_about_an_error_is_not_that_error() {
    let huge =
        format!(r#"{{"type":"user","text":"{} Error: Invalid API key"}}"#, "x".repeat(99_000));
    for output in [
        "The log says \"Prompt is too long\", so I will look there.\n",
        "I handled the error `Invalid API key` in auth.py\n",
        "It printed 'Not logged in' yesterday\n",
        "I think that Prompt is too long means trouble\nSegmentation fault\n",
        "    if \"Prompt is too long\" in reply:\nTypeError: not iterable\n",
        r#"{"type":"assistant","message":{"content":"Error: Prompt is too long"}}"#,
        r#"{"type":"result","is_error":false,"result":"Prompt is too long"}"#,
        r#"{"type":"result","is_error":true,"permission_denials":[{"x":"Not logged in"}]}"#,
        r#"{"level":"info","msg":"Prompt is too long"}"#,
        &format!("Error: Prompt is too long\n{}", "more work\n".repeat(CLOSING_BURST_LINES)),
        &format!("The tool said Error: Prompt is too long\n{}", "work\n".repeat(CLOSING_LINES)),
        "The manual names this: Prompt is too long\nreading\nediting\nKeyError: 1\n",
        "I saw 'Error: Prompt is too long' in the log\n",
        "I found this in the log: Error: Prompt is too long\nreading\nediting\nKeyError: 1\n",
        "> Prompt is too long\n",
        "UserMessage(content=[ToolResultBlock(content='Error: Invalid API key', is_error=True)])\n",
        "ResultMessage(subtype='success', is_error=False, result='Invalid API key is mended')\n",
        "{'type': 'user', 'content': 'Error: Invalid API key'}\n",
        "{\n  \"type\": \"user\",\n  \"content\": \"Error: Invalid API key\"\n}\n",
        "  File \"a.py\", line 1\n    assert last_error() == 'Not logged in'\nKeyError: 1\n",
        "Prompt is too long\n{\"type\":\"result\",\"is_error\":false}\n",
        &huge,
    ] {
        assert_eq!(signature_in(output), None, "{:.200}", output);
    }
}

#[test]
fn an_error_is_history_once_any_agent_has_ended_a_turn_well() {
    let error = r#"{"type":"error","message":"Request too large"}"#;
    assert_eq!(signature_in(error).as_deref(), Some("request_too_large"));
    let pretty = "{\n  \"type\": \"result\",\n  \"is_error\": false\n}";
    for success in [
        r#"{"type":"result","subtype":"success","is_error":false}"#,
        r#"{"type":"turn.completed","usage":{"input_tokens":1}}"#,
        r#"{"type":"result","timestamp":"2026-03-04T10:00:00Z","status":"success"}"#,
        r#"10:15:02 INFO agent said {"type":"turn.completed"}"#,
        pretty,
        "{\n  \"response\": \"Done.\",\n  \"stats\": {}\n}",
    ] {
        assert_eq!(signature_in(&format!("{error}\n{success}\n")), None, "{success}");
        let on_stderr = |second| {
            signature_of(&[tail("stdout", &[(5, success)]), tail("stderr", &[(second, error)])])
        };
        assert_eq!(on_stderr(0), None, "{success}");
        assert!(on_stderr(5).is_some() && signature_in(&format!("{success}\n{error}\n")).is_some());
    }
}

#[test]
fn an_error_just_before_a_success_is_history_and_one_just_after_is_not() {
    let signature_with_error_at = |millis| {
        let start = Instant::now();
        let (mut stdout, mut stderr) = (Tail::new("stdout"), Tail::new("stderr"));
        stdout.push(b"{\"type\":\"turn.completed\"}\n", start + Duration::from_millis(100));
        stderr.push(b"Error: API key not valid\n", start + Duration::from_millis(millis));
        signature_of(&[stdout, stderr])
    };
    assert_eq!(signature_with_error_at(90), None);
    assert_eq!(signature_with_error_at(110).as_deref(), Some("invalid_api_key"));
}

#[test]
fn a_record_is_an_error_by_its_own_level_or_type_whatever_its_members() {
    for (line, is_error) in [
        (r#"{"level":55,"msg":"Invalid API key"}"#, true),
        (r#"{"level":"exception","msg":"Invalid API key"}"#, true),
        (r#"{"type":"turn.failed","error":"Invalid API key"}"#, true),
        (
            "INFO {\"type\":\"result\",\"status\":\"error\",\"why\":\"Invalid API key\"}\na\nb\nc",
            true,
        ),
        (r#"{"level":"verbose","error":"Invalid API key"}"#, false),
        (r#"{"level":7,"error":"Invalid API key"}"#, false),
    ] {
        assert_eq!(signature_in(&format!("{line}\n")).is_some(), is_error, "{line}");
    }
}

#[test]
fn half_a_surrogate_pair_hides_no_failure() {
    for line in [
        r#"{"type":"result","subtype":"success","is_error":true,"result":"Prompt is too long \ud83d"}"#,
        r#"{"type":"turn.failed","error":{"message":"\ude00 Prompt is too long"}}"#,
        r#"{"LEVEL":"FATAL","msg":"Prompt is too long","cut":"\ud83d"}"#,
    ] {
        assert_eq!(signature_in(line).as_deref(), Some("prompt_too_long"), "{line}");
    }
}

#[test]
fn the_last_failure_is_the_one_that_counts() {
    let found = signature_in("Prompt is too long\ncompacting\nAPI Error: 500\n");
    assert_eq!(found.as_deref(), Some("server_error"));
    let found = signature_in("API Error: 500\nretrying\nPrompt is too long\n");
    assert_eq!(found.as_deref(), Some("prompt_too_long"));
    let found = signature_in("You've hit your limit\nError: status 429\n");
    assert_eq!(found.as_deref(), Some("usage_limit"));
}

#[test]
fn an_old_line_on_a_quiet_output_is_history_once_the_other_has_gone_on() {
    let work = "more work\n".repeat(CLOSING_LINES);
    let stderr = || tail("stderr", &[(0, "Not logged in\n")]);
    assert_eq!(signature_of(&[tail("stdout", &[(15, &work)]), stderr()]), None);
    // A buffer flushed at exit, and a slow goodbye, are not more work.
    assert!(signature_of(&[tail("stdout", &[(0, &work)]), stderr()]).is_some());
    assert!(signature_of(&[tail("stdout", &[(0, &work), (15, "bye\n")]), stderr()]).is_some());
    assert_eq!(signature_of(&[tail("stdout", &[(600, "one more line\n")]), stderr()]), None);
}

#[test]
fn lines_that_took_time_are_work_and_a_burst_is_a_shutdown() {
    let lines = "one more line\n".repeat(CLOSING_LINES);
    let after =
        |seconds| [tail("stdout", &[(0, "Error: Prompt is too long\n"), (seconds, &lines)])];
    assert!(signature_of(&after(0)).is_some());
    assert_eq!(signature_of(&after(3)), None);
}

#[test]
fn a_sentence_counts_only_as_the_very_last_words() {
    let sentence = || tail("stdout", &[(0, "It seems that the prompt is too long\n")]);
    assert!(signature_of(&[sentence()]).is_some());
    assert_eq!(signature_of(&[sentence(), tail("stderr", &[(0, "Segmentation fault\n")])]), None);
}

#[test]
fn last_words_ignore_numbers_ids_and_times_but_not_words() {
    let words = |text| last_words(&[tail("stderr", &[(0, text)])]);
    for (one, other) in [
        ("Fri Dec 25 23:59:59 lost 9 of 10", "Sat Jan  2 00:00:01 lost 10 of 1,000"),
        ("request req_01AbC failed in 0.5s", "request req_9zzY2 failed in 12ms"),
        ("trace deadbeef at 0x7f00", "trace 0badf00d at 0x11"),
        ("no /tmp/tmp.qWeRty/x", "no /tmp/tmp.a1b2c3/x"),
        ("id aBcDeFgHiJkLmNoPq", "id aB3DeFgHiJkLmNoPq"),
    ] {
        assert_eq!(words(one), words(other));
    }
    assert_ne!(words("cannot parse alpha.rs"), words("cannot parse beta.rs"));
    assert_ne!(words("FileNotFoundError"), words("NotADirectoryError"));
}

#[test]
fn last_words_are_the_failure_and_not_the_work_before_it() {
    let alike = |stdout: &str, stderr: &str, stdout_second| {
        let [one, other] = ["alpha", "beta"].map(|word| {
            last_words(&[
                tail("stdout", &[(stdout_second, &stdout.replace('@', word))]),
                tail("stderr", &[(0, &stderr.replace('@', word))]),
            ])
        });
        one == other
    };
    assert!(alike("reading @\n", "KeyError: name\n", 0));
    assert!(alike("reading @\n", "it broke\n", 0));
    assert!(alike("reading @\nKeyError: name\n", "", 0));
    assert!(alike("reading @\nthat is more than we take\n", "", 0));
    assert!(alike(r#"{"type":"user","is_error":true,"text":"@"}"#, "KeyError: name\n", 0));
    assert!(alike("that is more than we take\n", "warning about @\n", 9));

    assert!(!alike("reading\n", "cannot parse @\n", 0));
    assert!(!alike("", "cannot parse @\nexiting\n", 0));
    assert!(!alike("", "Error: no @\n    at run (a.js)\nsee the log for more\n", 0));
    assert!(!alike("Error: no @\n", "starting\n", 0));
    assert!(!alike("Error: no @\n", "Exception: exit code 1\n", 0));
    assert!(!alike("cannot parse @\n", "starting\n", 9));
}

#[test]
fn any_bytes_in_any_pieces_are_diagnosed_alike() {
    let pieces: [&[u8]; 8] =
        [b"\n", b"\r", b"{", b"\xff", b"\x1b[", "’".as_bytes(), b"Not logged in", &[b'x'; 9000]];
    let mut random = fastrand::Rng::with_seed(4);
    let now = Instant::now();
    for _ in 0..100 {
        let chosen: Vec<_> = (0..random.usize(..90)).map(|_| pieces[random.usize(..8)]).collect();
        let (mut whole, mut split) = (Tail::new("stdout"), Tail::new("stdout"));
        whole.push(&chosen.concat(), now);
        chosen.iter().for_each(|piece| split.push(piece, now));
        assert_eq!(signature_of(&[whole]), signature_of(&[split]));
    }
}
