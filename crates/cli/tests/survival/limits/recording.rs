//! The store and the supervisor.

use std::fs;

use serde_json::Value;
use testkit::{TestServer, unique_loopback};
use tracing_subscriber::prelude::*;

use super::{CapMib, KIB, MIB, Trial, number};

/// The lines that were stored, and those that the gaps of this reason count. There is no other gap.
#[track_caller]
fn stored_and_lost(records: &[Value], reason: &str) -> (usize, usize) {
    let of_kind = |kind| records.iter().filter(move |record| record["kind"] == kind);
    assert!(of_kind("gap").all(|gap| gap["reason"] == reason));
    (of_kind("line").count(), of_kind("gap").map(|gap| number(&gap["lost"])).sum())
}

#[test]
fn stream_size() {
    let trial = Trial::new(256 * MIB, CapMib(32));
    trial.is_the_default("record", "--max-size");
    let records =
        trial.json("noise 49500000 | tailspool record s --max-size 1M; tailspool logs s --json");
    let (stored, lost) = stored_and_lost(&records, "retention");
    assert!(stored > 5000 && stored + lost == 500_000, "{stored} {lost}");
    assert!(trial.number("du -sB1 store/streams/s | cut -f1") <= MIB);
}

#[test]
fn least_stream_size() {
    let trial = Trial::new(MIB, CapMib(32));
    trial.prints("tailspool record s --max-size $LIMIT");
    trial.refuses("tailspool record s --max-size $((LIMIT - 1))", 2, "1MiB");
}

#[test]
fn age() {
    let trial = Trial::new(1, CapMib(32));
    let records = trial.json(
        "seq 3 | tailspool record idle --max-age ${LIMIT}s
         seq 3 | tailspool record s --max-age 1s; sleep 1.1; tailspool record s
         tailspool logs s --json",
    );
    assert_eq!(stored_and_lost(&records, "retention"), (0, 3));
    trial.prints("tailspool prune");
    assert!(trial.sandbox.status("idle").is_null());
}

#[test]
fn store_size() {
    let trial = Trial::new(4096 * MIB, CapMib(32));
    trial.is_the_default("prune", "--max-store-size");
    let left = trial.prints(
        "for name in c a b; do noise 2000000 | tailspool record $name; done
         echo 'max_store_size = \"2500KiB\"' > config; tailspool prune --config config >&2
         ls store/streams",
    );
    assert_eq!(left, "a\nb\n");
}

#[test]
fn record_text() {
    let trial = Trial::new(64 * KIB, CapMib(32));
    let records = trial.json(
        "{ letters $LIMIT; echo; letters $((LIMIT + 1)); echo; } > input
         tailspool record s < input; tailspool logs s --json",
    );
    let lengths =
        Vec::from_iter(records.iter().map(|record| record["text"].as_str().unwrap().len()));
    assert_eq!(lengths, [trial.limit, trial.limit, 1]);
    assert_eq!(records[2]["continues"], 2);

    // One line of twice the cap, through each way of writing and reading it.
    trial.prints(
        "letters 64M > input; echo end >> input
         tailspool run --name run -- cat input | cmp - input
         tailspool collect file input --name file --once
         tailspool logs run --raw | cmp - input
         tailspool logs file --raw --grep xend | cmp - input
         tailspool summary run > /dev/null; tailspool export run -o export",
    );
}

#[test]
fn rest_of_a_record() {
    let trial = Trial::new(4 * KIB, CapMib(32));
    let mut event = trial.json(
        "tailspool event s r --field a=$(letters $((LIMIT / 2))) --field b=$(letters $LIMIT)
         tailspool logs s --json",
    );
    let text = event[0]["text"].take();
    assert!(text.as_str().unwrap().contains(&"x".repeat(trial.limit)));
    assert!(event[0]["fields"]["a"].is_string() && event[0].to_string().len() <= trial.limit);
}

#[test]
fn names() {
    Trial::new(200, CapMib(32)).refuses_past("tailspool record $(letters $N)", 2, "200");

    let trial = Trial::new(200, CapMib(64));
    let (server, long) = (trial.serve(), "x".repeat(trial.limit + 1));
    let event = serde_json::json!({"kind": "event", "source": long, "reason": long, "text": ""});
    server.append("s", [event]);
    let stored = &server.records("s", "")[0];
    assert!(stored["source"] == long[1..] && stored["reason"] == long[1..], "{stored}");
}

#[test]
fn labels() {
    let trial = Trial::new(16 * KIB, CapMib(32));
    trial.prints("tailspool record s --label k=$(letters $((LIMIT - 16)))");
    trial.refuses("tailspool record t --label k=$(letters $LIMIT)", 1, "labels");
}

#[test]
fn queue() {
    let trial = Trial::new(1536 * KIB, CapMib(32));
    // The lock is let go once all the input has been read.
    let records = trial.json(
        "tailspool record s; mkfifo input
         tailspool record s < input & exec 3> input
         until [ -e store/streams/s/writer.*.append ]; do sleep 0.01; done
         exec 4< store/streams/s/head; flock 4
         noise 49500000 >&3; exec 4<&- 3>&-
         wait $! || [ $? = 1 ]; tailspool logs s --json",
    );
    let (stored, lost) = stored_and_lost(&records, "overflow");
    assert_eq!(stored + lost, 500_000);
    // What the pipe still held is stored too.
    assert!((trial.limit / 2..trial.limit + 1200 * KIB).contains(&(stored * 100)), "{stored}");
}

#[test]
fn stuck_store() {
    let trial = Trial::new(2, CapMib(32));
    let began = std::time::Instant::now();
    let printed = trial.number(
        "noise 49500000 > input
         tailspool run --name s -- flock store/streams/s/head cat input | wc -l",
    );
    assert!(began.elapsed().as_secs() >= trial.limit as u64);
    let (stored, lost) = stored_and_lost(&trial.sandbox.records(&["s"]), "overflow");
    // A line that waited for its end while the command was held is two records.
    assert!(printed == 500_000 && lost > 0 && stored + lost >= printed, "{stored} {lost}");
}

#[test]
fn verify_findings() {
    let trial = Trial::new(100, CapMib(32));
    let mut recorder = trial.sandbox.spawn(&["record", "s"]);
    let mut follower = trial.sandbox.spawn(&["logs", "s", "-f"]);
    let mut lines = follower.stdout_lines();
    for line in ["hit\n", "spared\n"].iter().cycle().take(2 * trial.limit + 20) {
        recorder.write(line);
        lines.next().unwrap();
    }
    recorder.finish();
    let ran = trial.run("LC_ALL=C sed -i 's/hit$/HIT/' store/streams/s/*.seg; tailspool verify");
    let ran = ran.exits(1);
    let findings = ran.text().lines().filter(|line| line.starts_with(' '));
    assert_eq!(findings.count(), trial.limit, "{}", ran.text());
}

#[test]
fn small_files() {
    let trials = [
        (Trial::new(4 * MIB, CapMib(96)), "--config"),
        (Trial::new(16 * MIB, CapMib(64)), "--cursor-file"),
    ];
    for (trial, flag) in trials {
        trial.sandbox.record(&["s"], "line\n");
        let words = format!("larger than {}MiB", trial.limit / MIB);
        trial.refuses_past(
            &format!("letters $N ' ' > file; tailspool logs s {flag} file"),
            2,
            &words,
        );
        trial.refuses(&format!("tailspool logs s {flag} /dev/zero"), 2, &words);
    }

    let trial = Trial::new(64 * KIB, CapMib(32));
    // With nothing to send, it asks no server.
    let ship = format!("tailspool ship --all --to http://{}:1 --token-file", unique_loopback());
    trial.refuses_past(&format!("letters $N > file; {ship} file"), 2, "one word");
    trial.refuses(&format!("{ship} /dev/zero"), 2, "one word");
}

#[test]
fn started_arguments() {
    let trial = Trial::new(2 * KIB, CapMib(32));
    let records = trial.json("tailspool run -- true $(seq 50000); tailspool logs --json");
    let kept = records[0]["fields"]["args"].as_str().unwrap().len();
    assert!((trial.limit / 2..=trial.limit).contains(&kept), "{kept}");
}

#[test]
fn diagnosed_output() {
    let trial = Trial::new(64 * KIB, CapMib(32));
    let outcome = |after: usize| {
        let script = format!(
            "{{ letters 64M; echo; echo 'Error: Invalid API key'; letters {after}; echo; }} > output
             tailspool run --quiet --result-file result -- sh -c 'cat output; exit 1' || cat result"
        );
        trial.json(&script)[0]["outcome"].clone()
    };
    assert_eq!([outcome(trial.limit - KIB), outcome(trial.limit)], ["gave_up", "failed"]);
}

#[test]
fn result_file() {
    let trial = Trial::new(4 * KIB, CapMib(32));
    let result = trial.prints(
        "printf '[[signatures]]\\nname = \"%s\"\\nclass = \"fatal\"\\npattern = \"boom\"\\nadvice = \"%s\"' \
           $(letters $LIMIT) $(letters $LIMIT) > config
         tailspool run --config config --quiet --result-file result -- sh -c 'echo boom; exit 1' || cat result",
    );
    assert!(result.len() <= trial.limit && result.contains("gave_up"), "{result}");
    serde_json::from_str::<Value>(&result).unwrap();
}

#[test]
fn output_after_the_end() {
    let trial = Trial::new(2, CapMib(32));
    let events = trial.json(
        "tailspool run --quiet --max-size 1M -- sh -c 'yes & echo $! > pid'
         kill $(cat pid) || true; tailspool logs --json --source supervisor | grep -v retention",
    );
    assert!(events.iter().any(|event| event["reason"] == "output_cut"), "{events:?}");
}

#[test]
fn memory_outbox() {
    let trial = Trial::new(32 * MIB, CapMib(96));
    let server = TestServer::new();
    // The server is away until the command has printed all, in lines of 60,000 bytes.
    let ran = trial.run(&format!(
        "head -c $((LIMIT * 5 / 4 / 45000 * 45000)) /dev/urandom | base64 -w 60000 > input; wc -l < input
         kill -STOP {0}
         TAILSPOOL_TOKEN={1} tailspool run --dir /dev/null/store --name s --quiet --no-mask \
           --ship {2} --ship-wait 90s -- sh -c 'cat input; kill -CONT {0}'",
        server.process.child.id(),
        server.token,
        server.url
    ));
    let written: usize = ran.exits(0).text().trim().parse().unwrap();
    let records = server.sandbox.records(&["s"]);
    let (_, lost) = stored_and_lost(&records, "retention");
    let whole = records.iter().filter(|it| it["kind"] == "line" && it["partial"].is_null()).count();
    assert!(lost > 0 && whole + lost >= written && whole > written / 2, "{whole} {lost} {written}");
}

/// The test runs itself again, to be a program of its own under the cap.
#[test]
fn layer_queue() {
    const EVENTS: usize = 20_000;
    if std::env::var_os("IS_LOGGING").is_some() {
        let builder = tailspool::Layer::builder("s").when_full(tailspool::WhenFull::Drop);
        let (layer, _guard) = builder.build().unwrap();
        let _default = tracing_subscriber::registry().with(layer).set_default();
        let head = fs::File::open("store/streams/s/head").unwrap();
        head.lock().unwrap();
        let message = "x".repeat(8 * KIB);
        (0..EVENTS).for_each(|_| tracing::info!("{message}"));
        return head.unlock().unwrap();
    }
    let trial = Trial::new(4 * MIB, CapMib(64));
    let test = std::env::current_exe().unwrap();
    trial.prints(&format!("IS_LOGGING=1 '{}' ::layer_queue", test.display()));
    let (stored, lost) = stored_and_lost(&trial.sandbox.records(&["s"]), "overflow");
    assert_eq!(stored + lost, EVENTS);
    assert!((trial.limit / 4..4 * trial.limit).contains(&(stored * 8 * KIB)), "{stored}");
}
