//! The CLI's stdin: the SDK's lines unchanged, and our own answers between them.

use std::io::{self, BufRead, PipeWriter, Write};
use std::sync::Arc;

use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, poll};

/// Whoever writes holds the lock for a whole line. None once the SDK has closed its end.
#[derive(Clone)]
pub(super) struct Input(Arc<Mutex<Option<PipeWriter>>>);

impl Input {
    pub fn start(to_cli: PipeWriter) -> io::Result<Self> {
        let input = Self(Arc::new(Mutex::new(Some(to_cli))));
        let copying = input.clone();
        std::thread::Builder::new().name("stdin".into()).spawn(move || copying.copy_stdin())?;
        Ok(input)
    }

    /// Never waits: the CLI may not read again until we have taken more of its output.
    pub fn answer(&self, line: String) -> io::Result<()> {
        let pipe = self.0.clone();
        let write = move || pipe.lock().as_mut().map(|pipe| pipe.write_all(line.as_bytes()));
        std::thread::Builder::new().name("answer".into()).spawn(write).map(drop)
    }

    fn copy_stdin(&self) {
        let (mut stdin, mut mid_line) = (io::stdin().lock(), None);
        loop {
            let bytes = match stdin.fill_buf() {
                Ok([]) => break,
                Ok(bytes) => bytes,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    let _ = poll(&mut [PollFd::new(&io::stdin(), PollFlags::IN)], None);
                    continue;
                }
                Err(_) => break,
            };
            let line_end = memchr::memrchr(b'\n', bytes);
            let len = line_end.map_or(bytes.len(), |end| end + 1);
            let pipe = mid_line.get_or_insert_with(|| self.0.lock());
            if pipe.as_mut().is_none_or(|pipe| pipe.write_all(&bytes[..len]).is_err()) {
                break;
            }
            mid_line.take_if(|_| line_end.is_some());
            stdin.consume(len);
        }
        *mid_line.unwrap_or_else(|| self.0.lock()) = None;
    }
}
