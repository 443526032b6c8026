//! The lab keeps agents away from the machine that runs the tests.

use testkit::agent_lab::{AgentLab, Scenario};
use testkit::{output_of, support_file};

#[test]
fn a_script_has_only_loopback_its_own_processes_and_its_own_home() {
    let Some(lab) = AgentLab::new() else { return };
    let script =
        "ls /proc/sys/net/ipv4/neigh | grep -vx default; echo $PPID $HOME $ANTHROPIC_API_KEY";
    let output = lab.run(&Scenario::Named("fix"), script).exits(0);
    let home = lab.sandbox.path("lab/home").canonicalize().unwrap();
    assert_eq!(output.text(), format!("lo\n1 {} dummy-key-not-real\n", home.display()));
}

#[test]
fn a_script_shares_nothing_of_tmp_but_its_own_directory() {
    let Some(lab) = AgentLab::new() else { return };
    let outside = tempfile::tempdir_in("/tmp").unwrap();
    let path = outside.path().display();
    lab.run(&Scenario::Named("fix"), &format!("mkdir '{path}' && touch '{path}/left'")).exits(0);
    assert!(!outside.path().join("left").exists());
}

#[test]
fn the_callers_environment_does_not_reach_a_script() {
    let Some(lab) = AgentLab::new() else { return };
    let mut command = lab.sandbox.program(support_file("agent-lab/lab"));
    command.args(["run", "lab", "fix", "echo ${PLANTED-unset} $OPENAI_API_KEY"]);
    command.env("PLANTED", "leaked").env("OPENAI_API_KEY", "leaked");
    assert_eq!(output_of(&mut command, b"").exits(0).text(), "unset dummy-key-not-real\n");
}

#[test]
fn no_script_starts_where_a_part_of_the_isolation_is_missing() {
    let Some(lab) = AgentLab::new() else { return };
    let own_pids = "--pid --fork --kill-child";
    let second_interface = "ip link add one type veth peer two &&";
    for (namespaces, setup, key) in [
        ("", "", "dummy-key-not-real"),
        (own_pids, second_interface, "dummy-key-not-real"),
        (own_pids, "", "another-key"),
    ] {
        let script = format!(
            "unshare --net {namespaces} sh -c '{setup} exec \"$0\" inside . \"echo started\"' \"$0\""
        );
        let mut shell = lab.sandbox.program("sh");
        shell.args(["-c", &script, &support_file("agent-lab/lab")]).env("ANTHROPIC_API_KEY", key);
        let output = output_of(&mut shell, b"").exits(1);
        assert_eq!(output.stderr, "not isolated, so no agent is started\n", "{script}");
        assert_eq!(output.text(), "");
    }
}
