use serde_json::{Value, json};

use super::*;

fn at(second: u32) -> String {
    format!("2026-01-01T00:00:{second:02}Z")
}

fn running(since: u32) -> Value {
    json!({"running": {"startedAt": at(since)}})
}

fn ended(id: &str, since: u32) -> Value {
    json!({"terminated": {"containerID": id, "startedAt": at(since), "exitCode": 3}})
}

fn status(count: u32, id: &str, state: Value, last: Value) -> ContainerStatus {
    let status =
        json!({"restartCount": count, "containerID": id, "state": state, "lastState": last});
    serde_json::from_value(status).unwrap()
}

fn addresses(container: &Container) -> Vec<(u32, Option<Address>)> {
    container.instances.iter().map(|one| (one.number, container.address(one))).collect()
}

#[test]
fn a_crash_loop_gives_the_same_instances_in_any_order() {
    let backing_off = json!({"waiting": {"reason": "CrashLoopBackOff"}});
    let statuses = [
        status(0, "a", running(1), json!({})),
        status(1, "b", running(1), ended("a", 1)),
        status(1, "b", backing_off, ended("b", 1)),
    ];
    let mut container = Container::default();
    statuses[..2].iter().for_each(|status| container.learn(status));
    assert_eq!(addresses(&container), [(0, Some(Address::Previous)), (1, Some(Address::Current))]);
    container.learn(&statuses[2]);
    assert_eq!(addresses(&container), [(0, None), (1, Some(Address::Current))]);

    let mut backwards = Container::default();
    statuses.iter().rev().for_each(|status| backwards.learn(status));
    assert_eq!(backwards.instances, container.instances);
}

#[test]
fn a_restart_count_that_goes_back_is_a_later_instance() {
    let mut container = Container::default();
    container.learn(&status(4, "a", running(1), json!({})));
    container.learn(&status(0, "b", running(9), json!({})));
    let [old, new] = &container.instances[..] else { panic!("{container:?}") };
    assert_eq!((old.number, container.after(old)), (4, Some(new)));
    assert_eq!(addresses(&container), [(4, None), (0, Some(Address::Current))]);
}
