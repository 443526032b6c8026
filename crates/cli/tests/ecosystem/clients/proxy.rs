//! A proxy that gives each request the next of a list of faults. A connection carries one request.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::Value;

pub struct Proxy {
    pub url: String,
    pub state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub struct State {
    pub faults: VecDeque<Value>,
    pub requests: u64,
    /// How many requests came before a fault's `pause_ms` was over.
    pub too_early: u64,
    not_before: Option<Instant>,
}

impl Proxy {
    /// It listens until the tests end, so that no straggler reaches another test's port.
    pub fn to(server: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let proxy = Self { url, state: Arc::default() };
        let (server, state) = (server.to_owned(), proxy.state.clone());
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (server, state) = (server.clone(), state.clone());
                thread::spawn(move || {
                    let _ = relay(&client, &server, &state);
                    client.shutdown(Shutdown::Both)
                });
            }
        });
        proxy
    }
}

impl State {
    fn next_fault(&mut self) -> Value {
        let (fault, now) = (self.faults.pop_front().unwrap_or_default(), Instant::now());
        self.requests += 1;
        self.too_early += u64::from(self.not_before.is_some_and(|earliest| now < earliest));
        self.not_before = fault["pause_ms"].as_u64().map(|ms| now + Duration::from_millis(ms));
        fault
    }
}

fn relay(mut client: &TcpStream, server: &str, state: &Mutex<State>) -> io::Result<()> {
    let (mut first_line, rest) = read_request(client)?;
    let fault = state.lock().next_fault();
    if let Some(status) = fault["status"].as_u64() {
        let headers = String::from_iter(fault["header"].as_str().map(|line| format!("{line}\r\n")));
        let ending = "content-length: 6\r\nconnection: close\r\n\r\n<html>";
        return client
            .write_all(format!("HTTP/1.1 {status} Other\r\n{headers}{ending}").as_bytes());
    }
    if let Some(parameter) = fault["add"].as_str() {
        let joint = if first_line.contains('?') { '&' } else { '?' };
        first_line = first_line.replace(" HTTP/", &format!("{joint}{parameter} HTTP/"));
    }
    let mut server = TcpStream::connect(server)?;
    server.write_all(&[first_line.as_bytes(), b"connection: close\r\n", &rest[..]].concat())?;

    let passed = fault["cut"].as_u64().or(fault["silence"].as_u64()).unwrap_or(u64::MAX);
    // Even where nothing is passed on, the server has done what was asked.
    server.peek(&mut [0])?;
    io::copy(&mut BufReader::new(&server).take(passed), &mut client)?;
    if fault["silence"].is_u64() {
        io::copy(&mut client, &mut io::sink())?;
    }
    Ok(())
}

/// Its first line, and the rest without a `Connection` header.
fn read_request(client: &TcpStream) -> io::Result<(String, Vec<u8>)> {
    let (mut reader, mut head, mut length) = (BufReader::new(client), Vec::<String>::new(), 0);
    while head.last().is_none_or(|line| line != "\r\n") {
        let mut line = String::new();
        if reader.read_line(&mut line)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        match line.to_ascii_lowercase().split_once(':') {
            Some(("connection", _)) => continue,
            Some(("content-length", value)) => length = value.trim().parse().unwrap(),
            _ => {}
        }
        head.push(line);
    }
    let mut rest = head[1..].concat().into_bytes();
    reader.take(length).read_to_end(&mut rest)?;
    Ok((head.swap_remove(0), rest))
}
