//! The command's input and output on their way through `run`.

use std::io::{Read, Write};
use std::process::Stdio;

use rustix::process::Signal;
use testkit::{Process, fake_token, is_alive, wait_until};

use super::rig::Rig;

#[test]
fn a_child_that_prints_20_kib_and_exits_at_once_loses_nothing() {
    let text: String = (0..1280).map(|line| format!("line {line:010}\n")).collect();
    assert_eq!(text.len(), 20 * 1024);
    for flags in [&[][..], &["--tty"]] {
        for _ in 0..200 {
            let rig = Rig::new();
            rig.write("text", &text);
            let ran = rig.finish(&mut rig.command(flags, &["cat", "text"]));
            assert!(ran.code() == 0 && ran.text() == text, "passed on, with {flags:?}");
            assert!(rig.recorded("stdout") == text.as_bytes(), "recorded, with {flags:?}");
        }
    }
}

#[test]
fn merge_keeps_the_exact_order_across_both_outputs() {
    let rig = Rig::new();
    let ran = rig.run(&["--merge"], "for i in $(seq 500); do echo o$i; echo e$i >&2; done");
    let expected: String = (1..=500).map(|i| format!("o{i}\ne{i}\n")).collect();
    assert_eq!((ran.text(), &*ran.stderr), (&*expected, ""));
    assert_eq!(rig.recorded("stdout"), expected.as_bytes());
}

#[test]
fn a_secret_is_passed_on_unless_asked_and_never_recorded() {
    let secret = fake_token(1);
    for (flags, shown) in
        [(&[][..], &*secret), (&["--mask-output"], "[redacted:"), (&["--quiet"], "")]
    {
        let rig = Rig::new();
        let ran = rig.finish(&mut rig.command(flags, &["printf", "%s", &secret]));
        assert!(ran.text().starts_with(shown) && ran.stdout.is_empty() == shown.is_empty());
        assert!(rig.recorded("stdout").starts_with(b"[redacted:"));
        let started = rig.event("started");
        assert!(!started.to_string().contains(&secret), "{started}");
        assert!(started["fields"]["args"].as_str().unwrap().starts_with(r#"["%s","[redacted:"#));
        assert!(!started["text"].as_str().unwrap().contains("%s"));
    }
}

#[test]
fn arguments_of_any_length_stay_in_their_field() {
    let prompt = "private \"\u{1}é".repeat(5000);
    for args in [vec![&*prompt, "last"], vec!["private"; 5000]] {
        let rig = Rig::new();
        assert_eq!(rig.finish(rig.command(&[], &["true"]).args(args)).code(), 0);
        let started = rig.event("started");
        assert_eq!(started["text"], "true, attempt 1");
        let kept: Vec<String> =
            serde_json::from_str(started["fields"]["args"].as_str().unwrap()).unwrap();
        assert!(kept[0].starts_with("private") && kept.concat().contains('…'), "{kept:?}");
    }
}

#[test]
fn a_pipe_on_stdin_reaches_the_child_exactly_and_ends() {
    for flags in [&[][..], &["--tty"]] {
        let rig = Rig::new();
        let mut run = rig.start(rig.shell(flags, "cat").stdin(Stdio::piped()));
        run.process.write(b"a\x03\x04\r\nb");
        assert_eq!(run.finish().stdout, b"a\x03\x04\r\nb");
    }
}

#[test]
fn tty_gives_a_terminal_even_when_we_have_none() {
    let ran = Rig::new().run(&["--tty"], "test -t 1 && test -t 2 && stty size </dev/tty");
    assert_eq!((ran.code(), ran.text()), (0, "24 80\n"));
}

#[test]
fn python_is_unbuffered_unless_the_user_says_otherwise() {
    let rig = Rig::new();
    let mut command = rig.shell(&[], r#"echo "[$PYTHONUNBUFFERED]""#);
    assert_eq!(rig.finish(&mut command).text(), "[1]\n");
    assert_eq!(rig.finish(command.env("PYTHONUNBUFFERED", "")).text(), "[]\n");
}

#[test]
fn without_a_name_each_run_gets_its_own_and_says_it() {
    let rig = Rig::new();
    let names = [(); 2].map(|()| {
        let ran = rig.finish(rig.tailspool().args(["run", "sh", "-c", "echo $TAILSPOOL_STREAM"]));
        let name = ran.text().trim().to_owned();
        assert!(name.starts_with("sh-") && ran.stderr.contains(&name), "{}", ran.stderr);
        assert_eq!(rig.read(&["logs", &name, "--raw"]), ran.stdout);
        name
    });
    assert_ne!(names[0], names[1]);
}

#[test]
fn the_child_finds_the_store_from_any_directory() {
    let rig = Rig::new();
    let script = r#"cd /; tailspool event "$TAILSPOOL_STREAM" milestone"#;
    assert_eq!(rig.run(&["--dir=relative", "--label=team=a"], script).code(), 0);
    let logs = rig.read(&["logs", "job", "--json", "--dir=relative"]);
    assert!(String::from_utf8(logs).unwrap().contains(r#""reason":"milestone""#));
    let listing = rig.read(&["ls", "--json", "--dir=relative"]);
    assert!(String::from_utf8(listing).unwrap().contains(r#""team":"a""#));
}

#[test]
fn recording_goes_on_when_our_stdout_closes() {
    let rig = Rig::new();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let ran = rig.start_with_stdout(&mut rig.shell(&[], "seq 100000; exit 3"), writer).finish();
    assert_eq!((ran.code(), &*ran.stderr), (3, ""));
    assert!(rig.recorded("stdout").ends_with(b"\n100000\n"));
}

/// More than the reader's pipe holds, and little enough for the child to finish.
const OVERFILL: &str = "echo $$ >pid; exec head -c 90000 /dev/zero";

#[test]
fn a_reader_that_is_slow_at_the_end_loses_nothing_even_on_a_non_blocking_pipe() {
    let rig = Rig::new();
    let (mut reader, writer) = std::io::pipe().unwrap();
    rustix::io::ioctl_fionbio(&writer, true).unwrap();
    let run = rig.start_with_stdout(&mut rig.shell(&["--idle-timeout=1s"], OVERFILL), writer);
    rig.pid_in("pid");
    // The reader's slowness is the thing under test: longer than a background process gets.
    std::thread::sleep(std::time::Duration::from_millis(2500));
    assert_eq!(reader.read_to_end(&mut Vec::new()).unwrap(), 90000);
    assert_eq!(run.finish().code(), 0);
    assert_eq!(rig.reasons(), ["started", "exited"]);
    assert_eq!(rig.recorded("stdout").len(), 90000);
}

#[test]
fn a_reader_that_never_reads_does_not_outlast_a_stop_request() {
    let rig = Rig::new();
    let (_reader, writer) = std::io::pipe().unwrap();
    let script = "head -c 70000 /dev/zero; echo $$ >pid; exec yes";
    let run = rig.start_with_stdout(&mut rig.shell(&["--grace=100ms"], script), writer);
    rig.pid_in("pid");
    run.signal(Signal::TERM);
    assert_eq!(run.finish().code(), 143);
    assert_eq!(rig.reasons(), ["started", "output_cut", "exited", "stopped"]);
}

#[test]
fn a_full_stderr_holds_up_neither_a_restart_nor_the_end() {
    let rig = Rig::new();
    let (_reader, mut writer) = std::io::pipe().unwrap();
    rustix::io::ioctl_fionbio(&writer, true).unwrap();
    while writer.write(&[0; 4096]).is_ok() {}
    rustix::io::ioctl_fionbio(&writer, false).unwrap();
    let child = rig.shell(&["--restarts=1"], "exit 3").stderr(writer).spawn().unwrap();
    assert_eq!(Process { child }.finish().code(), Some(3));
    assert_eq!(rig.verdict()["attempts"], 2);
}

#[test]
fn a_background_process_that_holds_the_output_is_cut_off_and_lives_on() {
    for flags in [&[][..], &["--tty"]] {
        let rig = Rig::new();
        let script =
            "sh -c 'echo $$ >pid; echo early; while [ -e pid -a ! -e go ]; do sleep 0.05; done
            seq 100000 && echo survived >after' & until [ -s pid ]; do sleep 0.05; done";
        let (mut reader, writer) = std::io::pipe().unwrap();
        let run = rig.start_with_stdout(&mut rig.shell(flags, script), writer);
        let mut passed_on = String::new();
        reader.read_to_string(&mut passed_on).unwrap();
        assert_eq!((run.finish().code(), &*passed_on), (0, "early\n"));
        assert_eq!(rig.reasons(), ["started", "output_cut", "exited"]);
        assert_eq!(rig.listing()["state"], "exited");

        rig.write("go", "");
        wait_until("the background process to end", || !is_alive(rig.pid_in("pid")));
        assert_eq!(rig.contents("after"), "survived\n");
    }
}

#[test]
fn a_background_process_does_not_make_us_hold_a_descriptor_that_it_closed() {
    let rig = Rig::new();
    let script = r#"mkfifo fifo; cat fifo & tailspool run sh -c 'sleep 600 3>&- & echo $! >pid' 3>fifo
        wait; kill $(cat pid)"#;
    assert_eq!(rig.finish(rig.program("sh").args(["-c", script])).code(), 0);
}

#[test]
fn a_screen_is_passed_on_unchanged_and_its_text_is_there_before_a_kill() {
    let (rig, token) = (Rig::new(), fake_token(1));
    let drawn =
        format!("\x1b[?1049h\x1b[3;1Hthe\x1b[5Gpassword:\x1b[15Ghunter2\x1b[5;1H{}", &token[..14]);
    rig.write("drawn", &drawn);
    let shown = "the password: [redacted:password]\n[redacted:secret]\n";
    assert_eq!(rig.run(&["--tty"], "cat drawn").text(), drawn);
    assert_eq!(rig.recorded("stdout"), shown.as_bytes());

    let run = rig.start(&mut rig.shell(&["--tty"], "cat drawn; printf '\\033[9;1H'; sleep 600"));
    wait_until("the screen's text", || rig.recorded("stdout") == shown.repeat(2).as_bytes());
    run.signal(Signal::KILL);
    run.finish();
    assert_eq!(rig.recorded("stdout"), shown.repeat(2).as_bytes());
}
