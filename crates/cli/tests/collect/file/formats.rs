//! Containers' formats, and text as people have it.

use serde_json::{Value, json};
use testkit::Sandbox;

use super::*;

fn collected(contents: impl AsRef<[u8]>, args: &[&str]) -> Vec<Value> {
    let sandbox = Sandbox::new();
    append(&sandbox, "f", contents);
    once(&sandbox, &[&["f"], args].concat());
    sandbox.records(&["f"])
}

fn columns(records: &[Value], keys: &[&str]) -> Value {
    records
        .iter()
        .map(|record| keys.iter().map(|&key| record[key].clone()).collect::<Value>())
        .collect()
}

const CRI: &str = "\
2026-03-04T10:15:02.120331987Z stdout P one \n\
2026-03-04T10:15:02.1Z stderr F ERROR other\n\
2026-03-04T11:15:03+01:00 stdout F line\n\
not an entry\n\
2026-03-04T10:15:04Z stdout F\n\
2026-13-04T10:15:05Z stdout F no such month\n\
2026-03-04T11:15:06.5+01:00 stdout F é\n";

#[test]
fn cri_lines_are_rejoined_and_keep_their_times() {
    let expected = json!([
        ["2026-03-04T10:15:02.100000Z", "stderr", "error", "ERROR other"],
        ["2026-03-04T10:15:02.120331Z", "stdout", null, "one line"],
        ["2026-03-04T10:15:03.000000Z", "f", null, "not an entry"],
        ["2026-03-04T10:15:04.000000Z", "stdout", null, ""],
        ["2026-03-04T10:15:04.000000Z", "f", null, "2026-13-04T10:15:05Z stdout F no such month"],
        ["2026-03-04T10:15:06.500000Z", "stdout", null, "é"],
    ]);
    assert_eq!(columns(&collected(CRI, &[]), &["time", "source", "level", "text"]), expected);
    let as_text = collected(CRI, &["--format", "text"]);
    assert!(as_text.iter().map(|record| &record["text"]).eq(CRI.lines()));
}

fn docker() -> String {
    let entry = |log: &str, stream: &str, second: u32| {
        let (log, time) = (json!(log), format!("2026-03-04T10:15:0{second}.5Z"));
        format!("{{\"log\":{log},\"stream\":\"{stream}\",\"attrs\":{{}},\"time\":\"{time}\"}}\n")
    };
    let foreign =
        "{\"log\":\"x\",\"stream\":\"stdout\",\"time\":\"2026-03-04T10:15:09Z\",\"n\":1}\n";
    entry("one \"", "stdout", 1)
        + &entry("tty\r\n", "stderr", 2)
        + foreign
        + &entry("é\n", "stdout", 3)
}

#[test]
fn docker_lines_are_rejoined_and_other_json_is_kept_whole() {
    let expected = json!([
        ["2026-03-04T10:15:02.500000Z", "stderr", "tty"],
        ["2026-03-04T10:15:02.500000Z", "f", docker().lines().nth(2)],
        ["2026-03-04T10:15:01.500000Z", "stdout", "one \"é"],
    ]);
    assert_eq!(columns(&collected(docker(), &[]), &["time", "source", "text"]), expected);
}

#[test]
fn a_text_file_that_quotes_an_entry_stays_text_unless_told_otherwise() {
    let text = "a\nb\n2026-03-04T10:15:04Z stdout F c\n";
    assert_eq!(collected(text, &[])[2]["text"], "2026-03-04T10:15:04Z stdout F c");
    assert_eq!(collected(text, &["--format", "cri"])[2]["text"], "c");
}

#[test]
fn files_as_people_have_them_read_as_clean_ones() {
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{text}").encode_utf16().flat_map(bytes).collect::<Vec<_>>()
    };
    let plain = "WARN é 😀 ਊ\n\n{\"level\":\"info\",\"msg\":\"the last ends in gh\"}\nhigh gh\n";
    let keys = ["source", "level", "content", "text"];
    for clean in [plain, CRI, &docker()] {
        let (expected, crlf) =
            (columns(&collected(clean, &[]), &keys), clean.replace('\n', "\r\n"));
        for (what, variant) in [
            ("BOM", format!("\u{feff}{clean}").into_bytes()),
            ("CRLF", crlf.clone().into()),
            ("UTF-16 LE", utf16(&crlf, u16::to_le_bytes)),
            ("UTF-16 BE", utf16(clean, u16::to_be_bytes)),
            ("no final newline", clean.trim_end().into()),
        ] {
            assert_eq!(columns(&collected(variant, &[]), &keys), expected, "{what}");
        }
    }
}

#[test]
fn any_bytes_and_any_length_are_kept_exactly() {
    let mut rng = fastrand::Rng::with_seed(1);
    let noise = (0..300_000).map(|_| rng.u8(..)).filter(|&byte| byte != b'\r');
    let long = "é ".repeat(1_000_000);
    let text = [b"start\n".to_vec(), noise.collect(), format!("\n{long}\nend\n").into()].concat();
    let fragments = long.as_bytes().chunks(16_384).map(|text| ("P", text)).chain([("F", &b""[..])]);
    let entry = |(tag, text): (&str, &[u8])| {
        [format!("2026-03-04T10:15:04Z stdout {tag} ").as_bytes(), text, b"\n"].concat()
    };
    let line = format!("{long}\n").into_bytes();
    for (contents, expected) in [
        (text.clone(), &text),
        (fragments.flat_map(entry).collect(), &line),
        (entry(("F", long.as_bytes())), &line),
    ] {
        let sandbox = Sandbox::new();
        append(&sandbox, "f", contents);
        once(&sandbox, &["f", "--no-mask"]);
        assert!(sandbox.call(&["logs", "f", "--raw"]).exits(0).stdout == *expected);
    }
}

#[test]
fn a_line_that_one_run_found_half_written_is_finished_by_the_next() {
    let whole = [("f", "one é gh ost\n"), ("g", "2026-03-04T10:15:04Z stdout F one é gh ost\n")];
    for (name, line) in whole {
        let sandbox = Sandbox::new();
        append(&sandbox, name, line);
        for piece in line.as_bytes().chunks(3) {
            append(&sandbox, name, piece);
            try_once(&sandbox, &[name]).exits(0);
        }
        assert_eq!(sandbox.logs(&[name, "--raw"]), "one é gh ost\n".repeat(2));
    }
}

#[test]
fn half_an_entry_is_left_for_later_aloud_and_kept_as_text_once_it_is_old() {
    let (sandbox, half) = (Sandbox::new(), r#"{"log":"cut sho"#);
    append(&sandbox, "f", r#"{"time":"2026-03-04T10:15:04Z","stream":"stdout","log":"a\n"}"#);
    append(&sandbox, "f", format!("\n{half}"));
    let notice = try_once(&sandbox, &["f"]).exits(0).stderr;
    assert!(notice.contains("is incomplete"), "{notice}");
    assert_eq!(texts(&sandbox, "f"), ["a"]);
    fs::File::open(sandbox.path("f")).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    once(&sandbox, &["f"]);
    assert_eq!(texts(&sandbox, "f"), ["a", half]);
}
