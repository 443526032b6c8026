//! What goes in comes out, byte for byte and in order.

use std::collections::HashMap;

use base64::prelude::*;
use serde_json::json;
use testkit::{Sandbox, output_of, wait_until};

use super::{account_for, numbered_noise};

#[test]
fn raw_gives_back_any_bytes() {
    let sandbox = Sandbox::new();
    let mut rng = fastrand::Rng::with_seed(1);
    let random: Vec<u8> = std::iter::repeat_with(|| rng.u8(..)).take(3_000_000).collect();
    let at_the_limits =
        [65_535, 65_536, 65_537, 131_072].map(|len| "x".repeat(len) + "\n").concat();
    let inputs: [&[u8]; 8] = [
        b"",
        b"\n\n\n",
        b"caf\xe9 \xff\xfe \xe2\x82\n\0a\0\nCRLF\r\nredrawn\r\x1b[Kagain\n",
        b"no final newline",
        b"ends inside a character \xe2\x82",
        &[b'\n'; 100_000],
        at_the_limits.as_bytes(),
        &random,
    ];
    for (index, input) in inputs.into_iter().enumerate() {
        let name = format!("s{index}");
        sandbox.record(&[&name], input);
        assert!(sandbox.call(&["logs", &name, "--raw"]).exits(0).stdout == input, "input {index}");

        let mut joined = Vec::new();
        for record in sandbox.records(&[&name]) {
            match record["bytes"].as_str() {
                Some(bytes) => joined.extend(BASE64_STANDARD.decode(bytes).unwrap()),
                None => joined.extend(record["text"].as_str().unwrap().bytes()),
            }
            joined.extend(record["partial"].is_null().then_some(b'\n'));
        }
        assert!(joined == input, "input {index} as JSON");
    }
}

#[test]
fn a_100_mb_line_is_kept_whole_in_little_memory_as_linked_parts() {
    let sandbox = Sandbox::new();
    let line = "日本語 text é ".repeat(100_000_000 / 18);
    let mut recorder = sandbox.spawn(&["record", "s"]);
    recorder.write("error: ");
    recorder.write(&line);
    assert!(recorder.peak_mib() < 39, "{} MiB", recorder.peak_mib());
    assert!(recorder.finish().success());

    let raw = sandbox.call(&["logs", "s", "--raw"]).exits(0).stdout;
    assert!(raw.strip_prefix(b"error: ") == Some(line.as_bytes()));
    let parts = sandbox.records(&["s", "--from", "1500"]);
    assert!(parts.len() > 20);
    for part in parts {
        assert_eq!(part["continues"], part["seq"].as_u64().unwrap() - 1);
        assert_eq!((&part["level"], &part["bytes"]), (&json!("error"), &json!(null)));
    }
}

#[test]
fn run_passes_both_outputs_through_and_keeps_each_exactly() {
    let sandbox = Sandbox::new();
    let script = r"printf 'out\377\0\r\nend'; printf 'err\376\n' >&2; exit 7";
    let ran = sandbox.call(&["run", "--name", "s", "--", "sh", "-c", script]).exits(7);
    assert_eq!((&ran.stdout[..], &*ran.stderr), (&b"out\xff\0\r\nend"[..], "err\u{fffd}\n"));
    let raw = |source| sandbox.call(&["logs", "--raw", "--source", source]).exits(0).stdout;
    assert_eq!((raw("stdout"), raw("stderr")), (ran.stdout, b"err\xfe\n".to_vec()));
    let status = sandbox.status("s");
    assert_eq!((&status["state"], &status["exit_code"]), (&json!("exited"), &json!(7)));
}

#[test]
fn a_real_build_is_recorded_with_its_diagnostics_levels() {
    let sandbox = Sandbox::new();
    std::fs::write(sandbox.path("a.c"), "int main(void) { int unused; return missing; }\n")
        .unwrap();
    sandbox.call(&["run", "--", "cc", "-Wall", "-fdiagnostics-color=always", "a.c"]).exits(1);
    let found = sandbox.records(&["--level", "warn", "--source", "stderr"]);
    let levels: Vec<_> = found.iter().map(|record| record["level"].as_str().unwrap()).collect();
    assert!(
        levels.contains(&"error") && levels.contains(&"warn") && levels.len() == 2,
        "{found:?}"
    );
}

#[test]
fn eight_processes_make_one_dense_sequence_and_each_keeps_its_order() {
    let sandbox = Sandbox::new();
    let input = |writer| {
        let long = |number| format!("{writer} {number} {}\n", "long ".repeat(30_000));
        let short = |number| format!("{writer} {}", numbered_noise(number..=number));
        (1..=6000).map(|n| if n % 1000 == 0 { long(n) } else { short(n) }).collect::<String>()
    };
    std::thread::scope(|scope| {
        for writer in 0..8 {
            let sandbox = &sandbox;
            scope.spawn(move || {
                let mut recorder = sandbox.spawn(&["record", "s", "--max-size", "32MiB"]);
                input(writer).as_bytes().chunks(1500).for_each(|chunk| recorder.write(chunk));
                assert!(recorder.finish().success());
            });
        }
    });

    let records = sandbox.records(&["s"]);
    assert_eq!(account_for(&records), records.len() as u64);
    let (mut open, mut outputs) = (HashMap::new(), vec![String::new(); 8]);
    for record in &records {
        let earlier = record["continues"].as_u64().map(|seq| open.remove(&seq).unwrap());
        let line = earlier.unwrap_or_else(String::new) + record["text"].as_str().unwrap();
        if record["partial"] == true {
            open.insert(record["seq"].as_u64().unwrap(), line);
        } else {
            outputs[line[..1].parse::<usize>().unwrap()] += &(line + "\n");
        }
    }
    assert!((0..8).all(|writer| outputs[writer] == input(writer)));
    sandbox.call(&["verify"]).exits(0);
}

#[test]
fn a_pause_splits_neither_a_character_nor_the_class_of_a_line() {
    let sandbox = Sandbox::new();
    let mut recorder = sandbox.spawn(&["record", "s"]);
    recorder.write(b"{\"level\":\"warn\",\"msg\":\"caf\xc3");
    wait_until("the first part", || sandbox.status("s")["last_seq"] == 1);
    recorder.write(b"\xa9\"}\n");
    assert!(recorder.finish().success());
    let records = sandbox.records(&["s"]);
    assert_eq!(records[1]["text"], "é\"}");
    assert!(records.iter().all(|part| part["level"] == "warn" && part["content"] == true));
}

#[test]
fn an_event_keeps_its_fields_and_moves_those_that_do_not_fit_into_its_text() {
    let sandbox = Sandbox::new();
    let huge = format!("huge={}", "\"".repeat(70_000));
    let call = ["event", "s", "deployed", "v2 is out", "--level", "warn", "--field", "env=a=b"];
    output_of(sandbox.command(&call).args(["--field", &huge]), b"").exits(0);
    let mut parts = sandbox.records(&["s"]);
    let text: String =
        parts.iter_mut().map(|part| part["text"].take().as_str().unwrap().to_owned()).collect();
    assert_eq!(text, format!("v2 is out {huge}"));
    parts[0]["time"].take();
    let expected = json!({"kind": "event", "seq": 1, "time": null, "source": "user", "level": "warn",
        "reason": "deployed", "text": null, "partial": true, "fields": {"env": "a=b"}});
    assert_eq!(parts[0], expected);
}
