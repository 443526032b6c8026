//! A store on a real `nats-server`.

use testkit::nats::Nats;

use super::Trial;

#[test]
fn layout() {
    for (trial, flag) in
        [(Trial::of("`--replicas`"), "--replicas"), (Trial::of("`--shards`"), "--shards")]
    {
        let Some(nats) = Nats::start(1) else { return };
        let script = format!("tailspool token list --store {} {flag} $((LIMIT + 1))", nats.url());
        trial.refuses(&script, 2, &format!("from 1 to {}", trial.limit));
    }
}

#[test]
fn checkpoints() {
    let trial = Trial::of("A stream's checkpoints on JetStream");
    let Some(nats) = Nats::start(1) else { return };
    let collect = |files| trial.collect_long_paths(files, &format!("--store {}", nats.url()));
    collect(trial.limit / 1024).exits(0);
    assert!(collect(trial.limit / 800).exits(1).stderr.contains("checkpoints"));
}
