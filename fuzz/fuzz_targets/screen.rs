//! Any bytes as a program's output, through the screen, the streamed pieces and the masker. A known
//! secret never comes out whole.
//!
//! The first byte chooses a pipe, a terminal or an agent's pieces, and the second the size of the
//! writes and of the terminal. The bytes 1 and 2 stand for the two halves of the secret.

#![no_main]

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::sync::{Arc, LazyLock};

use rustix::fs::{Mode, OFlags};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, OptionalActions, Winsize};
use serde_json::{Value, json};
use tailspool_fuzz::STREAM;
use tailspool_intake::{OnTrouble, Options, OutputMasker, Recorder, pump};
use tailspool_journal::{MemoryStore, WriterOptions};
use tailspool_mask::Rules;

const SECRET: &str = "correct-horse-battery";

static RULES: LazyLock<Arc<Rules>> = LazyLock::new(|| {
    let mut rules = Rules::builtin();
    rules.add_secret(SECRET.as_bytes()).expect("it can be masked");
    Arc::new(rules)
});

fn with_secret(bytes: &[u8]) -> Vec<u8> {
    let (first, second) = SECRET.as_bytes().split_at(SECRET.len() / 2);
    let expanded = bytes.chunks(1).map(|byte| match byte {
        [1] => first,
        [2] => second,
        _ => byte,
    });
    expanded.flatten().copied().collect()
}

fn through_pipe(input: &[u8], step: usize) -> Vec<u8> {
    let (mut masker, mut out) = (OutputMasker::new(RULES.clone()), Vec::new());
    input.chunks(step).for_each(|part| masker.push(part, &mut out));
    masker.finish(&mut out);
    out
}

/// Each write is made once the one before has been read.
fn through_terminal(input: &[u8], step: usize, size: Winsize) -> io::Result<Vec<u8>> {
    let ours = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
    pty::unlockpt(&ours)?;
    let path = pty::ptsname(&ours, Vec::new())?;
    let theirs = rustix::fs::open(&*path, OFlags::RDWR | OFlags::NOCTTY, Mode::empty())?;
    let mut settings = termios::tcgetattr(&theirs)?;
    settings.make_raw();
    termios::tcsetattr(&theirs, OptionalActions::Now, &settings)?;
    termios::tcsetwinsize(&ours, size)?;
    let (mut program, mut writes) = (Some(File::from(theirs)), input.chunks(step));
    let mut write_next = || match (&mut program, writes.next()) {
        (Some(program), Some(part)) => program.write_all(part).expect("the terminal has room"),
        _ => program = None,
    };

    let options = Options {
        writer: WriterOptions::default(),
        rules: RULES.clone(),
        on_trouble: OnTrouble::Refuse,
        notice: Box::new(|_| {}),
    };
    let recorder = Recorder::start(Arc::new(MemoryStore::new(1 << 20)), &STREAM, options);
    let (recorder, mut out) = (recorder.expect("memory does not fail"), Vec::new());
    write_next();
    pump(ours.as_fd(), &mut recorder.source("tty"), None, |raw, masked| {
        out.extend_from_slice(masked);
        if !raw.is_empty() {
            write_next();
        }
    })?;
    recorder.finish();
    Ok(out)
}

fn lines(text: &[u8]) -> Vec<&[u8]> {
    text.split(|&byte| byte == b'\n').collect()
}

/// Output that does not move about the screen keeps its lines, and JSON stays JSON.
fn check_lines(input: &[u8], out: &[u8]) {
    if input.iter().any(|byte| b"\x08\r\x1b".contains(byte)) {
        return;
    }
    assert_eq!(lines(input).len(), lines(out).len(), "{}", out.escape_ascii());
    let is_object = |line| serde_json::from_slice::<Value>(line).is_ok_and(|it| it.is_object());
    for (before, after) in lines(input).into_iter().zip(lines(out)) {
        assert!(!is_object(before) || is_object(after), "{}", after.escape_ascii());
    }
}

/// Streams a text as an agent does, and returns what a reader would join. A NUL ends a piece.
fn through_pieces(text: &str, step: usize, is_claude: bool) -> Vec<u8> {
    let line = |piece: &str| match is_claude {
        true => format!(
            r#"{{"type":"stream_event","event":{{"type":"content_block_delta","index":0,"delta":{{"type":"text_delta","text":{}}}}}}}"#,
            json!(piece)
        ),
        false => format!(
            r#"{{"type":"message","role":"assistant","content":{},"delta":true}}"#,
            json!(piece)
        ),
    };
    let input = Vec::from_iter(text.split('\0').map(line)).join("\n") + "\n";
    let out = through_pipe(input.as_bytes(), step);
    check_lines(input.as_bytes(), &out);
    let pointer = if is_claude { "/event/delta/text" } else { "/content" };
    let parsed = lines(&out).into_iter().filter_map(|it| serde_json::from_slice::<Value>(it).ok());
    let pieces = parsed.filter_map(|line| Some(line.pointer(pointer)?.as_str()?.to_owned()));
    String::from_iter(pieces).into_bytes()
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [first, size, bytes @ ..] = data else { return };
    let (input, step) = (with_secret(bytes), 1 + usize::from(*size));
    let out = match first % 4 {
        0 => {
            let out = through_pipe(&input, step);
            check_lines(&input, &out);
            out
        }
        1 => {
            let (ws_col, ws_row) = (u16::from(size % 64), u16::from(first / 4 % 16));
            let size = Winsize { ws_col, ws_row, ws_xpixel: 0, ws_ypixel: 0 };
            through_terminal(&input, step, size).expect("there is a terminal")
        }
        which => through_pieces(&String::from_utf8_lossy(&input), step, which == 3),
    };
    assert!(!String::from_utf8_lossy(&out).contains(SECRET), "{}", out.escape_ascii());
});
