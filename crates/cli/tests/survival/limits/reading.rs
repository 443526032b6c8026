//! `logs`, `summary` and text files.

use serde_json::json;

use super::{CapMib, KIB, MIB, Trial};

#[test]
fn match_across_parts() {
    let trial = Trial::new(4 * KIB, CapMib(32));
    // All but the match's last byte is in the first part.
    let finds = |length: usize| {
        let script = format!(
            "{{ letters $((65537 - {length})); printf '<'; letters $(({length} - 2)) y; echo '>'; }} > input
             tailspool record s{length} < input; tailspool logs s{length} --grep '<y*>'"
        );
        !trial.prints(&script).is_empty()
    };
    assert!(finds(trial.limit) && !finds(2 * trial.limit));
}

#[test]
fn conversation_line() {
    let trial = Trial::new(16 * MIB, CapMib(96));
    let shown = |length: usize| {
        trial.prints(&format!(
            r#"{{ printf '{{"type":"assistant","message":{{"role":"assistant","content":[{{"type":"tool_use","id":"t","name":"Write","input":{{"content":"'
                 letters {length}; echo '"}}}}]}}}}'; }} | tailspool record s{length}
               tailspool logs s{length} --color never > shown; head -c 20 shown"#
        ))
    };
    assert!(shown(trial.limit - MIB).starts_with("→ Write"));
    assert!(shown(8 * trial.limit).starts_with(r#"{"type":"assistant""#));
}

/// So many errors, of which no two are alike.
fn record_errors(trial: &Trial, stream: &str, count: usize) {
    trial.prints(&format!(
        "seq 100001 $((100000 + {count})) | tr 0-9 g-p | sed 's/^/error: no /' | tailspool record {stream}"
    ));
}

#[test]
fn summary_budget() {
    let trial = Trial::new(8 * KIB, CapMib(32));
    record_errors(&trial, "s", 200_000);
    let summary = trial.prints("tailspool summary s --json");
    assert!(
        summary.len() <= trial.limit && summary.contains(r#""omitted":{"errors":"#),
        "{summary}"
    );
    assert_eq!(summary, trial.prints("tailspool summary s --json --budget $LIMIT"));
}

#[test]
fn summary_items() {
    let trial = Trial::new(4096, CapMib(32));
    let is_too_varied = |count: usize| {
        record_errors(&trial, &format!("s{count}"), count);
        trial.prints(&format!("tailspool summary s{count} --json")).contains("too_varied")
    };
    assert!(!is_too_varied(trial.limit) && is_too_varied(trial.limit + 1));
}

#[test]
fn text_files() {
    let script = "noise 40000000 | tailspool record s
        tailspool ship s --files logs --max-file-size 1M; stat -c %s logs/*";
    Trial::new(64 * MIB, CapMib(32)).is_the_default("ship", "--max-file-size");
    let trial = Trial::new(3, CapMib(32));
    let sizes = Vec::from_iter(trial.prints(script).lines().map(|size| size.parse().unwrap()));
    assert!(
        sizes.len() == trial.limit && sizes.iter().all(|&size: &usize| size <= MIB),
        "{sizes:?}"
    );
}

#[test]
fn compiled_pattern() {
    let trial = Trial::new(10 * MIB, CapMib(64));
    trial.prints("echo line | tailspool record s; tailspool logs s --grep '\\w{50}'");
    trial.refuses("tailspool logs s --grep '((x{999}){999}){999}'", 2, "too large");
}

#[test]
fn context_lines() {
    let trial = Trial::new(65_535, CapMib(32));
    trial.prints("{ noise 64000000; echo; echo needle; } | tailspool record s");
    let script = "tailspool logs s --grep needle -C $N | wc -l";
    assert_eq!(trial.number(&format!("N=$LIMIT; {script}")), trial.limit + 1);
    trial.refuses_past(script, 2, "65535");
}

#[test]
fn records_between_parts() {
    let trial = Trial::new(4094, CapMib(64));
    let server = trial.serve();
    let found = |between: usize| {
        let (stream, others) = (between.to_string(), json!({"source": "other", "text": ""}));
        let first = json!({"text": "first, ", "partial": true});
        let others = std::iter::repeat_n(others, between);
        server.append(&stream, [first].into_iter().chain(others).chain([json!({"text": "last"})]));
        Vec::from_iter(server.records(&stream, "grep=last").iter().map(|it| it["text"].clone()))
    };
    assert_eq!(found(trial.limit), ["first, ", "last"]);
    assert_eq!(found(trial.limit + 1), ["last"]);
}

#[test]
fn what_a_summary_shows() {
    let summary = |trial: &Trial| trial.json("tailspool summary s --json --budget 1M").remove(0);
    let trial = Trial::new(500, CapMib(32));
    record_errors(&trial, "s", trial.limit + 1);
    assert_eq!(summary(&trial)["errors"].as_array().unwrap().len(), trial.limit);
    assert_eq!(summary(&trial)["omitted"]["errors"], 1);

    let is_shortened = |trial: Trial, line: &str, place: &str| {
        trial.sandbox.record(&["s"], line.replace("TEXT", &"word ".repeat(MIB)) + "\n");
        let shown = summary(&trial).pointer(place).unwrap().as_str().unwrap().len();
        assert!((trial.limit - 10..=trial.limit + "…".len()).contains(&shown), "{shown}");
    };
    is_shortened(Trial::new(300, CapMib(32)), "error: TEXT", "/errors/0/text");
    let message = json!({"role": "assistant", "content": [{"type": "text", "text": "TEXT"}]});
    let message = json!({"type": "assistant", "message": message}).to_string();
    is_shortened(Trial::new(4000, CapMib(32)), &message, "/last_message/text");
}

#[test]
fn report_of_a_huge_run() {
    let trial = Trial::new(48 * MIB, CapMib(48));
    // Half of it is a subagent's, which has to wait for its turn.
    trial.prints(
        r#"text=$(letters 16384)
           for nth in $(seq $((LIMIT / 32768))); do for parent in null '"call"'; do
             echo '{"type":"assistant","parent_tool_use_id":'$parent',"message":{"id":"'$nth${parent:1:3}'","role":"assistant",'\
'"content":"'$text'","usage":{"input_tokens":1}}}'
           done; done | tailspool record s"#,
    );
    for format in ["html", "atif"] {
        let bytes = trial.number(&format!("tailspool export s --format {format} | wc -c"));
        assert!(bytes > trial.limit, "{format}: {bytes}");
    }
    assert!(trial.number("tailspool export s --format markdown | wc -c") <= 60_000);
}
