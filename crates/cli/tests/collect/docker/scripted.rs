//! A daemon that says what a test has it say, for answers and moments that no real one gives at will.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::Arc;
use std::thread;

use testkit::Sandbox;

/// Gives `script` each request's path and query, on a thread of its own. Returns the socket.
pub fn daemon(
    home: &Sandbox,
    script: impl Fn(&str, &str, &UnixStream) + Send + Sync + 'static,
) -> String {
    let socket = home.path("daemon.sock");
    let (listener, script) = (UnixListener::bind(&socket).unwrap(), Arc::new(script));
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let script = script.clone();
            thread::spawn(move || {
                let lines = BufReader::new(&client).lines().map_while(Result::ok);
                let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
                let target = head[0].split(' ').nth(1).unwrap();
                let (path, query) = target.split_once('?').unwrap_or((target, ""));
                script(path, query, &client);
            });
        }
    });
    socket.display().to_string()
}

/// The body ends with the script's call.
pub fn answer(mut client: &UnixStream, status: u16, body: &str) {
    let _ = write!(client, "HTTP/1.1 {status} X\r\nConnection: close\r\n\r\n{body}");
}
