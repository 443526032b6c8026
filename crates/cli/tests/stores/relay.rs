//! Stands between a client and a real `nats-server`, and lets a test meddle with what the client sends.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use testkit::nats::Nats;
use testkit::unique_loopback;

pub struct Request {
    pub subject: String,
    pub reply_to: String,
    headers: Vec<u8>,
    pub payload: Vec<u8>,
}

/// Returns whether the request is passed on.
type Meddling = Box<dyn FnMut(&mut Request) -> bool + Send>;

pub struct Relay {
    pub url: String,
    meddling: Arc<Mutex<Meddling>>,
}

impl Relay {
    pub fn before(nats: &Nats) -> Self {
        let (listener, host) =
            (TcpListener::bind((unique_loopback(), 0)).unwrap(), nats.hosts[0].clone());
        let url = format!("nats://{}", listener.local_addr().unwrap());
        let meddling = Arc::new(Mutex::<Meddling>::new(Box::new(|_| true)));
        let shared = meddling.clone();
        std::thread::spawn(move || -> io::Result<()> {
            loop {
                let (client, server) = (listener.accept()?.0, TcpStream::connect((&*host, 4222))?);
                client.set_nodelay(true).and(server.set_nodelay(true))?;
                let (mut from, mut to) = (server.try_clone()?, client.try_clone()?);
                std::thread::spawn(move || io::copy(&mut from, &mut to));
                let meddling = shared.clone();
                std::thread::spawn(move || pass_on(client, server, &meddling));
            }
        });
        Self { url, meddling }
    }

    pub fn meddle(&self, meddling: impl FnMut(&mut Request) -> bool + Send + 'static) {
        *self.meddling.lock().unwrap() = Box::new(meddling);
    }
}

fn pass_on(client: TcpStream, mut server: TcpStream, meddling: &Mutex<Meddling>) -> io::Result<()> {
    let (mut client, mut line) = (BufReader::new(client), String::new());
    loop {
        line.clear();
        if client.read_line(&mut line)? == 0 {
            return Ok(());
        }
        let (subject, reply_to, headers, total) = match Vec::from_iter(line.split_whitespace())[..]
        {
            ["PUB", subject, reply_to, total] => (subject, reply_to, "0", total),
            ["HPUB", subject, reply_to, headers, total] => (subject, reply_to, headers, total),
            _ => {
                server.write_all(line.as_bytes())?;
                continue;
            }
        };
        let (headers_len, total) = (headers.parse().unwrap(), total.parse::<usize>().unwrap());
        let mut headers = vec![0; total + 2];
        client.read_exact(&mut headers)?;
        headers.truncate(total);
        let payload = headers.split_off(headers_len);
        let mut request =
            Request { subject: subject.into(), reply_to: reply_to.into(), headers, payload };
        if meddling.lock().unwrap()(&mut request) {
            let Request { subject, reply_to, headers, payload } = request;
            let total = headers_len + payload.len();
            let head = match headers_len {
                0 => format!("PUB {subject} {reply_to} {total}\r\n"),
                _ => format!("HPUB {subject} {reply_to} {headers_len} {total}\r\n"),
            };
            server.write_all(&[head.as_bytes(), &headers, &payload, b"\r\n"].concat())?;
        }
    }
}
