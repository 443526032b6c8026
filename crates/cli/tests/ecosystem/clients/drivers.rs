//! A driver makes a scenario's calls with one client, and answers each in JSON.

use std::io::{BufRead, BufReader, Write};
use std::process::Command;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use serde_json::Value;
use testkit::{Process, TIMEOUT};

use super::rust_driver::RustDriver;

pub struct Driver {
    calls: Sender<Value>,
    answers: Receiver<Value>,
    _process: Option<Process>,
}

impl Driver {
    pub fn rust() -> Self {
        let mut driver = RustDriver::default();
        Self::new(move |call| driver.answer(&call), None)
    }

    /// It reads a call from each line, and writes a line for each.
    pub fn process(command: &mut Command) -> Self {
        let mut process = Process::start(command);
        let mut stdin = process.child.stdin.take().unwrap();
        let mut lines = BufReader::new(process.child.stdout.take().unwrap()).lines();
        let mut stderr = process.child.stderr.take().unwrap();
        let answer = move |call| {
            writeln!(stdin, "{call}").unwrap();
            match lines.next() {
                Some(line) => serde_json::from_str(&line.unwrap()).unwrap(),
                None => std::io::read_to_string(&mut stderr).unwrap().into(),
            }
        };
        Self::new(answer, Some(process))
    }

    fn new(answer: impl FnMut(Value) -> Value + Send + 'static, process: Option<Process>) -> Self {
        let ((calls, called), (answered, answers)) = (mpsc::channel(), mpsc::channel());
        thread::spawn(move || called.iter().map(answer).all(|value| answered.send(value).is_ok()));
        Self { calls, answers, _process: process }
    }

    pub fn call(&self, call: Value) {
        self.calls.send(call).unwrap();
    }

    pub fn answer(&self) -> Value {
        self.answers.recv_timeout(TIMEOUT).expect("the client's answer")
    }
}
