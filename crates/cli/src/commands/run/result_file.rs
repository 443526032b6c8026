//! `--result-file`: the verdict for the platform that started us.
//!
//! The file is written in place, because Kubernetes mounts it and a rename would fail. Failing to
//! write it never stops the command or changes its status.

use std::path::Path;

use serde::Serialize;
use tailspool_common::shorten;
use tailspool_supervise::{Verdict, notice};

/// A user's signature is the only text without a bound. These keep the file under the 4 KiB of a
/// termination message even if every byte needs JSON's longest escape.
const MAX_MESSAGE_BYTES: usize = 480;
const MAX_SIGNATURE_BYTES: usize = 100;

#[derive(Serialize)]
struct Body<'a> {
    stream: &'a str,
    #[serde(flatten)]
    verdict: Verdict,
}

/// So that an earlier run's verdict is never taken for this one's.
pub fn clear(path: &Path) {
    write_or_say(path, "");
}

pub fn write(path: &Path, stream: &str, mut verdict: Verdict) {
    shorten(&mut verdict.message, MAX_MESSAGE_BYTES);
    if let Some(signature) = verdict.diagnosis.as_mut().and_then(|it| it.signature.as_mut()) {
        shorten(signature, MAX_SIGNATURE_BYTES);
    }
    if let Ok(json) = serde_json::to_string(&Body { stream, verdict }) {
        write_or_say(path, &format!("{json}\n"));
    }
}

fn write_or_say(path: &Path, contents: &str) {
    if let Err(error) = std::fs::write(path, contents) {
        notice(format_args!("cannot write --result-file {}: {error}", path.display()));
    }
}
