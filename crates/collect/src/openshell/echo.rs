//! A watch subscribes before it reads its tail, so an event that comes between the two is sent twice.
//! Without cursors that *echo* looks like a second, identical event. The gateway's tail tells them
//! apart, since it has an echoed event once. So a repeat is looked up in another watch's replay, and
//! is dropped only if that shows it to be an echo.

use std::pin::pin;

use tailspool_openshell::v1::SandboxStreamEvent;
use tailspool_openshell::v1::sandbox_stream_event::Payload;

use super::events::{self, LAST_LOOK, REPLAY};
use super::gateway::Answer;
use super::lane::{Lane, Topic};
use crate::Result;
use crate::follow::after;
use crate::overlap::Fingerprint;

/// The events that a gateway keeps.
const KEPT: usize = 50;
/// A replay, and an echo of all of it.
const FIRST_EVENTS: usize = 2 * KEPT;

/// The first events of one watch, without their echoes.
#[derive(Default)]
pub(super) struct Echoes(Vec<Fingerprint>);

impl Echoes {
    /// Takes the echoes out of the watch's next messages.
    pub fn remove(
        &mut self,
        messages: &mut Vec<Answer<SandboxStreamEvent>>,
        lane: &Lane<'_>,
    ) -> Result<()> {
        let room = FIRST_EVENTS - self.0.len();
        let marks = Vec::from_iter(messages.iter().filter_map(mark).take(room));
        let sent = [&self.0[..], &marks].concat();
        let is_explained = |tail: &[Fingerprint]| {
            marks.iter().all(|&mark| copies(&sent, mark) <= copies(tail, mark).max(1))
        };
        let tail = if is_explained(&[]) { Vec::new() } else { read_tail(lane, is_explained)? };
        messages.retain(|message| {
            let Some(mark) = mark(message).filter(|_| self.0.len() < FIRST_EVENTS) else {
                return true;
            };
            let is_event = !is_echo(mark, &self.0, &tail);
            self.0.extend(is_event.then_some(mark));
            is_event
        });
        Ok(())
    }
}

/// The whole tail, or a front of it that `is_enough`. Empty if the gateway does not give it.
fn read_tail(
    lane: &Lane<'_>,
    is_enough: impl Fn(&[Fingerprint]) -> bool,
) -> Result<Vec<Fingerprint>> {
    let mut stream = pin!(lane.gateway.watch(&lane.sandbox, Topic::Events, ""));
    let mut tail = Vec::new();
    while !is_enough(&tail) && tail.len() < FIRST_EVENTS {
        // The repeat was in the tail before this watch began, so it is among the first events.
        let patience = if tail.len() < KEPT { REPLAY } else { LAST_LOOK };
        let gathered = lane.waiter.gather(stream.as_mut(), after(Some(patience)))?;
        if gathered.ended || gathered.messages.iter().any(Answer::is_err) {
            return Ok(Vec::new());
        }
        if gathered.messages.is_empty() {
            break;
        }
        tail.extend(gathered.messages.iter().filter_map(mark));
    }
    Ok(tail)
}

/// Of an event that has no cursor.
fn mark(message: &Answer<SandboxStreamEvent>) -> Option<Fingerprint> {
    match message {
        Ok(SandboxStreamEvent { payload: Some(Payload::Event(event)), cursor })
            if cursor.is_empty() =>
        {
            Some(events::mark(event))
        }
        _ => None,
    }
}

/// Whether `tail` has only the `earlier` copies of an event, and has dropped none of them.
fn is_echo(mark: Fingerprint, earlier: &[Fingerprint], tail: &[Fingerprint]) -> bool {
    let Some(first) = earlier.iter().position(|&it| it == mark) else { return false };
    let (before, since) = earlier.split_at(first);
    let reaches_back = tail.len() < KEPT || before.contains(&tail[0]) && !since.contains(&tail[0]);
    reaches_back && copies(tail, mark) == copies(earlier, mark)
}

fn copies(marks: &[Fingerprint], mark: Fingerprint) -> usize {
    marks.iter().filter(|&&it| it == mark).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_x_an_echo(earlier: &str, tail: &str) -> bool {
        let mark = |letter: u8| Fingerprint::new(letter.into(), &[]);
        let marks = |text: &str| Vec::from_iter(text.bytes().map(mark));
        is_echo(mark(b'x'), &marks(earlier), &marks(tail))
    }

    #[test]
    fn a_repeat_is_an_echo_only_if_the_tail_shows_it() {
        assert!(is_x_an_echo("ax", "ax") && is_x_an_echo("xxa", "xxab"));
        assert!(!is_x_an_echo("ax", "axx"));
        assert!(!is_x_an_echo("ax", ""), "no tail was given");
        let others = "a".repeat(KEPT - 1);
        assert!(is_x_an_echo(&format!("{others}x"), &format!("{others}x")));
        let (earlier, tail) = (format!("x{others}"), format!("{others}x"));
        assert!(!is_x_an_echo(&earlier, &tail), "it has pushed the first copy out");
        assert!(!is_x_an_echo(&"x".repeat(KEPT), &"x".repeat(KEPT)));
    }
}
