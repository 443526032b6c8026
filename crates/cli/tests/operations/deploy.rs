//! What is in deploy/, on the real systems that it is for.

use testkit::tools::has_container_lab;
use testkit::{Process, Sandbox, binary, output_of, support_file, wait_until};

const UNIT: &str = include_str!("../../../../deploy/tailspool.service");

#[test]
fn the_unit_installs_as_it_says_serves_confined_comes_back_and_stops() {
    if !has_container_lab("kube") {
        return;
    }
    let sandbox = Sandbox::new();
    let lab = |args: &[&str]| {
        let mut command = sandbox.program(support_file("lab/systemd"));
        command.env("LAB_DIR", sandbox.path("lab")).env_remove("TAILSPOOL_DIR").args(args);
        command
    };
    let mut holder = Process::start(&mut lab(&["hold"]));
    assert_eq!(holder.stdout_lines().next().as_deref(), Some("ready"));
    let try_shell =
        |script: &str, input: &[u8]| output_of(&mut lab(&["enter", "sh", "-ec", script]), input);
    let shell = |script: &str| try_shell(script, b"").exits(0).text().trim().to_owned();

    let checks = || {
        let binary = std::fs::read(binary()).unwrap();
        try_shell("cat >/usr/local/bin/tailspool; chmod 755 /usr/local/bin/tailspool", &binary)
            .exits(0);
        try_shell("cat >tailspool.service", UNIT.as_bytes()).exits(0);
        let verify = "SYSTEMD_UNIT_PATH=/etc/systemd/system systemd-analyze verify";
        // It only warns of a misspelt setting.
        assert_eq!(shell(&format!("{verify} ./tailspool.service 2>&1")), "");

        let steps = Vec::from_iter(UNIT.lines().filter_map(|line| line.strip_prefix("#   ")));
        let sudo = r#"sudo() { user=$2; shift 2; setpriv --reuid $user --regid $user --clear-groups "$@"; }"#;
        let token = shell(&format!("export HOME=/nonexistent\n{sudo}\n{}", steps.join("\n")));
        let remote = |call: &str| {
            let server = format!("TAILSPOOL_SERVER=http://127.0.0.1:7420 TAILSPOOL_TOKEN={token}");
            try_shell(&format!("{server} tailspool {call}"), b"")
        };
        wait_until("the server", || remote("event s deployed hello").status.success());

        let show =
            |property: &str| shell(&format!("systemctl show --value -p {property} tailspool"));
        let pid = show("MainPID");
        let status = shell(&format!("cat /proc/{pid}/status"));
        let user = format!("Uid:\t{}\t", shell("id -u tailspool"));
        for line in [&user, "CapBnd:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2"] {
            assert!(status.contains(line), "{line} is not in {status}");
        }
        assert!(shell(&format!("findmnt --task {pid} -no OPTIONS /")).starts_with("ro,"));
        assert_eq!(shell("stat -c '%U %a' /var/lib/tailspool"), "tailspool 700");

        shell("systemctl kill --signal KILL tailspool");
        wait_until("a restart", || show("NRestarts") == "1");
        wait_until("the event", || remote("logs s").text().contains("hello"));
        shell("systemctl stop tailspool");
        assert_eq!([show("Result"), show("ExecMainStatus")], ["success", "0"]);
    };
    // The lab goes down in order, whatever fails.
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(checks));
    assert!(holder.finish().success() && outcome.is_ok());
}

#[test]
#[cfg(feature = "kubernetes")]
fn the_dockerfile_makes_an_image_that_the_daemon_set_runs() {
    if !has_container_lab("kube") {
        return;
    }
    let sandbox = Sandbox::new();
    let mut image = sandbox.program(support_file("lab/image"));
    let ran = output_of(image.args(["--binary", binary()]), b"");
    assert!(ran.text().ends_with("the image collects\n"), "{}{}", ran.text(), ran.stderr);
    ran.exits(0);
}
