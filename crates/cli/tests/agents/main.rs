//! Real Claude Code, Codex, Gemini CLI, OpenCode and pi under the real binary, in the agent lab.

#![allow(clippy::unwrap_used)]

mod conversation;
mod diagnosis;
mod git;
mod isolation;
mod recording;
mod sessions;
mod shim;
mod withholding;
