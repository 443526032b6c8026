//! Reading the environment, and the small files that a user names.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use tailspool_common::units::show_size;

/// An empty variable counts as unset.
pub fn variable(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

pub fn text_variable(name: &str) -> Option<String> {
    variable(name)?.into_string().ok()
}

/// A log or a device that is named by mistake must not fill the memory.
pub fn read_at_most(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let mut contents = Vec::new();
    File::open(path)?.take(limit + 1).read_to_end(&mut contents)?;
    if contents.len() as u64 > limit {
        let limit = show_size(limit).replace(".0", "").replace(' ', "");
        let cause = format!("it is larger than {limit}; use a file that contains nothing else");
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, cause));
    }
    Ok(contents)
}
