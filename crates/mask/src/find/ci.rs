//! Values that a program asks a CI service to hide, by a command in its output.

use super::judge::Form;
use super::names::{NameClass, SecretKind, Strictness};
use super::values::{self, Setting};
use super::{Outcome, Probe};
use crate::text::{Scan, Text};
use crate::triggers::TriggerList;

/// Of GitHub Actions and Azure Pipelines.
const COMMANDS: [&[u8]; 2] = [b"::add-mask::", b"##vso[task.setsecret]"];
const HIDDEN: NameClass = NameClass { kind: SecretKind::Secret, strictness: Strictness::Any };

pub fn add_triggers(list: &mut TriggerList) {
    COMMANDS.iter().for_each(|command| list.add(command, Probe::CiCommand));
}

pub fn command(text: &Text, at: usize) -> Scan<Outcome> {
    let Some(len) = values::first_of(text, at, &COMMANDS)? else { return Ok(Outcome::NOTHING) };
    values::value(text, at + len, &Setting::new(Form::Argument, HIDDEN))
}
