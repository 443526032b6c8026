//! A store on a real `nats-server`.

use testkit::nats::Nats;

use super::{CapMib, KIB, Trial};

#[test]
fn layout() {
    for (trial, flag) in
        [(Trial::new(5, CapMib(32)), "--replicas"), (Trial::new(1024, CapMib(32)), "--shards")]
    {
        let Some(nats) = Nats::start(1) else { return };
        let script = format!("tailspool token list --store {} {flag} $((LIMIT + 1))", nats.url());
        trial.refuses(&script, 2, &format!("from 1 to {}", trial.limit));
    }
}

#[test]
fn checkpoints() {
    let trial = Trial::new(512 * KIB, CapMib(96));
    let Some(nats) = Nats::start(1) else { return };
    let collect = |files| trial.collect_long_paths(files, &format!("--store {}", nats.url()));
    collect(trial.limit / 1024).exits(0);
    assert!(collect(trial.limit / 800).exits(1).stderr.contains("checkpoints"));
}
