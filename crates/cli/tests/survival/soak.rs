//! A short run of `scripts/soak`, and the checks that its checker can fail.

use testkit::{Sandbox, binary, output_of, project_path, skip};

#[test]
fn a_short_soak_accounts_for_every_line() {
    let sandbox = Sandbox::new();
    let probe = "unshare --user --map-root-user --mount --net --pid --fork --mount-proc \
        mount -t tmpfs none . && python3 -c 'from asyncio import TaskGroup'";
    if !output_of(sandbox.program("sh").args(["-c", probe]), b"").status.success() {
        return skip("user namespaces and Python 3.11");
    }
    let mut soak = sandbox.program(project_path("scripts/soak"));
    let ran = output_of(soak.args(["25s", "--seed", "1", "--binary", binary()]), b"");
    assert!(
        ran.status.success() && ran.text().contains("\npassed"),
        "{}{}",
        ran.text(),
        ran.stderr
    );
}

#[test]
fn the_checker_rejects_doctored_histories() {
    let sandbox = Sandbox::new();
    let mut python = sandbox.program("python3");
    python.current_dir(project_path("")).args(["-B", "-m", "unittest", "soak.test_checker"]);
    let ran = output_of(&mut python, b"").exits(0);
    assert!(!ran.stderr.contains("Ran 0 tests"), "{}", ran.stderr);
}

#[test]
fn the_planted_faults_still_fit_the_source() {
    let sandbox = Sandbox::new();
    let patches = std::fs::read_dir(project_path("soak/planted")).unwrap();
    let patches = Vec::from_iter(patches.map(|entry| entry.unwrap().path()));
    assert!(!patches.is_empty());
    for patch in patches {
        let mut git = sandbox.program("git");
        output_of(git.current_dir(project_path("")).args(["apply", "--check"]).arg(patch), b"")
            .exits(0);
    }
}
