//! Exit statuses that several commands share.

use std::process::ExitCode;

/// As from `env` and `timeout`, so that it is not taken for the command's own failure.
pub const OUR_FAILURE: u8 = 125;

pub fn success_if(succeeded: bool) -> ExitCode {
    if succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
