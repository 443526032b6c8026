//! What a command shows when its stdout is a terminal.

use std::fs::File;
use std::io::Read;

use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

use crate::Sandbox;

/// Runs `tailspool`, which must succeed. Lines end in a plain newline.
pub fn on_terminal(sandbox: &Sandbox, args: &[&str], environment: &[(&str, &str)]) -> String {
    let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
    let slave = ptsname(&master, Vec::new()).unwrap().into_string().unwrap();
    let slave = File::options().write(true).open(slave).unwrap();
    let mut child =
        sandbox.command(args).envs(environment.iter().copied()).stdout(slave).spawn().unwrap();
    let mut shown = Vec::new();
    // It ends in an error, once the slave has closed.
    let _ = File::from(master).read_to_end(&mut shown);
    assert!(child.wait().unwrap().success());
    String::from_utf8(shown).unwrap().replace("\r\n", "\n")
}
