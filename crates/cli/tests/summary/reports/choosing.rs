//! Which format, which run, and what is missing of it.

use std::fs;

use testkit::Sandbox;
use testkit::scripted::{prompt, short_session};

use super::{report, run_printing};
use crate::summary;

const FORMATS: [&str; 3] = ["html", "markdown", "atif"];

#[test]
fn the_extension_chooses_the_format_and_an_unknown_one_writes_nothing() {
    let sandbox = Sandbox::new();
    run_printing(&sandbox, &short_session());
    for (files, format) in [
        (&["a.html", "A.HTM"][..], "html"),
        (&["a.md"], "markdown"),
        (&["a.atif.json"], "atif"),
        (&["a.txt", "a.log"], "text"),
        (&["a.ndjson", "a.jsonl", "a.json", "a", ".a"], "ndjson"),
    ] {
        for file in files {
            sandbox.call(&["export", "-o", file]).exits(0);
            let written = fs::read_to_string(sandbox.path(file)).unwrap();
            assert_eq!(written, report(&sandbox, format, &[]), "{file}");
        }
    }
    for (file, advice) in [("a.pdf", "give --format"), ("a.ndjson.zst", "pipe the output")] {
        assert!(sandbox.call(&["export", "s", "-o", file]).exits(2).stderr.contains(advice));
        assert!(!sandbox.path(file).exists());
        sandbox.call(&["export", "s", "-o", file, "--format", "ndjson"]).exits(0);
    }
}

#[test]
fn a_flag_that_would_have_no_effect_is_refused() {
    let sandbox = Sandbox::new();
    run_printing(&sandbox, &short_session());
    for flags in [
        "-o a.html --grep x",
        "-o a.md -n 5",
        "-o a.html --max-bytes 1MiB",
        "-o a.md --max-bytes 100",
        "-o a.ndjson --at 1",
        "-o a.html --at 999",
    ] {
        sandbox.call(&Vec::from_iter(["export", "s"].into_iter().chain(flags.split(' ')))).exits(2);
    }
    sandbox.call(&["export", "absent", "-o", "a.html"]).exits(1);
    assert!(!sandbox.path("a.html").exists());
}

#[test]
fn a_report_is_of_the_last_run_or_of_the_one_that_holds_a_record() {
    let sandbox = Sandbox::new();
    let asked = ["Monday's task", "Tuesday's task", "Wednesday's task"];
    let seqs = asked.map(|task| {
        run_printing(&sandbox, &[prompt(task)]);
        summary(&sandbox, "s")["last_seq"].to_string()
    });
    for format in FORMATS {
        for (run, flags) in [&["--at", &seqs[0]][..], &["--at", &seqs[1]], &[]].iter().enumerate() {
            let report = report(&sandbox, format, flags);
            assert_eq!(asked.map(|it| report.contains(it)), [0, 1, 2].map(|it| it == run));
        }
    }
}

#[test]
fn what_retention_took_is_a_gap_in_each() {
    let sandbox = Sandbox::new();
    sandbox.record(&["s", "--max-size", "1MiB"], testkit::noise(6 << 20));
    let lost = summary(&sandbox, "s")["gaps"][0]["lost"].as_u64().unwrap();
    let words = format!("{},{:03} records were removed by retention", lost / 1000, lost % 1000);
    for format in FORMATS {
        assert!(report(&sandbox, format, &[]).contains(&words), "{format}");
    }
}
