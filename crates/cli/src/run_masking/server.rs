//! The run's side: masks what its writers send.
//!
//! It answers only its own user, who could as well print a text and read the stream. How much of a
//! text an answer holds back never depends on a secret. Its markers do, so a guess can be tested.

use std::collections::HashMap;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use tailspool_intake::check_masking;
use tailspool_mask::{MAX_HELD_BYTES, Masker, Rules};
use tailspool_supervise::process::is_own_user;

use super::address::Address;
use super::protocol::{Frame, Greeting, MAX_PIECE_BYTES};

/// Each takes a thread and a descriptor. One more waits its turn.
const MAX_WRITERS: usize = 256;
/// For each writer.
const MAX_OPEN_TEXTS: usize = 256;
const RETRY_DELAY: Duration = Duration::from_millis(20);

struct Service {
    rules: Arc<Rules>,
    greeting: Frame,
}

pub(super) fn start(address: &Address, rules: Arc<Rules>, greeting: &Greeting) -> io::Result<()> {
    let listener = UnixListener::bind_addr(&address.socket()?)?;
    let greeting = Frame { number: 0, ends_text: true, bytes: serde_json::to_vec(greeting)? };
    let service = Arc::new(Service { rules, greeting });
    small_thread().name("masking".into()).spawn(move || accept(&listener, &service))?;
    Ok(())
}

/// A cap on memory counts all of a stack, and these threads only wait for the system.
pub(super) fn small_thread() -> thread::Builder {
    thread::Builder::new().stack_size(128 * 1024)
}

fn accept(listener: &UnixListener, service: &Arc<Service>) {
    loop {
        let has_room = Arc::strong_count(service) <= MAX_WRITERS;
        let Some(Ok((socket, _))) = has_room.then(|| listener.accept()) else {
            thread::sleep(RETRY_DELAY);
            continue;
        };
        if is_own_user(&socket) {
            let service = service.clone();
            // A writer that is hung up on knows what to do.
            let _ = thread::Builder::new().spawn(move || service.answer(&socket));
        }
    }
}

impl Service {
    fn answer(&self, socket: &UnixStream) -> io::Result<()> {
        self.greeting.write(socket)?;
        let mut texts = HashMap::new();
        while texts.len() <= MAX_OPEN_TEXTS {
            let Frame { number, ends_text, bytes } = Frame::read(socket, MAX_PIECE_BYTES)?;
            let mut text = texts.remove(&number).unwrap_or_else(|| OpenText::new(&self.rules));
            let bytes = text.push(&bytes, ends_text);
            // A run inside another that has ended can no longer mask all that it should.
            check_masking(&self.rules)?;
            let masked = if ends_text { text.masker.masked() } else { 0 };
            texts.extend((!ends_text).then_some((number, text)));
            Frame { number: masked, ends_text, bytes }.write(socket)?;
        }
        Ok(())
    }
}

struct OpenText {
    masker: Masker,
    /// Masked, and not yet sent.
    unsent: Vec<u8>,
}

impl OpenText {
    fn new(rules: &Arc<Rules>) -> Self {
        Self { masker: Masker::new(rules.clone()), unsent: Vec::new() }
    }

    /// Releases whole lines, and of a long one all but as much as a masker may ever hold.
    fn push(&mut self, input: &[u8], ends_text: bool) -> Vec<u8> {
        self.masker.push(input, &mut self.unsent);
        if ends_text {
            self.masker.finish(&mut self.unsent);
            return std::mem::take(&mut self.unsent);
        }
        let lines = self.unsent.iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
        let kept = MAX_HELD_BYTES.saturating_sub(self.masker.held());
        let rest = self.unsent.split_off(lines.max(self.unsent.len().saturating_sub(kept)));
        std::mem::replace(&mut self.unsent, rest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_start_of_a_secret_is_answered_like_any_other_text() {
        let mut rules = Rules::builtin();
        rules.add_secret(b"purple-otter-dances").unwrap();
        let rules = Arc::new(rules);
        for lead in [0, 3 * MAX_HELD_BYTES] {
            let answer = |guess: &str| {
                let text = format!("a line\n{} {guess}", ".".repeat(lead));
                OpenText::new(&rules).push(text.as_bytes(), false)
            };
            assert!(answer("purpl").starts_with(b"a line\n"));
            assert_eq!(answer("purpl"), answer("purpz"));
        }
    }
}
