//! This program, started again for work that outlives us. It holds nothing of ours open, so nobody
//! who waits for our pipes or locks waits for it.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use super::{descendants, sys};

const NAME: &str = "tailspool";
/// Not the lowest priority, since it takes locks that recorders wait for.
const NICENESS: i32 = 10;

/// With no arguments and an empty environment. The new process must call [`settle`].
pub fn command() -> io::Result<Command> {
    let mut command = Command::new(sys::own_program()?);
    command.arg0(NAME).env_clear().current_dir("/").process_group(0);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    Ok(command)
}

pub fn settle() {
    sys::close_inherited();
    descendants::set_own_name(NAME);
    let _ = rustix::process::nice(NICENESS);
}
