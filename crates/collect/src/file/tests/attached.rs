//! Following files for the length of a run.

use super::*;

#[test]
fn only_what_is_written_during_the_run_is_read_and_no_checkpoint_stays() {
    let rig = Rig::new();
    let (name, pattern) = (StreamName::derive("s"), Pattern::new(&rig.path("*")).unwrap());
    let files = Files {
        patterns: vec![pattern],
        stream: Some(name.clone()),
        attached: true,
        ..Files::default()
    };
    rig.append(".1", "long before\n");
    rig.append("", "before\n");
    let follower = crate::file::Follower::start(files, &rig.environment).unwrap();
    rig.append("", "a\n");
    rig.rename(".1", ".2");
    rig.rename("", ".1");
    rig.append("", "b\n");
    rig.append("-other", "c, with no newline");
    rig.environment.stop().request();
    follower.run().unwrap();

    let texts: Vec<_> = rig.stored().into_iter().map(|stored| stored.text).collect();
    assert_eq!(texts, ["a", "b", "c, with no newline"]);
    let stream = rig.environment.stream(&name, &Labels::new()).unwrap();
    assert!(stream.destination().source_keys().unwrap().is_empty());
}
