//! A store that came with an image: its streams lie in the lower layer of an overlay file system.

use testkit::{Output, Sandbox, noise, output_of, skip};

/// Runs the script with the store's streams `a`, `b` and `c` in the lower layer.
fn on_overlay(script: &str) -> Option<Output> {
    let sandbox = Sandbox::new();
    for name in ["a", "b", "c"] {
        sandbox.record(&[name, "--dir", "lower", "--label", "from=image"], noise(1_200_000));
    }
    let mount = "mkdir -p scratch store; mount -t tmpfs none scratch; mkdir scratch/upper scratch/work
        mount -t overlay -o userxattr,lowerdir=lower,upperdir=scratch/upper,workdir=scratch/work none store";
    let run = |script: &str| {
        let script = format!("{mount}\n{script}");
        output_of(sandbox.program("unshare").args(["-rm", "sh", "-ec", &script]), b"")
    };
    // `mv` would copy it instead.
    let rename = run("perl -e 'rename(q(store/streams/a), q(store/streams/z)) or print $!'");
    if !rename.text().contains("cross-device") {
        skip("an overlay file system in a user namespace");
        return None;
    }
    Some(run(script).exits(0))
}

#[test]
fn rm_and_retention_remove_its_streams_and_remember_them() {
    let script = "
        echo more | tailspool record c
        tailspool prune --max-store-size 2MiB; ls store/streams
        tailspool rm b c; ls -A store/streams
        ! tailspool logs a; ! tailspool logs c
        echo anew | tailspool record b; tailspool logs b --strict; tailspool ls --label from=image --json";
    let Some(ran) = on_overlay(script) else { return };
    assert_eq!(ran.text(), "b\nc\nanew\n");
    assert!(ran.stderr.contains("a was removed at") && ran.stderr.contains("c was removed at"));
}

#[test]
fn the_writer_of_a_stream_that_is_removed_there_starts_a_new_one() {
    let script = "
        {
            echo old
            until tailspool logs a -n 1 | grep -qx old; do sleep 0.02; done
            tailspool rm a --force
            echo new
        } | tailspool record a
        tailspool logs a --strict; tailspool verify a >/dev/null";
    let Some(ran) = on_overlay(script) else { return };
    assert_eq!(ran.text(), "new\n");
}
