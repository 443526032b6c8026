//! Selecting, cursors, budgets and exports.

use std::fs;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tailspool_journal::{Batch, Encoder, FileStore, Record, Store, WriterOptions};
use testkit::{Sandbox, output_of};

use super::{gaps, numbered_noise};

/// Writes lines with times of our choosing, in seconds.
fn append_at(sandbox: &Sandbox, stream: &str, lines: &[(i64, &str)]) {
    let mut batch = Batch::default();
    for &(seconds, text) in lines {
        let time = seconds * 1_000_000;
        assert!(batch.push(&Record {
            time,
            source: "test",
            text: text.as_bytes(),
            ..Record::default()
        }));
    }
    let store = FileStore::new(sandbox.path("store"));
    let writer = store.open_writer(&stream.parse().unwrap(), &WriterOptions::default()).unwrap();
    writer.append(&Encoder::fast().encode(&batch)).unwrap();
    writer.close().unwrap();
}

#[test]
fn the_last_two_lines_of_line_event_line_bring_the_event() {
    let sandbox = Sandbox::new();
    sandbox.record(&["s"], "earlier\none\n");
    sandbox.call(&["event", "s", "note", "between", "--field", "k=two words"]).exits(0);
    sandbox.record(&["s"], "two\n");
    assert_eq!(sandbox.logs(&["s", "-n", "2"]), "one\n[note] between k=\"two words\"\ntwo\n");
    assert_eq!(sandbox.logs(&["s", "-n", "2", "--raw"]), "one\ntwo\n");
    assert_eq!(sandbox.logs(&["s", "-n", "0"]), "");
    assert_eq!(sandbox.logs(&["s", "--from", "4"]), "two\n");
}

#[test]
fn a_cursor_neither_skips_nor_repeats_when_times_repeat_or_step_back() {
    let sandbox = Sandbox::new();
    for lines in [
        [(50, "same"), (50, "same")],
        [(50, "same"), (20, "back")],
        [(10, "further"), (50, "same")],
    ] {
        append_at(&sandbox, "s", &lines);
        let expected = lines.map(|(_, text)| format!("{text}\n")).concat();
        assert_eq!(sandbox.logs(&["s", "--cursor-file", "cursor", "-n", "2"]), expected);
        assert_eq!(sandbox.logs(&["s", "--cursor-file", "cursor", "-n", "2"]), "");
    }
    let since = sandbox.logs(&[
        "s",
        "--since",
        "1970-01-01T00:00:50Z",
        "--until",
        "1970-01-01T00:00:50Z",
        "-t",
    ]);
    assert_eq!(since, "1970-01-01T00:00:20.000000Z back\n1970-01-01T00:00:10.000000Z further\n");
}

#[test]
fn a_cursor_from_a_stream_that_was_made_again_gets_replaced_once() {
    let sandbox = Sandbox::new();
    let read = || sandbox.records(&["s", "--cursor-file", "cursor"]);
    sandbox.record(&["s"], "old\n");
    read();
    sandbox.call(&["rm", "s"]).exits(0);
    sandbox.record(&["s"], "new\nnewer\n");
    let records = read();
    assert_eq!(
        (gaps(&records[..1]), &records[1]["text"]),
        (vec![("replaced", Some(0))], &json!("new"))
    );
    assert_eq!((records.len(), read().len()), (3, 0));
}

#[test]
fn filters_combine_and_context_is_set_off() {
    let sandbox = Sandbox::new();
    sandbox.record(
        &["s", "--plain-logs"],
        "DEBUG a\nplain\nERROR Boom\r\nx\ny\nz\nWARN boom again\n{\"a\":1}\n",
    );
    assert_eq!(sandbox.logs(&["s", "--level", "warn"]), "ERROR Boom\r\nWARN boom again\n");
    assert!(sandbox.logs(&["s", "--level", "info"]).starts_with("plain\n"));
    assert_eq!(sandbox.logs(&["s", "--grep", "boom$", "-i"]), "ERROR Boom\r\n");
    let around = sandbox.logs(&["s", "--grep", "(?i)boom", "-C", "1"]);
    assert_eq!(around, "plain\nERROR Boom\r\nx\n--\nz\nWARN boom again\n{\"a\":1}\n");
    assert_eq!(sandbox.logs(&["s", "--source", "stdout"]), "");
    let content: Vec<_> =
        sandbox.records(&["s"]).iter().map(|record| record["content"] == true).collect();
    assert_eq!(content.iter().position(|&content| content), Some(7));
}

#[test]
fn a_search_finds_a_match_that_spans_two_parts() {
    let sandbox = Sandbox::new();
    let line = format!("{}<{}>{}\n", "a".repeat(63_500), "b".repeat(4094), "c".repeat(70_000));
    sandbox.record(&["s"], format!("before\n{line}after\n"));
    assert!(sandbox.logs(&["s", "--grep", "<b+>"]) == line);
    assert_eq!(sandbox.logs(&["s", "--grep", "^[bc]+$|b$"]), "");
}

#[test]
fn several_streams_are_merged_by_time_and_named() {
    let sandbox = Sandbox::new();
    append_at(&sandbox, "a", &[(1, "one"), (4, "four")]);
    append_at(&sandbox, "b", &[(2, "two"), (3, "three")]);
    assert_eq!(
        sandbox.logs(&["a", "b", "--cursor-file", "c"]),
        "a | one\nb | two\nb | three\na | four\n"
    );
    append_at(&sandbox, "b", &[(5, "five")]);
    let news = sandbox.records(&["a", "b", "--cursor-file", "c"]);
    assert_eq!((news.len(), &news[0]["stream"]), (1, &json!("b")));
}

#[test]
fn max_bytes_holds_as_printed_and_the_pieces_join_to_the_original() {
    let sandbox = Sandbox::new();
    let input = format!("short\n{}\n{}end", "\"\\\u{1}é日😀".repeat(6000), numbered_noise(1..=200));
    sandbox.record(&["s"], &input);
    for format in ["--json", "--raw"] {
        let mut joined = String::new();
        loop {
            let ran = sandbox
                .call(&["logs", "s", format, "--max-bytes", "9000", "--cursor-file", &format[2..]])
                .exits(0);
            assert!(!ran.stdout.is_empty() && ran.stdout.len() <= 9000);
            match format {
                "--raw" => joined += ran.text(),
                _ => joined.extend(ran.json().iter().flat_map(|record| {
                    [
                        record["text"].as_str().unwrap(),
                        if record["partial"] == true { "" } else { "\n" },
                    ]
                })),
            }
            if !ran.stderr.contains("stopped at --max-bytes") {
                break;
            }
        }
        assert!(joined == input, "{format}");
    }
    assert!(sandbox.logs(&["s", "--max-bytes", "100", "-t", "--from", "2"]).len() <= 100);
    sandbox.call(&["logs", "s", "--json", "--max-bytes", "10"]).exits(2);
}

#[test]
fn an_export_ends_in_a_manifest_that_vouches_for_all_before_it() {
    let sandbox = Sandbox::new();
    sandbox.record(&["s", "--max-size", "1MiB"], numbered_noise(1..=50_000) + "unfinished");
    let status = sandbox.status("s");
    let (first, last) =
        (status["first_seq"].as_u64().unwrap(), status["last_seq"].as_u64().unwrap());
    for file in ["out.ndjson", "out.txt"] {
        let ran = sandbox.call(&["export", "s", "-o", file]).exits(0);
        assert!(ran.stdout.is_empty() && ran.stderr.contains("1 gap"));
        let text = fs::read_to_string(sandbox.path(file)).unwrap();
        let (body, manifest) = text.split_at(text.trim_end().rfind('\n').unwrap() + 1);
        let expected = json!({"kind": "manifest", "stream": "s", "first_seq": first, "last_seq": last,
            "count": last - first + 1, "sha256": format!("{:x}", Sha256::digest(body)),
            "gaps": [{"reason": "retention", "count": 1, "lost": first - 1}]});
        assert_eq!(
            serde_json::from_str::<Value>(manifest.trim_start_matches("# ")).unwrap(),
            expected
        );
        match body.split_once('\n').unwrap() {
            (gap, lines) if file == "out.txt" => {
                assert!(gap.starts_with("[gap] ") && lines == sandbox.logs(&["s"]))
            }
            _ => assert!(body == sandbox.logs(&["s", "--json"])),
        }
    }
    sandbox.call(&["export", "nothing", "-o", "out.txt"]).exits(1);
    assert!(fs::metadata(sandbox.path("out.txt")).unwrap().len() > 1000);
}

#[test]
fn a_cursor_stops_at_until_and_does_not_pass_what_a_later_call_wants() {
    let sandbox = Sandbox::new();
    append_at(&sandbox, "s", &[(1, "one")]);
    append_at(&sandbox, "s", &[(5, "five"), (6, "six")]);
    let until = |time| sandbox.logs(&["s", "--cursor-file", "cursor", "--until", time]);
    assert_eq!(until("1970-01-01T00:00:03Z"), "one\n");
    assert_eq!(until("1970-01-01T00:00:06Z"), "five\n");
    assert_eq!(until("now"), "six\n");
}

#[test]
fn what_a_format_leaves_out_does_not_count_as_progress_within_max_bytes() {
    let sandbox = Sandbox::new();
    sandbox.call(&["event", "s", "first"]).exits(0);
    sandbox.record(&["s"], "x".repeat(20_000));
    assert_eq!(sandbox.logs(&["s", "--raw", "--max-bytes", "8000"]).len(), 8000);
}

#[test]
fn an_export_to_the_path_of_stdout_adds_to_it() {
    let sandbox = Sandbox::new();
    sandbox.record(&["s"], "one\n");
    let script =
        "echo earlier > all; tailspool export s --format text -o /dev/stdout >> all; cat all";
    let ran = output_of(sandbox.program("sh").args(["-c", script]), b"").exits(0);
    assert!(ran.text().starts_with("earlier\none\n# {"), "{}", ran.text());
}

#[test]
fn a_search_of_many_blocks_finds_what_it_finds_line_by_line() {
    let sandbox = Sandbox::new();
    let long = format!("{}needle{}\n", "x".repeat(65_533), "y".repeat(70_000));
    let rare = ["needle\n", "a needle\r\n", "needles\n", "\n", "épée needle\n", &long, "NEEDLE\n"];
    let input: String = (0..)
        .zip(rare)
        .map(|(n, line)| super::numbered_noise(n * 9000 + 1..=(n + 1) * 9000) + line)
        .collect();
    std::fs::write(sandbox.path("input"), &input).unwrap();
    let from_file = std::fs::File::open(sandbox.path("input")).unwrap();
    assert!(sandbox.command(&["record", "s"]).stdin(from_file).status().unwrap().success());

    for (pattern, expected) in [
        ("needle", &[0, 1, 2, 4, 5][..]),
        (r"\Aneedle\z", &[0]),
        (r"\r$", &[1]),
        (r"(?-m)needles$", &[2]),
        ("^$", &[1, 3]),
        (r"\bépée\b", &[4]),
        ("xneedley", &[5]),
        ("(?i)^needle$", &[0, 6]),
        (r"needles\n", &[]),
    ] {
        let expected: String = expected.iter().map(|&index| rare[index]).collect();
        assert!(sandbox.logs(&["s", "--raw", "--grep", pattern]) == expected, "{pattern}");
    }
    assert!(
        sandbox.logs(&["s", "--raw", "--grep", "^NEEDLE", "-C", "4000"]).lines().count() == 4001
    );
    assert!(sandbox.logs(&["s", "--raw"]) == input);
}
