//! The stream of a run that was given no `--name`.

use std::ffi::OsStr;
use std::path::Path;

use tailspool_journal::StreamName;
use tailspool_mask::Rules;

pub fn of_program(program: &OsStr) -> StreamName {
    let file = Path::new(program).file_name();
    file.map_or_else(without_program, |file| fresh(&file.to_string_lossy()))
}

pub fn without_program() -> StreamName {
    fresh("run")
}

/// By a slip, as in `run -- API_KEY=… agent`, a secret can stand in the program's place.
pub fn is_secret(program: &OsStr, rules: &Rules) -> bool {
    let program = program.to_string_lossy();
    program.contains('=') || rules.mask_str(&program) != program
}

/// As `python-20260304-101502-k3x9a`, so that a program's runs sort by their start in UTC.
fn fresh(stem: &str) -> StreamName {
    let stem = &stem[..stem.floor_char_boundary(64)];
    let time = jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S");
    let unique: String = std::iter::repeat_with(|| fastrand::digit(36)).take(5).collect();
    StreamName::derive(&format!("{stem}-{time}-{unique}"))
}
