use std::fs;

use rustix::process::Signal;
use testkit::{Output, Sandbox, fake_token, output_of, wait_until};

use super::{command_in, shell, stream_in};

fn exec(sandbox: &Sandbox, flags: &[&str], script: &str) -> Output {
    sandbox.call(&[&["exec"], flags, &["--", "sh", "-c", script]].concat())
}

#[test]
fn output_that_fits_is_printed_as_it_is_masked_and_leaves_nothing() {
    let sandbox = Sandbox::new();
    let script =
        format!(r"printf '\033[31ma\377\r'; cat; printf 'e {}' >&2; exit 3", fake_token(1));
    let ran = output_of(&mut sandbox.command(&["exec", "--", "sh", "-c", &script]), b"in").exits(3);
    assert_eq!(ran.stdout, b"\x1b[31ma\xff\rin");
    assert!(ran.stderr.starts_with("e [redacted:") && ran.stderr.ends_with(']'), "{}", ran.stderr);
    assert!(!sandbox.path("store").exists());
}

#[test]
fn one_byte_over_the_budget_makes_a_digest() {
    let sandbox = Sandbox::new();
    let lines = "seq 9999 | head -c 4096";
    assert_eq!(exec(&sandbox, &["--budget", "4KiB"], lines).exits(0).stdout.len(), 4096);
    let ran = exec(&sandbox, &["--budget", "4KiB"], &format!("{lines}; echo >&2")).exits(0);
    assert!(ran.text().starts_with("[tailspool] exit status 0.") && ran.stdout.len() <= 4096);
    assert_eq!(ran.stderr, "");
}

#[test]
fn outputs_that_share_a_file_keep_their_order() {
    let script = "for n in $(seq 200); do echo $n; echo $n >&2; done";
    let ran = shell(&Sandbox::new(), &format!("tailspool exec -- sh -c '{script}' 2>&1")).exits(0);
    assert_eq!(ran.text(), (1..=200).map(|n| format!("{n}\n{n}\n")).collect::<String>());
}

#[test]
fn the_digests_command_reads_on_from_anywhere_and_the_store_has_it_all() {
    let (sandbox, token) = (Sandbox::new(), fake_token(1));
    let script = format!("seq 100000; echo {token}; printf 'the end'; exit 7");
    let ran = exec(&sandbox, &["--dir", "it's here"], &script).exits(7);
    let digest = ran.text();
    assert!(digest.starts_with("[tailspool] exit status 7.") && digest.len() <= 8192);
    assert!(digest.ends_with("100002: the end\n") && digest.contains("1 secret was masked"));
    assert!(!digest.contains(&token));

    let shown = digest.lines().skip(2).take_while(|line| !line.starts_with('[')).count();
    let next = shell(&sandbox, &format!("cd / && {}", command_in(digest))).exits(0);
    assert!(next.text().starts_with(&format!("{}\n", shown + 1)));
    assert!(next.stdout.len() + next.stderr.len() <= 8192);
    let after = shown + next.text().lines().count() + 1;
    assert!(next.stderr.contains(&format!("--from {after} ")), "{}", next.stderr);

    let all = sandbox.logs(&[stream_in(digest), "--raw", "--dir", "it's here"]);
    let numbers: String = (1..=100_000).map(|n| format!("{n}\n")).collect();
    let rest = all.strip_prefix(&numbers).unwrap();
    assert!(rest.starts_with("[redacted:") && rest.ends_with("]\nthe end"), "{rest}");
}

#[test]
fn no_name_of_a_store_breaks_the_command_or_crowds_out_the_last_line() {
    let sandbox = Sandbox::new();
    for dir in ["a`b", "a\nb", &vec!["d".repeat(200); 5].join("/")] {
        let in_store = |args: &[&str]| {
            let mut command = sandbox.command(args);
            output_of(command.env("TAILSPOOL_DIR", sandbox.path(dir)), b"").exits(0)
        };
        let ran = in_store(&["exec", "--budget", "1KiB", "--", "seq", "9000"]);
        assert!(ran.text().ends_with("9000: 9000\n"), "{}", ran.text());
        let read_on: Vec<_> = command_in(ran.text()).split(' ').skip(1).collect();
        assert!(in_store(&read_on).text().contains("\n100\n"));
    }
}

#[test]
fn a_digests_numbers_are_the_stores_through_long_lines_on_both_outputs() {
    let sandbox = Sandbox::new();
    let long = "€".repeat(50_000);
    let text = |name| (0..30).map(|n| format!("{long}\n{name} {n}\n")).collect::<String>();
    fs::write(sandbox.path("out"), text("out") + "last out").unwrap();
    fs::write(sandbox.path("err"), text("err") + "last err").unwrap();
    let ran = exec(&sandbox, &[], "cat out & cat err >&2; wait").exits(0);

    let records = sandbox.records(&[stream_in(ran.text())]);
    assert!(records.iter().all(|record| record["content"] == true));
    let shown: Vec<_> = ran.text().lines().filter(|line| !line.starts_with('[')).collect();
    assert!(shown.len() > 10 && ran.text().contains("last out") && ran.text().contains("last err"));
    for line in shown {
        let (seq, text) = line.split_once(": ").unwrap();
        let record = &records[seq.parse::<usize>().unwrap() - 1];
        let start = text.split("[...").next().unwrap();
        assert!(record["text"].as_str().unwrap().starts_with(start), "{line}");
        assert!(record.get("continues").is_none());
    }
}

#[test]
fn a_failed_store_still_gives_a_masked_digest_that_says_so() {
    let (sandbox, token) = (Sandbox::new(), fake_token(1));
    let script = format!("seq 300000; echo 'error: {token}'; seq 300000; exit 4");
    fs::write(sandbox.path("a file"), "").unwrap();
    fs::create_dir(sandbox.path("newer")).unwrap();
    fs::write(sandbox.path("newer/FORMAT"), "tailspool store 999\n").unwrap();
    for dir in ["a file", "newer"] {
        let ran = exec(&sandbox, &["--dir", dir], &script).exits(4);
        let digest = ran.text();
        assert!(digest.contains("The rest was not kept: ") && digest.len() <= 8192, "{digest}");
        assert!(digest.contains("300001: error: [redacted:") && !digest.contains("tailspool logs"));
    }
}

#[test]
fn output_beyond_the_streams_limit_is_not_said_to_be_kept() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("small.toml"), "max_size = \"1MiB\"").unwrap();
    let noise = "head -c 3000000 /dev/urandom | od -An -tx1";
    let ran = exec(&sandbox, &["--config", "small.toml"], noise).exits(0);
    assert!(ran.text().contains("Some of the rest was not kept: "), "{}", ran.text());
}

#[test]
fn a_command_that_is_stopped_still_answers() {
    let sandbox = Sandbox::new();
    let ran = exec(&sandbox, &["--timeout", "100ms"], "exec sleep 600").exits(124);
    assert!(ran.stderr.contains("timed out after 100ms"), "{}", ran.stderr);

    let mut process =
        sandbox.spawn(&["exec", "--", "sh", "-c", "seq 9000; touch ready; exec sleep 600"]);
    wait_until("the output", || sandbox.path("ready").exists());
    process.signal(Signal::TERM);
    let lines: Vec<_> = process.stdout_lines().collect();
    assert!(lines[0].starts_with("[tailspool] killed by SIGTERM (exit status 143)."));
    assert_eq!((&*lines[lines.len() - 1], process.finish().code()), ("9000: 9000", Some(143)));
}

#[test]
fn a_background_process_does_not_hold_the_answer_back() {
    let sandbox = Sandbox::new();
    let script = "touch alive; (while [ -e alive ]; do sleep 0.1; done) & echo started";
    let ran = exec(&sandbox, &[], script).exits(0);
    assert!(ran.text() == "started\n" && ran.stderr.contains("a background process"));
}

#[test]
fn wrong_calls_say_what_to_do() {
    let sandbox = Sandbox::new();
    let missing = sandbox.call(&["exec", "--", "no-such-program"]).exits(127);
    assert!(missing.stderr.contains("command not found"));
    let one_word = format!("curl -u {} {}", fake_token(1), "a/".repeat(1000));
    let quoted = sandbox.call(&["exec", "--budget", "1KiB", "--", &one_word]).exits(127).stderr;
    assert!(quoted.len() <= 1024 && !quoted.contains(&fake_token(1)), "{quoted}");
    sandbox.call(&["exec", "--", "/"]).exits(126);
    assert!(exec(&sandbox, &["--budget", "10"], "true").exits(2).stderr.contains("at least 1KiB"));
}
