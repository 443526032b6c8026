//! Carries out one POST. Whatever becomes of the exchange, its requests are answered when it ends.

use std::io::{self, BufReader, Read};
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::Duration;

use tailspool_common::Backoff;
use tailspool_mcp::lines::{MAX_MESSAGE_BYTES, append_line};
use tailspool_mcp::message::{failure_with, text_of};
use tailspool_parse::json::Object;
use ureq::Body;
use ureq::http::{Response, StatusCode};

use super::endpoint::{Answer, Exchange};
use super::events::{Resumption, read_events};
use super::listening::asked_pause;
use super::{IN_ORDER_TIMEOUT, Post, SESSION_HEADER, Shared, is_event_stream};
use crate::mcp::proxy::sent_too_long;

const NOT_JSON_RPC: &str = "the server's response is not JSON-RPC; is the URL its MCP endpoint?";
const BUSY_BACKOFF: Backoff = Backoff::new(Duration::from_millis(250), Duration::from_secs(8));
const MAX_ERROR_BODY_BYTES: u64 = 1 << 20;

impl Shared {
    /// Drops `answered` as soon as nothing more is awaited, which may be before the response ends.
    pub(super) fn carry_out(&self, post: &Arc<Post>, answered: Sender<()>) {
        let mut answered = Some(answered);
        let outcome = self.exchange(post, &mut |message| {
            let is_message = self.take(post, message);
            answered.take_if(|_| !self.is_awaited(post));
            is_message
        });
        let reason = outcome.err();
        if let Some(reason) = reason.as_ref().filter(|_| post.ids.is_empty()) {
            let notice = format!("a notification or a response was not delivered: {reason}");
            self.relay.guard.notice(&notice);
        }
        self.fail(
            post,
            reason.as_deref().unwrap_or("the server closed its response without a result"),
        );
        // If it is no longer there, we have hung up, and the agent is of no more use.
        if self.open.lock().extract_if(.., |open| Arc::ptr_eq(open, post)).count() > 0 {
            self.endpoint.return_agent(post.agent.clone());
        }
    }

    /// `take` says whether it was given JSON-RPC.
    fn exchange(&self, post: &Post, take: &mut dyn FnMut(Vec<u8>) -> bool) -> Result<(), String> {
        let mut response = self.send(post)?;
        if !response.status().is_success() {
            return self.take_refusal(post, response);
        }
        if post.method == "initialize" {
            let id = response.headers().get(SESSION_HEADER).and_then(|id| id.to_str().ok());
            self.session.lock().id = id.map(str::to_owned);
        }
        if post.ids.is_empty() {
            return Ok(());
        }
        if !is_event_stream(&response) {
            let body = read_whole(response.into_body())
                .map_err(|error| format!("the server's response was interrupted: {error}"))?;
            return match body.len() {
                len if len > MAX_MESSAGE_BYTES => Err(sent_too_long()),
                len if len == 0 || take(body) => Ok(()),
                _ => Err(NOT_JSON_RPC.into()),
            };
        }

        let mut resumption = Resumption::default();
        loop {
            let body = response.into_body().into_reader();
            read_events(body, &mut resumption, |data| _ = take(data))?;
            if !self.is_awaited(post) || resumption.last_id.is_none() || post.is_stateless {
                return Ok(());
            }
            let reopened = self.resume(post, &resumption);
            response =
                reopened.ok_or("the server's response was interrupted, and cannot be resumed")?;
        }
    }

    /// A client hears of a request that was refused, and can repeat it. So we repeat only a
    /// notification or a response.
    fn send(&self, post: &Post) -> Answer {
        let (headers, body) = (&post.headers, Some(&post.body[..]));
        let exchange = Exchange { method: "POST", headers, body, timeout: None };
        let mut backoff = BUSY_BACKOFF;
        loop {
            let response = self.endpoint.run(&post.agent, exchange)?;
            if !post.ids.is_empty() || response.status() != StatusCode::TOO_MANY_REQUESTS {
                return Ok(response);
            }
            let pause = backoff.next_delay().max(asked_pause(&response));
            if post.sent.elapsed() + pause > IN_ORDER_TIMEOUT {
                return Ok(response);
            }
            tracing::info!(?pause, "will send a message to the busy MCP server again");
            std::thread::sleep(pause);
        }
    }

    /// Hands a message of the response to the relay, after learning from it.
    fn take(&self, post: &Post, message: Vec<u8>) -> bool {
        if post.method == "initialize" {
            let text = text_of(&message);
            let result = Object::parse(&text).unwrap_or_default().object("result");
            if let Some(version) = result.string("protocolVersion") {
                self.session.lock().version = Some(version);
            }
        } else if post.method == "tools/list" && post.is_stateless {
            let reject = |tool: &str, why: &str| {
                let tool = self.relay.quoted(tool);
                self.relay.guard.notice(&format!("the tool {tool} is not listed: {why}"));
            };
            let shortened = self.routing.lock().learn(&text_of(&message), reject);
            return self.pass_on(shortened.map_or(message, String::into_bytes));
        }
        self.pass_on(message)
    }

    /// An error in JSON-RPC is the server's own answer, even if it has no id.
    fn take_refusal(&self, post: &Post, mut response: Response<Body>) -> Result<(), String> {
        let (status, origin) = (response.status(), &self.endpoint.origin);
        let in_session = post.headers.iter().any(|(name, _)| name == SESSION_HEADER);
        if status == StatusCode::NOT_FOUND && in_session {
            // Only the client can start another, as it does when a server on stdio exits.
            let reason = format!("the server at {origin} has ended the session; connect again");
            self.fail(post, &reason);
            self.relay.server_ended(reason);
            return Ok(());
        }
        let mut body = Vec::new();
        let _ = response.body_mut().as_reader().take(MAX_ERROR_BODY_BYTES).read_to_end(&mut body);
        let text = text_of(&body);
        let error = Object::parse(&text).and_then(|answer| answer.get("error"));
        let is_json_rpc = |error: &&str| {
            Object::parse(error).is_some_and(|error| {
                error.get("code").is_some_and(|code| code.parse::<i64>().is_ok())
                    && error.string("message").is_some()
            })
        };
        if let Some(error) = error.filter(is_json_rpc).filter(|_| !post.ids.is_empty()) {
            for id in &post.ids {
                self.pass_on(failure_with(Some(id), error).into_bytes());
            }
            return Ok(());
        }
        let detail = match status.as_u16() {
            401 | 403 => "give it credentials with --bearer-env or --header-env".to_owned(),
            300..=399 => "give --url the address that it redirects to".to_owned(),
            404 | 405 => "is the URL its streamable HTTP endpoint?".to_owned(),
            _ => self.relay.quoted(&text),
        };
        Err(format!("the server at {origin} returned {status}; {detail}"))
    }
}

/// It stops one byte past the limit.
fn read_whole(body: Body) -> io::Result<Vec<u8>> {
    let (mut body, mut bytes) = (BufReader::new(body.into_reader()), Vec::new());
    while append_line(&mut body, &mut bytes, MAX_MESSAGE_BYTES + 1)? > 0 {}
    Ok(bytes)
}
