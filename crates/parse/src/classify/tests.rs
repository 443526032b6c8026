use tailspool_journal::Level::{self, Debug, Error, Info, Trace, Warn};

use super::*;

fn class(line: &str) -> Class {
    Classifier::default().classify(line.as_bytes(), true)
}

fn plain_logs() -> Classifier {
    Classifier::new(ContentRule::PlainLogs)
}

#[track_caller]
fn assert_levels(cases: &[(Level, &str)]) {
    for &(level, line) in cases {
        assert_eq!(class(line).level, Some(level), "{line}");
    }
}

#[test]
fn the_usual_shapes_give_their_level() {
    assert_levels(&[
        (Warn, r#"{"level":"WARNING","msg":"slow"}"#),
        (Error, r#"{"severity":"CRITICAL","message":"down"}"#),
        (Error, r#"{"LEVEL":"ERROR"}"#),
        (Warn, r#"{"LeVeL":"warn","msg":"odd"}"#),
        (Info, r#"{"Lvl":"info"}"#),
        (Error, r#"{"SEVERITY_TEXT":"fatal"}"#),
        (Error, r#"{"msg":"cut \ud83d","level":"fatal"}"#),
        (Error, r#"{"level":"error","msg":"cut sho"#),
        (Warn, "TIME=1 LEVEL=WARN"),
        (Info, r#"{"level":30,"msg":"listening"}"#),
        (Error, r#"{"level":"error","msg":"bad","prompt":"hello"}"#),
        (Warn, r#"time=2026-03-04T10:15:02Z level=warn msg="disk low""#),
        (Info, r#"msg="set level=error now" level="info""#),
        (Debug, "2026-03-04T10:15:02Z ts=1 lvl=debug"),
        (Info, "2026-03-04T10:15:02.120331Z  INFO app::server: listening"),
        (Trace, "\x1b[2m2026-03-04T10:15:02Z\x1b[0m \x1b[35mTRACE\x1b[0m \x1b[2mapp\x1b[0m: in"),
        (Warn, " WARN app: no time"),
        (Debug, "[2026-03-04T10:15:02Z DEBUG app] starting"),
        (Warn, "WARNING:root:careful"),
        (Error, "app.db - ERROR - lost"),
        (Warn, "app.py:3: DeprecationWarning: old"),
        (Warn, "   0.001234567s  WARN app: early"),
        (Warn, "[1775014132.690] [sandbox] [OCSF ] [ocsf] NET:OPEN [MED] DENIED"),
        (Error, "2026-03-04 10:15:02,120 - app.db - ERROR - lost"),
        (Error, "2026-03-04 10:15:02,120 [MainThread] app CRITICAL lost"),
        (Info, "INFO:     127.0.0.1:5000 - \"GET / HTTP/1.1\" 200 OK"),
        (Warn, "2026-03-04 10:15:02.120 | WARNING  | app:main:3 - careful"),
        (Error, "2026/03/04 10:15:02 [error] 7#7: open() failed"),
        (Error, "Mar  4 10:15:02 host app[7]: ERROR lost"),
        (Info, "2026-03-04T10:15:02.120Z\tinfo\tstarted"),
        (Error, "E0304 10:15:02.120331       1 main.go:7] failed"),
        (Warn, "W20260304 10:15:02.120331 1 main.cc:7] slow"),
        (Error, "error[E0308]: mismatched types"),
        (Error, "\x1b[0m\x1b[1m\x1b[38;5;9merror\x1b[0m\x1b[0m\x1b[1m: could not compile\x1b[0m"),
        (Warn, "    Building [=>  ] 3/9\r\x1b[Kwarning: unused variable: `x`\r"),
        (Warn, "src/main.c:3:5: warning: unused variable 'x' [-Wunused]"),
        (Error, "main.c:1:10: fatal error: x.h: No such file or directory"),
        (Error, "collect2: error: ld returned 1 exit status"),
        (Error, "src/a.ts(3,5): error TS2322: Type 'string' is not assignable"),
        (Error, "fatal: not a git repository"),
        (Warn, "npm warn deprecated left-pad"),
        (Error, "npm ERR! code E404"),
        (Error, "thread 'main' (7) panicked at src/main.rs:2:5:"),
        (Error, "Traceback (most recent call last):"),
        (Error, "json.decoder.JSONDecodeError: Expecting value"),
        (Warn, "2026-03-04T10:15:02.120Z OCSF NET:OPEN [MED] DENIED /usr/bin/wget(91) -> a:443"),
        (Info, "OCSF HTTP:GET [INFO] ALLOWED GET http://api.example.com/"),
        (Error, "2026-03-04T10:15:02.120Z OCSF FINDING:BLOCKED [HIGH] bypass"),
    ]);
}

#[test]
fn other_preambles_are_read_past() {
    assert_levels(&[
        (Warn, "251130 235901 7 WARN queue.Worker: the backlog grows"),
        (Info, "20251130 235901 INFO started"),
        (Error, "[Sun Nov 30 23:59:01 2025] [error] a child has gone"),
        (Warn, "[Sun Nov 30 23:59:01.120331 2025] [ssl:warn] [pid 7] an old cipher"),
        (Error, "11-30 23:59:01.120  4021  4077 E Player: no codec"),
        (Trace, "11-30 23:59:01.120  4021  4077 V Player: a frame"),
        (Warn, "11-30 23:59:01.120 W/Player  ( 4021): a late frame"),
        (Debug, "D/Player( 4021): paused"),
        (Error, "[Nest] 77  - 11/30/2025, 11:59:01 PM   ERROR [Mailer] no route"),
        (Info, "[Nest] 77  - 11/30/2025, 11:59:01 PM     LOG [Mailer] ready"),
        (Info, "2025-11-30 23:59:01.120 UTC [77] LOG:  checkpoint starting"),
        (Warn, "api.log.1 2025-11-30 23:59:01.120 77 WARNING api.pool is nearly full"),
        (Error, "web-1  | 2025-11-30T23:59:01Z ERROR lost"),
        (Error, "- 1764547141 2025.11.30 N7-C 2025-11-30-23.59.01.120 N7-C HW CORE FATAL halted"),
        (Error, "hub:error 2025-11-30 23:59:01: the sensor is silent"),
        (Warn, "2025-11-30T23:59:01.120Z hub:warn the battery is low"),
        (Warn, r#"{"body":{"level":"warn","message":"the queue is long"}}"#),
        (Error, r#"{"log":{"level":"error"},"message":"lost"}"#),
    ]);
    assert!(class(r#"{"payload":{"level":"info","message":"private"}}"#).content);
}

#[test]
fn tools_that_name_no_level_have_forms_of_their_own() {
    assert_levels(&[
        (Error, "./store/disk.go:88:13: declared and not used: size"),
        (Error, "--- FAIL: TestOpen (0.02s)"),
        (Error, "    --- FAIL: TestOpen/twice (0.00s)"),
        (Error, "FAIL\texample.com/store\t0.021s"),
        (Error, " FAIL  src/disk.test.ts > opens"),
        (Error, "FAILED tests/test_disk.py::test_open - KeyError: 'size'"),
        (Error, "(fail) disk > opens twice [1.20ms]"),
        (Error, "not ok 4 - opens twice"),
        (Error, "test disk::opens ... FAILED"),
        (Error, "make[2]: *** [Makefile:7: all] Error 1"),
        (Error, " ERR_PNPM_OUTDATED_LOCKFILE  Cannot install"),
        (Error, "\u{2009}ELIFECYCLE\u{2009} Command failed with exit code 1."),
        (Warn, "\u{2009}WARN\u{2009} 2 deprecated subdependencies"),
        (Error, "##[error]The job was cancelled."),
        (Warn, "2025-11-30T23:59:01.1203310Z ##[warning]The cache was not saved."),
        (Error, "::error file=a.js,line=1::A semicolon is missing"),
        (Error, "/bin/bash: line 2: protoc: command not found"),
        (Error, "sh: 1: vite: not found"),
        (Error, "zsh: command not found: rg"),
        (Error, "./release: line 9: TAG: unbound variable"),
        (Error, "  12:30  error    'size' is not defined  no-undef"),
        (Warn, "    9:1  warning  Unexpected console statement  no-console"),
        (Error, "fail: Store.Disk[13]"),
        (Debug, "dbug: Store.Disk[0]"),
        (Info, "info: Microsoft.Hosting.Lifetime[14]"),
    ]);
}

#[test]
fn tables_and_what_grep_finds_have_no_level() {
    for line in [
        "lib/disk.ts:9:      error: cause,",
        "lib/disk.ts:9:\terror: cause,",
        "disk.go:88:13:\treturn err",
        "disk.go:88: opened",
        "deploy.sh:4: echo command not found",
        "| Warning | Meaning |",
        "| ERROR | 2 |",
        "fail: true",
        "FAILED = 3",
        "FAILURES",
        "ERR_PNPM_NO_SCRIPT,",
        "not ok 4 # TODO later",
        "not ok at all",
        "make it so",
        "E/F is a ratio (2)",
        "// 2025-11-30 23:59:01 ERROR a sample",
        "Since 2025-11-30 error handling is new",
        "2025-11-30 23:59:01 app::error moved",
        "100644 100755 error",
        r#"{"body":{"level":"error"}}"#,
    ] {
        assert_eq!(class(line).level, None, "{line}");
    }
}

#[test]
fn a_word_in_a_sentence_or_in_code_is_no_level() {
    for line in [
        "no error here",
        "error handling is hard",
        "errors: 0",
        "3 ERROR lines were found",
        "test error_paths ... ok",
        "    error: String,",
        "DEBUG=1",
        "DEBUG = True",
        "debug: true",
        "Information about the build",
        "info@example.com",
        "src/error.rs",
        "I0 is a name",
        r#"msg="level=error""#,
        "2026-03-04 10:15:02 the build had no error at all",
        r#"{"data":{"level":"error"}}"#,
        "",
    ] {
        assert_eq!(class(line).level, None, "{line}");
    }
}

#[test]
fn a_loggers_record_that_holds_no_content_is_not_content() {
    for line in [
        "2026-03-04T10:15:02.120331Z  INFO app::prompt: listening port=80 result=3",
        "\x1b[2m2026-03-04T10:15:02Z\x1b[0m \x1b[33m WARN\x1b[0m job{id=7}: app: \"a\" is slow\r",
        "2026-03-04 10:15:02,120 - app.db - ERROR - lost",
        "2026-03-04 10:15 INFO to the minute",
        "2026-03-04 10:15:02 INFO app::User: signed in user: 7 OpenAI: up",
        "10:15:02 [INFO] prompt_tokens=7 content_type=text/plain",
        "3:04PM INF started",
        "INFO [main] 2026-03-04 10:15:02,120 Disk.java:7 - opened",
        "[WARN] [10:15:02] slow",
        "INFO[2026-03-04T10:15:02Z] started",
        "Mar  4 10:15:02 host app[7]: ERROR lost",
        "[Sun Nov 30 23:59:01 2025] [error] a child has gone",
        "E0304 10:15:02.120331       1 main.go:7] failed",
        "251130 235901 7 WARN queue.Worker: the backlog grows",
        "   0.001234567s  WARN app: early",
        "web-1  | 2025-11-30T23:59:01Z ERROR lost",
        "hub:error 2025-11-30 23:59:01: the sensor is silent",
        "- 1764547141 2025.11.30 N7-C 2025-11-30-23.59.01.120 N7-C HW CORE FATAL halted",
        "[1775014132.690] [sandbox] [OCSF ] [ocsf] NET:OPEN [MED] DENIED",
        r#"2026-03-04T10:15:02Z INFO config={"port":80}"#,
        "2026-03-04T10:15:02Z\tinfo\tstarted\t{\"host\": \"a\"}",
        r#"level=info msg="disk low" severity_text=INFO"#,
        "ts=2026-03-04T10:15:02Z level=warn err=eof",
        r#"{"level":30,"msg":"listening on a:80","tags":["a"]}"#,
    ] {
        assert!(!class(line).content, "{line}");
    }
}

#[test]
fn every_other_line_is_content() {
    for line in [
        "The tests pass now.",
        "",
        "error: the cart is empty",
        "ERROR the cart is empty",
        "WARNING: do not deploy before 10:15:02",
        "10:30 Info session with the board",
        "2026-03-04 ERROR in the report",
        "At 10:15:02 ERROR was logged",
        "- 2026-03-04 10:15:02 ERROR is the first",
        "12: 2026-03-04T10:15:02Z ERROR a line of a digest",
        "12: level=info msg=digest",
        "level=debug makes it talk",
        "2026-03-04T10:15:02Z the answer, after a time",
        "Traceback (most recent call last):",
        "AssistantMessage(content=[TextBlock(text='private')])",
        "2026-03-04 10:15:02 INFO AssistantMessage(content=[TextBlock(text='private')])",
        "2026-03-04 10:15:02 INFO prompt: private",
        "2026-03-04 10:15:02 INFO User: private",
        r#"{"level":"info","msg":"Claude: private"}"#,
        "2026-03-04 10:15:02 INFO ran command=ls",
        "2026-03-04 10:15:02 INFO \x1b[3mprompt\x1b[0m\x1b[2m=\x1b[0mprivate",
        r#"2026-03-04 10:15:02 INFO {"role":"user","said":"private"}"#,
        "2026-03-04 10:15:02 INFO got { role: 'user', said: 'private' }",
        r#"2026-03-04 10:15:02 INFO got ["private"]"#,
        "2026-03-04T10:15:02Z\tinfo\tasked\t{\"prompt\": \"private\"}",
        "private\r2026-03-04 10:15:02 INFO drawn over it",
        "2026-03-04 10:15:02 INFO a screen\x1b[3;1Hprivate",
        "2026-03-04 10:15:02 INFO one record\nand a private line",
        r#"level=info msg=asked prompt="private""#,
        r#"{"level":"info","msg":"got {\"said\":\"private\"}"}"#,
        r#"{"level":"info","msg":"ok","more":{"got":"Block(text='private')"}}"#,
    ] {
        assert!(class(line).content, "{line}");
    }
}

#[test]
fn a_message_whose_level_is_given_apart_needs_no_heading() {
    let is_content =
        |text: &str| Classifier::default().classify_message(text.as_bytes(), true).content;
    assert!(!is_content("listening") && !is_content(""));
    assert!(is_content("prompt=private") && is_content(r#"got {"said":"private"}"#));
}

#[test]
fn a_record_that_pauses_is_content_from_where_it_may_go_on_with_some() {
    let mut classifier = Classifier::default();
    let start = classifier.classify(b"2026-03-04 10:15:02 INFO working", false);
    assert!(!start.content && !classifier.classify_more(start, b"... done").content);
    for more in [r#" {"said":"private"}"#, "pt=private", "\rprivate"] {
        let next = classifier.classify_more(start, more.as_bytes());
        assert!(next.content && classifier.classify_more(next, b"private").content, "{more}");
        assert_eq!(plain_logs().classify_more(start, more.as_bytes()), start);
    }
    for start in ["2026-03-04 10:15:02 INFO {", "2026-03-04 10:15:02 INFO result=", "Continue? "] {
        assert!(classifier.classify(start.as_bytes(), false).content, "{start}");
    }
}

#[test]
fn in_plain_logs_only_log_records_and_text_are_not_content() {
    let class = |line: &str| plain_logs().classify(line.as_bytes(), true);
    for line in [
        r#"{"level":"info","msg":"ok","prompt_tokens":7,"content_type":"text/plain"}"#,
        r#"{"timestamp":"…","level":"INFO","fields":{"message":"ok"},"target":"app"}"#,
        r#"{"severity_text":"INFO","message":"ok","context":{},"CONTEXT":1}"#,
        r#"{"LEVEL":"INFO","MESSAGE":"ok","result":true,"stdout":12}"#,
        "plain text",
        "[INFO] started",
        "[3/7] Building",
        "[    0.123456] booting",
        "\"quoted\" at the start",
        "}",
        r#"INFO config={"port":80}"#,
    ] {
        assert!(!class(line).content, "{line}");
    }
    for line in [
        r#"{"type":"assistant","message":{"content":[]}}"#,
        r#"{"level":"info"}"#,
        r#"{"level":"info","msg":"tool done","stdout":"private text"}"#,
        r#"{"msg":"no level"}"#,
        r#"{"level":"high","msg":"not a level"}"#,
        r#"{"level":"info","message":{"role":"user"}}"#,
        r#"{"level":"info","msg":"x","request":[{"systemPrompt":"…"}]}"#,
        r#"{"level":"info","msg":"x","pr\u006fmpt" :"…"}"#,
        r#"{"level":"info","msg":"x"} {"more":1}"#,
        r#"{"level":"info","msg":"cut sho"#,
        "\u{feff}  {\"a\":1}\r",
        "\x1b[1;39m{\x1b[0m\"a\":1}",
        r#"[{"role":"user"}]"#,
        "[1, 2, 3]",
        r#"    "text": "from the middle of a document","#,
        r#"data: {"choices":[]}"#,
        r#"2026-03-04T10:15:02Z {"type":"assistant","text":"…"}"#,
        r#"INFO request { "prompt" : "…" }"#,
        r#"{"level":"info","message":"x","toolUseResult":{}}"#,
        r#"{"level":"info","message":"x","user_prompt_text":"…"}"#,
        "DEBUG:client:Request options: {'json_data': {'messages': []}}",
    ] {
        assert!(class(line).content, "{line}");
    }
}

#[test]
fn a_log_record_that_is_malformed_or_hides_a_message_is_content() {
    let is_content = |rest: &[u8]| {
        let line = [br#"{"level":"info","msg":"x","#, rest, b"}"].concat();
        Classifier::default().classify(&line, true).content
    };
    assert!(!is_content(br#""n":1"#));
    for rest in [
        &br#""n":1privateText"#[..],
        br#""a":"\q""#,
        b"\"a\":\"\xff\"",
        br#""m\u0065ssage":{"role":"user"}"#,
        br#""fields":{"message":{"a":"private"}},"fields":{}"#,
    ] {
        assert!(is_content(rest), "{}", rest.escape_ascii());
    }
}

#[test]
fn a_first_part_is_content_while_it_could_be_json() {
    for part in [r#"{"level":"info","msg":"ok"}"#, "{", "  ", "[1", "\"a"] {
        assert!(plain_logs().classify(part.as_bytes(), false).content, "{part}");
    }
    assert!(!plain_logs().classify(b"Continue? ", false).content);
}

#[test]
fn pretty_printed_json_is_content_to_its_end_and_no_further() {
    let mut classifier = plain_logs();
    let mut check = |lines: &str, content| {
        for line in lines.split('\n') {
            assert_eq!(classifier.classify(line.as_bytes(), true).content, content, "{line}");
        }
    };
    check("{\n  \"a\": [\n    1,\n    \"two\",\n\n    null,\n    {\n    }\n  ]\n}", true);
    check("7\n}", false);
    check("{", true);
    check("a stray brace swallows nothing\n7", false);
    check("{", true);
    check("{\"level\":\"info\",\"msg\":\"nor a log record\"}\n7", false);
}

#[test]
fn no_input_panics() {
    let pieces: Vec<&[u8]> =
        "{|}|[|]|\"|\\|:|=| |\r|\x1b|\x1b[|m|E|0304|10:15:02|level|ERROR|err|<|OCSF|,|npm|thread|/|(|##|::|sh|.go|FAIL|2026-03-04|\u{2009}"
            .split('|')
            .map(str::as_bytes)
            .chain([&b"\xff"[..]])
            .collect();
    let (mut rng, mut classifier, mut levels) =
        (fastrand::Rng::with_seed(1), Classifier::default(), 0);
    for _ in 0..200_000 {
        let line: Vec<u8> =
            (0..rng.usize(..8)).flat_map(|_| pieces[rng.usize(..pieces.len())]).copied().collect();
        levels += usize::from(classifier.classify(&line, rng.bool()).level.is_some());
    }
    assert!(levels > 1000, "the lines reached too few shapes: {levels}");
}
