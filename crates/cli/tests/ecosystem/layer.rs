//! What the layer stores, read back through the binary.

use std::fmt;
use std::time::Duration;

use serde_json::json;
use tailspool::{ErrorKind, Layer, Masking, TextFiles};
use tailspool_mask::Rules;
use testkit::{Sandbox, fake_token, wait_until};
use tracing::{debug, error, field, info, info_span, trace, warn};
use tracing_subscriber::prelude::*;

use crate::rig::{
    builder, files_in, install, is_inside, isolated, lines_in, passes, text, this_test,
};

#[derive(Debug, thiserror::Error)]
#[error("cannot save")]
struct CannotSave(#[source] std::io::Error);

#[test]
fn keeps_level_target_fields_and_spans() {
    isolated(|sandbox| {
        let guard = install(builder(sandbox));
        trace!(target: "a::b", count = -3, ratio = 0.5, ok = true, r#type = "x y", list = ?[1, 2]);
        let outer = info_span!("request", id = 7, user = field::Empty, state = "new").entered();
        outer.record("user", "ann").record("state", "known");
        let inner = info_span!("query", id = 8).entered();
        debug!(target: "db", "two\nlines");
        drop(inner);
        info!(target: "db", { request.id = "own" }, "ERROR: not its level");
        let failure = CannotSave(std::io::Error::other("disk full"));
        warn!(target: "db", parent: None, cause = &failure as &dyn std::error::Error, "alone");
        drop(outer);
        error!(target: "db", data = &b"a\xff"[..], "");
        drop(guard);
        info!("too late");

        let mut records = sandbox.records(&["s", "--strict"]);
        for (seq, record) in (1..).zip(&mut records) {
            let record = record.as_object_mut().unwrap();
            assert_eq!(record.remove("seq").unwrap(), seq);
            assert_eq!(record.remove("kind").unwrap(), "line");
            record.remove("time").unwrap();
        }
        let expected = json!([
            {"source": "a::b", "level": "trace", "text": "",
             "fields": {"count": "-3", "ratio": "0.5", "ok": "true", "type": "x y", "list": "[1, 2]"}},
            {"source": "db", "level": "debug", "text": "two\nlines",
             "fields": {"span": "request:query", "request.id": "7", "request.user": "ann",
                        "request.state": "known", "query.id": "8"}},
            {"source": "db", "level": "info", "text": "ERROR: not its level",
             "fields": {"span": "request", "request.id": "own", "request.user": "ann",
                        "request.state": "known"}},
            {"source": "db", "level": "warn", "text": "alone",
             "fields": {"cause": "cannot save: disk full"}},
            {"source": "db", "level": "error", "text": "", "fields": {"data": "a\\xff"}},
        ]);
        assert_eq!(json!(records), expected);
    });
}

#[test]
fn masks_messages_fields_and_spans_with_what_the_environment_knows() {
    let (token, known) = (fake_token(1), "orchid-Lantern-41");
    let mut rng = fastrand::Rng::with_seed(2);
    let key_line = String::from_iter((0..64).map(|_| rng.alphanumeric()));
    if is_inside() {
        let masking = Masking::default().secret("plum-Tuesday-9");
        let files = TextFiles::new("logs");
        let _guard = install(Layer::builder("s").masking(masking).text_files(files));
        let _span = info_span!("login", password = "hunter2", note = token).entered();
        info!("got {token} and {known}");
        info!(api_key = "correct horse", other = "plum-Tuesday-9", plain = "kept");
        for line in [&format!("-----BEGIN {} KEY-----", "PRIVATE"), &key_line] {
            info!("{line}");
        }
        return;
    }
    let sandbox = Sandbox::new();
    passes(this_test(&sandbox).env("SERVICE_PASSWORD", known));
    for stored in [sandbox.logs(&["s"]), lines_in(&sandbox.path("logs")).join("\n")] {
        for secret in [&token, known, "hunter2", "horse", "plum", &key_line] {
            assert!(!stored.contains(secret), "{secret} in {stored}");
        }
        assert!(stored.contains("got [redacted:github] and [redacted:known]"), "{stored}");
        assert!(stored.contains("plain=kept") && stored.lines().count() == 4, "{stored}");
    }
}

/// Fields are searched in bulk, and repeats are skipped; neither may change the result.
#[test]
fn masks_each_field_as_it_would_be_alone() {
    isolated(|sandbox| {
        let pattern = r"^\d{5}$";
        let guard = install(builder(sandbox).masking(Masking::default().pattern(pattern)));
        let mut rules = Rules::builtin();
        rules.add_pattern(pattern).unwrap();
        let token = fake_token(3);
        let pieces = [
            "",
            "ok",
            "12345",
            "hunter2",
            "[\"x9y8z7\"]",
            "password=",
            "password:\n  ",
            "\n",
            "\"",
            "\\",
            "\x1b[1m",
            "\x1b[",
            "Bearer ",
            &token,
            "https://u:s3cretpw@h/",
            "name: DB_PASSWORD",
            "value: x9y8z7",
            "-----BEGIN PRIVATE",
            " KEY-----",
            "db:5432:app:bob:s3cretpw",
            "é",
        ];
        let mut rng = fastrand::Rng::with_seed(4);
        let (mut values, mut expected) = ([const { String::new() }; 3], Vec::new());
        for _ in 0..3000 {
            let changed = rng.usize(..3);
            let piece = |_| pieces[rng.usize(..pieces.len())];
            values[changed] = (0..1 + expected.len() % 3).map(piece).collect();
            let [note, password, value] = &values;
            info!(note, password, value);
            let masked = |key, value| rules.mask_field(key, value);
            expected.push(json!({
                "note": masked("note", note),
                "password": masked("password", password),
                "value": masked("value", value),
            }));
        }
        drop(guard);
        let records = sandbox.records(&["s"]);
        assert_eq!(records.len(), expected.len());
        for (record, expected) in records.iter().zip(&expected) {
            assert_eq!(&record["fields"], expected);
        }
    });
}

#[test]
fn marks_prompts_as_content() {
    isolated(|sandbox| {
        let guard = install(builder(sandbox));
        info!(prompt_tokens = 9, "plain");
        info!(prompt = "hello", "by its key");
        info!(prompt_tokens = 9, "plain");
        info!(sent = r#"{"messages":[]}"#, "by its value");
        info!("the answer:\n{}", r#"{"role":"assistant"}"#);
        info_span!("call", output = "x").in_scope(|| info!("by its span"));
        drop(guard);
        let content = sandbox.records(&["s"]).into_iter().map(|record| record["content"] == true);
        assert_eq!(Vec::from_iter(content), [false, true, false, true, true, true]);
    });
}

#[test]
fn a_huge_event_is_stored_whole_through_a_small_queue() {
    isolated(|sandbox| {
        let guard = install(builder(sandbox).queue_size(4096));
        let (message, large) = ("€".repeat(300_000), "v".repeat(5000));
        info!("before");
        info!(small = 1, large, "{message}");
        info!("after");
        drop(guard);
        assert!(
            sandbox.logs(&["s", "--raw"]) == format!("before\n{message} large={large}\nafter\n")
        );
        assert_eq!(sandbox.records(&["s"])[1]["fields"], json!({"small": "1"}));
    });
}

#[test]
fn a_value_may_log_fail_or_panic_while_it_is_formatted() {
    struct Odd(&'static str);
    impl fmt::Debug for Odd {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str(self.0)?;
            match self.0 {
                "logs" => info!("inner"),
                "fails" => return Err(fmt::Error),
                _ => panic!("as the test expects"),
            }
            Ok(())
        }
    }
    isolated(|sandbox| {
        let guard = install(builder(sandbox));
        let span = info_span!("work", odd = field::Empty).entered();
        span.record("odd", field::debug(Odd("logs")));
        drop(span);
        info!(a = ?Odd("logs"), b = ?Odd("fails"), "outer");
        assert!(std::panic::catch_unwind(|| info!(a = ?Odd("panics"), "never")).is_err());
        info!("last");
        drop(guard);
        assert_eq!(sandbox.logs(&["s"]), "inner span=work\ninner\nouter a=logs b=fails\nlast\n");
    });
}

#[test]
fn two_layers_share_a_subscriber() {
    isolated(|sandbox| {
        let (first, first_guard) = builder(sandbox).build().unwrap();
        let (second, second_guard) =
            Layer::builder("t").dir(sandbox.path("store")).build().unwrap();
        tracing_subscriber::registry().with(first).with(second).init();
        info_span!("job", id = 1).in_scope(|| info!("both"));
        assert!(first_guard.flush() && second_guard.flush());
        for name in ["s", "t"] {
            assert_eq!(sandbox.logs(&[name]), "both job.id=1 span=job\n");
        }
    });
}

#[test]
fn a_lone_event_reaches_readers_and_files_without_a_flush() {
    isolated(|sandbox| {
        let logs = sandbox.path("logs");
        let _guard = install(builder(sandbox).text_files(TextFiles::new(&logs)));
        for count in 1..=3 {
            info!(target: "t", "event {count}");
            wait_until("the event", || sandbox.records(&["s"]).len() == count);
            wait_until("its line", || lines_in(&logs).len() == count);
        }
        assert_eq!(lines_in(&logs)[2], "INFO  t: event 3");
        assert_eq!(sandbox.status("s")["state"], "running");
    });
}

#[test]
fn the_stream_and_its_text_files_stay_within_their_limits() {
    isolated(|sandbox| {
        let logs = sandbox.path("logs");
        let files = TextFiles::new(&logs).max_files(2).max_file_size(1 << 20);
        let guard = install(builder(sandbox).max_size(1 << 20).text_files(files));
        let mut rng = fastrand::Rng::with_seed(5);
        for number in 0..6000 {
            info!("{number} {}", String::from_iter((0..700).map(|_| rng.digit(16))));
        }
        drop(guard);
        assert!(sandbox.status("s")["disk_bytes"].as_u64().unwrap() <= 1 << 20);
        let records = sandbox.records(&["s"]);
        assert_eq!(records[0]["reason"], "retention");
        assert_eq!(records[0]["lost"].as_u64().unwrap() + records.len() as u64 - 1, 6000);
        assert!(text(records.last().unwrap()).starts_with("5999 "));
        let files = files_in(&logs);
        assert!((1..=2).contains(&files.len()), "{files:?}");
        assert!(files.iter().all(|name| logs.join(name).metadata().unwrap().len() <= 1 << 20));
    });
}

#[test]
fn wrong_settings_are_refused_before_anything_is_made() {
    isolated(|sandbox| {
        let files = || TextFiles::new(sandbox.path("logs"));
        let named = |name| Layer::builder(name).dir(sandbox.path("store"));
        for (wrong, expected) in [
            (named("a/b"), "not a stream name"),
            (named("tailspool.audit"), "reserved for Tailspool"),
            (named("s").max_size(5), "max_size must be at least 1 MiB"),
            (named("s").max_age(Duration::ZERO), "max_age"),
            (named("s").queue_size(0), "queue_size"),
            (named("s").text_files(files().max_files(0)), "max_files"),
            (named("s").text_files(files().max_file_size(1)), "max_file_size"),
            (named("s").masking(Masking::default().pattern("(")), "masking pattern"),
            (named("s").masking(Masking::default().secret("abc")), "too short"),
            (named("s").masking(Masking::off().secret("long enough")), "masking is off"),
        ] {
            let error = wrong.build().unwrap_err();
            assert_eq!(error.kind(), ErrorKind::InvalidInput);
            assert!(error.to_string().contains(expected), "{error}");
        }
        assert!(!sandbox.path("store").exists() && !sandbox.path("logs").exists());
    });
}

/// The event has the shape that `tracing-log` gives a record of the `log` crate.
#[test]
fn a_record_of_the_log_crate_has_its_own_target() {
    isolated(|sandbox| {
        let guard = install(builder(sandbox));
        tracing::event!(
            name: "log event", target: "log", tracing::Level::WARN,
            { log.target = "pool", log.module_path = "db::pool", log.line = 7 }, "slow"
        );
        warn!(target: "log", { log.target = "kept" }, "ours");
        drop(guard);

        let shown = |it: &serde_json::Value| json!([it["source"], it["text"], it["fields"]]);
        assert_eq!(
            json!(Vec::from_iter(sandbox.records(&["s"]).iter().map(shown))),
            json!([["pool", "slow", null], ["log", "ours", {"log.target": "kept"}]])
        );
    });
}
