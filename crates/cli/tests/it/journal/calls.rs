//! Wrong calls, the configuration, and the small commands.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;
use testkit::{Sandbox, output_of, wait_until};

#[test]
fn a_wrong_value_is_named_with_the_right_form_and_nothing_is_touched() {
    let sandbox = Sandbox::new();
    let cases: [(&[&str], &str, &str); 12] = [
        (&["record", "../x"], "../x", "letters, digits"),
        (&["logs", "../x"], "../x", "letters, digits"),
        (&["rm", ".."], "..", "letters, digits"),
        (&["run", "--name", "a/b", "--", "true"], "a/b", "letters, digits"),
        (&["event", "tailspool.audit", "x"], "tailspool.audit", "reserved"),
        (&["record", "s", "--max-size", "10 parsecs"], "10 parsecs", "64KiB"),
        (&["record", "s", "--max-size", "64KiB"], "64KiB", "1MiB"),
        (&["record", "s", "--max-age", "30"], "30", "1h30m"),
        (&["record", "s", "--label", "team"], "team", "KEY=VALUE"),
        (&["logs", "s", "--since", "03/04/2026"], "03/04/2026", "2026-03-04T10:15:00Z"),
        (&["logs", "s", "--level", "loud"], "loud", "warn or error"),
        (&["logs", "s", "--grep", "(open"], "(open", "unclosed group"),
    ];
    for (args, value, form) in cases {
        let ran = sandbox.call(args).exits(2);
        assert!(
            ran.stdout.is_empty() && ran.stderr.contains(value) && ran.stderr.contains(form),
            "{}",
            ran.stderr
        );
    }
    assert!(!sandbox.path("store").exists());
}

#[test]
fn a_wrong_config_is_named_by_line_and_key() {
    let sandbox = Sandbox::new();
    let cases: [(&[u8], &[&str]); 5] = [
        (b"\nmax_sise = '1G'", &["line 2", "max_sise", "max_size"]),
        (b"max_age = 'soon'", &["max_age", "soon", "7d"]),
        (b"max_store_size = true", &["max_store_size", "64KiB"]),
        (b"max_size = 10MiB", &["line 1", "max_size"]),
        (b"\xff\xfed\0i\0r\0", &["UTF-8"]),
    ];
    for (contents, expected) in cases {
        fs::write(sandbox.path("c.toml"), contents).unwrap();
        let stderr = sandbox.call(&["ls", "--config", "c.toml"]).exits(2).stderr;
        assert!(
            stderr.contains("c.toml") && expected.iter().all(|part| stderr.contains(part)),
            "{stderr}"
        );
    }
    assert!(
        sandbox.call(&["ls", "--config", "absent.toml"]).exits(2).stderr.contains("absent.toml")
    );
}

#[test]
fn the_flag_beats_the_environment_which_beats_the_file_which_beats_the_default() {
    let sandbox = Sandbox::new();
    let record = |args: &[&str], from_environment: &str, store: &str| {
        output_of(
            sandbox.command(&["record", "s"]).args(args).env("TAILSPOOL_DIR", from_environment),
            b"",
        )
        .exits(0);
        assert_eq!(fs::metadata(sandbox.path(store)).unwrap().permissions().mode() & 0o777, 0o700);
    };
    record(&[], "", ".local/state/tailspool");
    fs::create_dir_all(sandbox.path(".config/tailspool")).unwrap();
    fs::write(sandbox.path(".config/tailspool/config.toml"), "\u{feff}dir = '~/file'\r\n").unwrap();
    record(&["--dir", "flag"], "environment", "flag");
    assert!(!sandbox.path("environment").exists());
    record(&[], "environment", "environment");
    assert!(!sandbox.path("file").exists());
    record(&[], "", "file");
}

#[test]
fn a_store_of_a_newer_format_is_refused_untouched() {
    let sandbox = Sandbox::new();
    sandbox.record(&["s"], "one\n");
    fs::write(sandbox.path("store/FORMAT"), "tailspool store 2\n").unwrap();
    fs::remove_file(sandbox.path("store/swept")).unwrap();
    let listing = || {
        output_of(sandbox.program("find").args(["store", "-printf", "%p %s %T@\n"]), b"")
            .exits(0)
            .stdout
    };
    let before = listing();
    for call in [
        "record s",
        "event t x",
        "logs s",
        "logs -f s",
        "ls",
        "rm s",
        "prune",
        "verify",
        "export s",
    ] {
        let ran = sandbox.call(&call.split(' ').collect::<Vec<_>>()).exits(1);
        assert!(
            ran.stderr.contains("format 2") && ran.stderr.contains("upgrade"),
            "{call}: {}",
            ran.stderr
        );
    }
    assert_eq!(sandbox.call(&["run", "--", "echo", "never"]).exits(125).text(), "");
    assert_eq!(listing(), before);
}

#[test]
fn reading_makes_no_store_and_says_what_is_missing() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.call(&["ls"]).exits(0).text(), "");
    assert!(sandbox.call(&["logs"]).exits(1).stderr.contains("tailspool run"));
    for command in ["logs", "rm", "verify", "export"] {
        assert!(
            sandbox.call(&[command, "absent"]).exits(1).stderr.contains("no stream named absent")
        );
    }
    assert!(!sandbox.path("store").exists());
}

#[test]
fn ls_gives_each_streams_fields_and_selects_by_label() {
    let sandbox = Sandbox::new();
    sandbox.record(&["a", "--label", "team=x", "--label", "old=1"], "one\n");
    sandbox.record(&["a", "--label", "team=y"], "two\n");
    sandbox.record(&["b"], "");
    let mut status = sandbox.status("a");
    assert!(status["disk_bytes"].take().as_u64() > Some(0));
    assert!(status["updated"].take().as_str() >= sandbox.records(&["a"])[1]["time"].as_str());
    let expected = json!({"name": "a", "state": "idle", "restarts": 0, "first_seq": 1, "last_seq": 2,
        "disk_bytes": null, "updated": null, "labels": {"old": "1", "team": "y"}});
    assert_eq!(status, expected);
    assert_eq!(sandbox.call(&["ls"]).exits(0).text().lines().count(), 2);
    let selected = sandbox.call(&["ls", "--label", "team=y"]).exits(0);
    assert!(
        selected.text().starts_with("a  idle  ") && selected.text().ends_with("  old=1,team=y\n")
    );
}

#[test]
fn rm_needs_force_for_a_live_stream_whose_writer_then_starts_anew() {
    let sandbox = Sandbox::new();
    let mut recorder = sandbox.spawn(&["record", "s"]);
    recorder.write("old\n");
    wait_until("the line", || sandbox.status("s")["last_seq"] == 1);
    assert!(sandbox.call(&["rm", "s"]).exits(1).stderr.contains("--force"));
    sandbox.call(&["rm", "--force", "s"]).exits(0);
    recorder.write("new\n");
    assert!(recorder.finish().success());
    assert_eq!(sandbox.logs(&["s", "--strict"]), "new\n");
}

#[test]
fn bash_completes_commands_and_flags() {
    let sandbox = Sandbox::new();
    let script = "source <(tailspool completions bash)
        COMP_WORDS=(tailspool logs --cur) COMP_CWORD=2; _tailspool tailspool --cur logs; echo $COMPREPLY";
    assert_eq!(
        output_of(sandbox.program("bash").args(["-c", script]), b"").exits(0).text(),
        "--cursor-file\n"
    );
}

#[test]
fn what_is_not_a_stream_is_never_removed_and_disturbs_nothing() {
    let sandbox = Sandbox::new();
    let plant = |store: &str| {
        let precious = sandbox.path(store).join("streams/video/a.mp4");
        fs::create_dir_all(precious.parent().unwrap()).unwrap();
        fs::write(&precious, "precious").unwrap();
        fs::write(sandbox.path(store).join("streams/notes.txt"), "").unwrap();
        precious
    };
    let in_project = plant("project");
    assert!(
        sandbox
            .call(&["record", "s", "--dir", "project"])
            .exits(1)
            .stderr
            .contains("is not a Tailspool store")
    );
    sandbox.record(&["s"], "one\n");
    for (store, precious) in [("project", in_project), ("store", plant("store"))] {
        for command in ["prune", "ls", "verify"] {
            sandbox.call(&[command, "--dir", store]).exits(0);
        }
        sandbox.call(&["rm", "--force", "video", "--dir", store]).exits(1);
        assert!(precious.exists() && precious.parent().unwrap().read_dir().unwrap().count() == 1);
    }
}

#[test]
fn streams_are_private_in_a_directory_that_is_not() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("store")).unwrap();
    sandbox.record(&["s"], "one\n");
    assert_eq!(
        fs::metadata(sandbox.path("store/streams")).unwrap().permissions().mode() & 0o077,
        0
    );
}

#[test]
fn a_stream_that_may_outgrow_the_store_gets_a_warning() {
    let stderr = Sandbox::new().call(&["record", "s", "--max-size", "10GiB"]).exits(0).stderr;
    assert!(stderr.contains("4.0 GiB") && stderr.contains("max_store_size"), "{stderr}");
}
