//! What reaches a real terminal.

use std::fs::File;
use std::io::Read;

use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

use crate::support::Sandbox;

fn on_terminal(sandbox: &Sandbox, args: &[&str], environment: &[(&str, &str)]) -> String {
    let near = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    grantpt(&near).and_then(|()| unlockpt(&near)).unwrap();
    let far = ptsname(&near, Vec::new()).unwrap().into_string().unwrap();
    let far = File::options().write(true).open(far).unwrap();
    let mut child =
        sandbox.command(args).envs(environment.iter().copied()).stdout(far).spawn().unwrap();
    let mut shown = Vec::new();
    // It ends in an error, once the far side has closed.
    let _ = File::from(near).read_to_end(&mut shown);
    assert!(child.wait().unwrap().success());
    String::from_utf8(shown).unwrap().replace("\r\n", "\n")
}

const RECORDED: &str = "\x1b[31mred\x1b[0m\n\
    10%\r50%\r\x1b[K100%\r\n\
    \x1b]0;title\x07\x1b]52;c;aGk=\x07\x1b[2J\x1b[3A\x1b[?1049h\x1bc\x1b[6nsafe\u{9b}2J\0\n\
    \x1b]never ends\n\
    next\n";

#[test]
fn colours_stay_redraws_collapse_and_all_else_is_inert() {
    let sandbox = Sandbox::new();
    sandbox.record(&["s"], RECORDED);
    let rest = "\n100%\nsafe\u{fffd}2J\u{2400}\n\nnext\n";
    assert_eq!(on_terminal(&sandbox, &["logs", "s"], &[]), format!("\x1b[31mred\x1b[0m{rest}"));
    assert_eq!(on_terminal(&sandbox, &["logs", "s"], &[("NO_COLOR", "1")]), format!("red{rest}"));
    assert_eq!(sandbox.logs(&["s", "--color", "never"]), format!("red{rest}"));
    assert_eq!(sandbox.logs(&["s"]), RECORDED);
}

#[test]
fn no_other_output_carries_a_recorded_control_character_to_the_terminal() {
    let sandbox = Sandbox::new();
    let hostile = "k\x1b[2J=\x1b]0;x\x07\u{9b}2J";
    sandbox.record(&["s", "--label", hostile], RECORDED);
    sandbox.call(&["event", "s", "note", hostile, "--field", hostile]).exits(0);
    for call in
        ["logs s -t", "logs s --json", "ls", "ls --json", "export s", "export s --format text"]
    {
        let shown =
            on_terminal(&sandbox, &call.split(' ').collect::<Vec<_>>(), &[("NO_COLOR", "1")]);
        assert!(
            shown.len() > 50 && !shown.contains(|c: char| c.is_control() && c != '\n'),
            "{call}: {shown:?}"
        );
    }
}
