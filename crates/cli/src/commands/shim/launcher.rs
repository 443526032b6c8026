//! The one executable that an SDK's `cli_path` can name: a script that repeats this call.
//!
//! Its paths are absolute, since the SDK chooses the directory and the environment. It replaces no
//! file but an earlier launcher or an empty one.

use std::ffi::{OsStr, OsString};
use std::fs::Permissions;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf, absolute};

use anyhow::{Context as _, Result, bail};

use crate::output::{Usage, notice};
use crate::replace::{Durable, replace_file};
use crate::shell::quoted;

const HEADER: &[u8] = b"#!/bin/sh\n# Written by `tailspool shim --install`.\n";
const FLAGS_WITH_PATHS: [&str; 3] = ["--dir", "--config", "--secret-file"];

pub fn install(path: &Path, command: &[OsString]) -> Result<()> {
    // As `mktemp` leaves it.
    let is_empty = path.metadata().is_ok_and(|file| file.is_file() && file.len() == 0);
    if path.exists() && !is_empty && !is_launcher(path) {
        let advice = "choose another path for --install, or remove it";
        bail!("{} exists and is not a launcher; {advice}", path.display());
    }
    let mut words = vec![
        std::env::current_exe().context("cannot find the path of the tailspool executable")?.into(),
    ];
    words.extend(own_flags()?);
    words.extend(["--".into(), locate(&command[0])?.into()]);
    for (place, argument) in command[1..].iter().enumerate() {
        // As in `node cli.js`.
        let is_script = place == 0 && Path::new(argument).is_file();
        words.push(if is_script { absolute(argument)?.into() } else { argument.clone() });
    }
    let words: Vec<_> = words.iter().map(|word| quoted(word)).collect();
    let script = [HEADER, b"exec ", &words.join(&b' '), b" \"$@\"\n"].concat();

    let path = absolute(path)?;
    let write = || -> Result<()> {
        path.parent().map(fs_err::create_dir_all).transpose()?;
        replace_file(&path, Durable::Yes, |file| Ok(file.write_all(&script)?))?;
        Ok(fs_err::set_permissions(&path, Permissions::from_mode(0o755))?)
    };
    write().with_context(|| format!("cannot write the launcher {}", path.display()))?;
    notice(format_args!("wrote {}; give that path to the SDK as cli_path", path.display()));
    Ok(())
}

/// Our arguments up to `--`, without `--install`.
fn own_flags() -> Result<Vec<OsString>> {
    let mut given = std::env::args_os().skip(1).take_while(|argument| argument != "--");
    let mut flags = Vec::new();
    while let Some(argument) = given.next() {
        let mut halves = argument.as_bytes().splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
        let flag = halves.next().unwrap_or_default();
        let mut value = || halves.next().map(Into::into).or_else(|| given.next());
        if flag == "--install" {
            value();
        } else if FLAGS_WITH_PATHS.iter().any(|known| flag == *known) {
            flags.extend([flag.into(), absolute(value().unwrap_or_default())?.into()]);
        } else {
            flags.push(argument);
        }
    }
    Ok(flags)
}

/// Passes over launchers, so that one named like its CLI, and ahead of it in PATH, never runs itself.
fn locate(program: &OsStr) -> Result<PathBuf> {
    let candidates: Vec<PathBuf> = if program.as_bytes().contains(&b'/') {
        vec![program.into()]
    } else {
        let dirs = std::env::var_os("PATH").unwrap_or_default();
        std::env::split_paths(&dirs).map(|dir| dir.join(program)).collect()
    };
    let is_cli = |path: &&PathBuf| {
        path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
            && !is_launcher(path)
    };
    let found = candidates.iter().find(is_cli).ok_or_else(|| {
        Usage(format!("cannot find the CLI {program:?}; give the path of its own executable"))
    })?;
    Ok(absolute(found)?)
}

fn is_launcher(path: &Path) -> bool {
    let mut start = [0; HEADER.len()];
    path.is_file()
        && std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == HEADER
}
