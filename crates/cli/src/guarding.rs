//! What `exec`, `mcp` and `shim` start from: a guard on the store, tied to the enclosing run.

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use tailspool_analysis::MIN_SUMMARY_BYTES;
use tailspool_common::units::parse_size;
use tailspool_guard::{Guard, Setup};
use tailspool_journal::Store;
use tailspool_report::MIN_DIGEST_BYTES;
use tailspool_supervise::PipedError;

use crate::context::Context;
use crate::exit::OUR_FAILURE;
use crate::masking::MaskArgs;
use crate::output::{Usage, notice};
use crate::recording::default_limits;
use crate::run_masking::{enclosing_stream, rules_for_writer};

pub fn guard(kind: &'static str, mask: &MaskArgs, context: &Context) -> Result<Guard> {
    setup(kind, mask, context).map(Guard::new)
}

pub fn setup(kind: &'static str, mask: &MaskArgs, context: &Context) -> Result<Setup> {
    Ok(Setup {
        kind,
        store: context.store().ok().map(|store| store.clone() as Arc<dyn Store>),
        rules: rules_for_writer(mask, None, context)?,
        limits: default_limits(&context.config),
        run: enclosing_stream(),
        notice: |text| notice(text),
    })
}

/// Of a digest or a summary.
pub fn parse_budget(text: &str) -> Result<usize, String> {
    let bytes = usize::try_from(parse_size(text)?).unwrap_or(usize::MAX);
    if bytes < MIN_DIGEST_BYTES.max(MIN_SUMMARY_BYTES) {
        return Err(format!("{text} is too small; give at least 1KiB"));
    }
    Ok(bytes)
}

/// The child's own status, or one that tells our failure from its.
pub fn as_child_status(result: Result<i32>) -> Result<ExitCode> {
    let status = match result {
        Ok(status) => status,
        Err(error) if error.is::<Usage>() => return Err(error),
        Err(error) => {
            notice(format_args!("{error:#}"));
            match error.downcast_ref() {
                Some(PipedError::NotStarted { status, .. }) => *status,
                _ => OUR_FAILURE.into(),
            }
        }
    };
    Ok(ExitCode::from(u8::try_from(status).unwrap_or(OUR_FAILURE)))
}
