use std::fs;

use testkit::{Sandbox, make_executable, output_of};

use super::shell;

fn write_cli(sandbox: &Sandbox) {
    fs::create_dir(sandbox.path("real")).unwrap();
    let script = "#!/bin/sh\nprintf '<%s>' \"$@\"; echo; seq -s ' ' 9000; exit 5";
    fs::write(sandbox.path("real/cli"), script).unwrap();
    make_executable(&sandbox.path("real/cli"));
}

#[test]
fn a_launcher_keeps_its_flags_and_works_from_any_directory_and_environment() {
    let sandbox = Sandbox::new();
    write_cli(&sandbox);
    let install = ["--dir=my store", "shim", "--install", "bin/it's", "--budget", "2K", "--"];
    sandbox.call(&[&install[..], &["real/cli", "a $b'"]].concat()).exits(0);

    let mut launcher = sandbox.program(sandbox.path("bin/it's"));
    launcher
        .env_clear()
        .env("PATH", "/usr/bin:/bin")
        .current_dir("/")
        .args(["--budget", "", "c d"]);
    let ran = output_of(&mut launcher, b"").exits(5);
    let lines: Vec<_> = ran.text().lines().collect();
    assert_eq!((lines[0], lines.len()), ("<a $b'><--budget><><c d>", 2));
    assert!(lines[1].len() < 2048);
    assert_eq!(sandbox.call(&["ls", "--json", "--dir", "my store"]).json().len(), 1);
}

#[test]
fn a_launcher_ahead_of_its_cli_in_path_can_be_written_again_and_never_runs_itself() {
    let sandbox = Sandbox::new();
    write_cli(&sandbox);
    let install = "tailspool shim --install bin/cli -- cli";
    let script = format!("PATH=$PWD/bin:$PWD/real:$PATH; {install} && {install} && cli x");
    assert!(shell(&sandbox, &script).exits(5).text().starts_with("<x>\n"));
}

#[test]
fn installing_replaces_no_other_file_and_needs_a_cli_that_exists() {
    let sandbox = Sandbox::new();
    write_cli(&sandbox);
    let before = fs::read(sandbox.path("real/cli")).unwrap();
    let over_cli = sandbox.call(&["shim", "--install", "real/cli", "--", "real/cli"]).exits(1);
    assert!(over_cli.stderr.contains("is not a launcher"));
    assert_eq!(fs::read(sandbox.path("real/cli")).unwrap(), before);

    fs::write(sandbox.path("empty"), "").unwrap();
    sandbox.call(&["shim", "--install", "empty", "--", "real/cli"]).exits(0);
    shell(&sandbox, "./empty").exits(5);

    let missing = sandbox.call(&["shim", "--install", "new", "--", "no-such-cli"]).exits(2);
    assert!(missing.stderr.contains("cannot find the CLI") && !sandbox.path("new").exists());
}
