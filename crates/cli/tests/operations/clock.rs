//! A server whose clocks are libfaketime's, so that no test waits and none depends on the load.

use std::ops::Deref;

use rustix::process::Signal;
use testkit::tools::libfaketime;
use testkit::{Process, TestServer};

pub struct Timed {
    server: TestServer,
    /// What the clocks show when the test begins.
    start: jiff::Timestamp,
}

impl Timed {
    /// Its clocks stand still between calls of [`Self::set_clock`].
    pub fn stopped() -> Option<Self> {
        let timed = Self { server: TestServer::new(), start: jiff::Timestamp::now() };
        timed.set_clock(0);
        let file = timed.sandbox.path("clock").display().to_string();
        timed.restart_with(&[("FAKETIME_TIMESTAMP_FILE", &file), ("FAKETIME_NO_CACHE", "1")])
    }

    /// Each look at a clock takes this long. A search looks once in 32 records, and at each part
    /// of a long line.
    pub fn hurried_by(seconds: &str) -> Option<Self> {
        let timed = Self { server: TestServer::new(), start: jiff::Timestamp::now() };
        let setting = format!("@{} i{seconds}", timed.shown(0));
        timed.restart_with(&[("FAKETIME", &setting)])
    }

    /// To so many seconds after the start.
    pub fn set_clock(&self, seconds: i64) {
        let draft = self.sandbox.path("clock.draft");
        std::fs::write(&draft, self.shown(seconds)).unwrap();
        std::fs::rename(draft, self.sandbox.path("clock")).unwrap();
    }

    fn shown(&self, seconds: i64) -> String {
        (self.start + jiff::SignedDuration::from_secs(seconds)).strftime("%F %T").to_string()
    }

    fn restart_with(mut self, settings: &[(&str, &str)]) -> Option<Self> {
        let library = libfaketime()?;
        self.server.stop(Signal::TERM);
        let mut serve = self.sandbox.command(&["serve", "--listen", self.address()]);
        serve.env("LD_PRELOAD", library).envs([("TZ", "UTC"), ("NO_FAKE_STAT", "1")]);
        self.server.process = Process::start(serve.envs(settings.iter().copied()));
        assert!(self.server.process.stdout_lines().next().is_some());
        Some(self)
    }
}

impl Deref for Timed {
    type Target = TestServer;

    fn deref(&self) -> &TestServer {
        &self.server
    }
}

impl Drop for Timed {
    /// The server is killed, so the library cannot remove what it made.
    fn drop(&mut self) {
        for kind in ["faketime_shm", "sem.faketime_sem"] {
            let _ = std::fs::remove_file(format!("/dev/shm/{kind}_{}", self.process.child.id()));
        }
    }
}
