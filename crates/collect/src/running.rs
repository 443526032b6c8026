//! Runs collectors side by side. One's failure is reported at once and does not end the others.

use std::thread::{self, JoinHandle};

use crate::{Environment, Error, Result};

pub trait Collector: Send {
    /// Follows the source until [`Environment::stop`] is requested or, with [`Environment::once`],
    /// until it has read what is there. It has a thread to itself, and may start a runtime on it.
    fn run(self: Box<Self>, environment: &Environment) -> Result<()>;
}

#[derive(Default)]
pub struct Running {
    threads: Vec<(Environment, JoinHandle<Result<()>>)>,
}

impl Running {
    pub fn start(&mut self, collector: Box<dyn Collector>, environment: Environment) -> Result<()> {
        let its = environment.clone();
        let thread =
            thread::Builder::new().name("collect".into()).spawn(move || {
                match collector.run(&its) {
                    Ok(()) | Err(Error::Stopped) => Ok(()),
                    Err(error) => {
                        its.notice(&error);
                        Err(error)
                    }
                }
            })?;
        self.threads.push((environment, thread));
        Ok(())
    }

    /// Waits for all to end. An error that it returns has been given as a notice already.
    pub fn wait(mut self) -> Result<()> {
        self.join()
    }

    /// Has each commit what it has read, then waits as [`Self::wait`] does. So does dropping it.
    pub fn stop(mut self) -> Result<()> {
        self.stop_and_join()
    }

    fn stop_and_join(&mut self) -> Result<()> {
        self.threads.iter().for_each(|(environment, _)| environment.stop().request());
        self.join()
    }

    fn join(&mut self) -> Result<()> {
        let mut outcome = Ok(());
        for (environment, thread) in self.threads.drain(..) {
            let ended = thread.join().unwrap_or_else(|_| Err(Error::Source("a panic".into())));
            outcome = outcome.and(ended).and(environment.closed_cleanly());
        }
        outcome
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.stop_and_join();
    }
}
