//! A file whose stream has been removed gives only what is new.

use testkit::Sandbox;

use super::{append, await_texts, follow, once, rename, streams, texts};

#[test]
fn unchanged_files_bring_no_stream_back_however_often_it_goes() {
    let sandbox = Sandbox::new();
    let collect = || once(&sandbox, &["*.log", "--name", "s"]);
    append(&sandbox, "quiet.log", "old\nno newline");
    append(&sandbox, "busy.log", "old\n");
    collect();
    for line in ["one", "two"] {
        sandbox.call(&["rm", "s"]).exits(0);
        collect();
        assert_eq!(streams(&sandbox), [""; 0]);
        append(&sandbox, "busy.log", format!("{line}\n"));
        collect();
        collect();
        assert_eq!(texts(&sandbox, "s"), [line]);
    }
    once(&sandbox, &["busy.log", "--name", "other"]);
    assert_eq!(texts(&sandbox, "other"), ["old", "one", "two"]);
}

#[test]
fn a_follower_goes_on_through_a_rotation_that_came_after_the_removal() {
    let sandbox = Sandbox::new();
    append(&sandbox, "app.log", "old\n");
    once(&sandbox, &["app.log"]);
    let name = &streams(&sandbox)[0];
    sandbox.call(&["rm", name]).exits(0);
    append(&sandbox, "app.log", "one\n");
    rename(&sandbox, "app.log", "app.log.1");
    append(&sandbox, "app.log", "two\n");
    let _collector = follow(&sandbox, &["app.log"]);
    await_texts(&sandbox, name, &["one", "two"]);
}

#[test]
fn files_of_one_name_keep_their_own_streams_names() {
    let sandbox = Sandbox::new();
    let collect = |directory: &str| once(&sandbox, &[&format!("{directory}/app.log")]);
    for directory in ["a", "b"] {
        append(&sandbox, &format!("{directory}/app.log"), "old\n");
        collect(directory);
    }
    streams(&sandbox).iter().for_each(|name| drop(sandbox.call(&["rm", name]).exits(0)));
    append(&sandbox, "c/app.log", "new\n");
    ["c", "b", "a"].into_iter().for_each(collect);
    let [only] = &streams(&sandbox)[..] else { panic!("{:?}", streams(&sandbox)) };
    assert_eq!(texts(&sandbox, only), ["new"]);
}
