//! Calls a gateway, on the wire that it speaks.
//!
//! Before 0.1 a workspace was a string under the number that is now a message's, and logs were asked
//! for by id. So a sandbox that the current wire can't find is looked for on the old one.

use std::error::Error as _;
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures_util::{Stream, TryFutureExt};
use prost::Message;
use serde_json::Value;
use tailspool_common::HttpUrl;
use tailspool_journal::Labels;
use tailspool_net::{Dialer, Proxy, Verifier};
use tailspool_openshell::v1;
use tailspool_openshell::v1::open_shell_client::OpenShellClient;
use tonic::codegen::http::uri::PathAndQuery;
use tonic::metadata::AsciiMetadataValue;
use tonic::transport::{Channel, ClientTlsConfig, Endpoint, Identity};
use tonic::{Code, Request, Status};
use tonic_prost::ProstCodec;

use super::Options;
use super::lane::Topic;
use crate::follow::root_cause;
use crate::{Error, Result};

/// All that a gateway keeps of a sandbox.
pub(super) const TAIL: u32 = 2000;
/// A whole tail is one message, and gRPC's usual 4 MiB would hold lines of 2 KiB no longer.
const MAX_MESSAGE_BYTES: usize = 256 << 20;
const TIMEOUT: Duration = Duration::from_secs(30);

pub(super) type Answer<T> = std::result::Result<T, Status>;

pub struct Access {
    /// `https://` is TLS and `http://` is plaintext.
    pub url: String,
    pub token: Option<Token>,
    /// Trusted instead of the system's authorities.
    pub authority: Option<PathBuf>,
    /// A certificate and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
}

pub enum Token {
    Fixed(String),
    /// Read for each call, so that it can be renewed.
    File(PathBuf),
}

impl Access {
    fn checked_url(&self) -> Result<HttpUrl> {
        HttpUrl::parse(&self.url).and_then(HttpUrl::without_user).map_err(|cause| {
            let advice = "write it like https://HOST:PORT, or http://HOST:PORT for plaintext";
            Error::Usage(format!("the gateway's URL is not valid: {cause}; {advice}"))
        })
    }

    pub(super) fn dialer(&self) -> Result<Dialer> {
        let proxy = Proxy::for_url(&self.checked_url()?).map_err(Error::Usage)?;
        Ok(Dialer { proxy, forwards: false })
    }

    pub(super) fn endpoint(&self) -> Result<Endpoint> {
        let url = self.checked_url()?;
        let endpoint = Endpoint::from(url.uri().clone())
            .connect_timeout(TIMEOUT)
            .http2_keep_alive_interval(TIMEOUT * 2)
            .keep_alive_timeout(TIMEOUT);
        self.authorization()?;
        if url.is_tls() {
            let verifier = Verifier::new(self.authority.as_deref()).map_err(Error::Usage)?;
            let tls = self.tls()?.domain_name(url.host());
            endpoint.tls_config_with_verifier(tls, verifier).map_err(|error| {
                let advice = "certificates and keys must be PEM files";
                Error::Usage(format!("cannot set up TLS: {}; {advice}", root_cause(&error)))
            })
        } else if self.authority.is_some() || self.identity.is_some() {
            let advice = "http:// is plaintext and uses no certificates; use https://";
            Err(Error::Usage(advice.into()))
        } else {
            Ok(endpoint)
        }
    }

    pub(super) fn is_plaintext(&self) -> bool {
        HttpUrl::parse(&self.url).is_ok_and(|url| !url.is_tls())
    }

    pub(super) fn exposes_token(&self) -> bool {
        let is_exposed = |url: HttpUrl| !url.is_tls() && !url.is_loopback();
        self.token.is_some() && HttpUrl::parse(&self.url).is_ok_and(is_exposed)
    }

    fn tls(&self) -> Result<ClientTlsConfig> {
        let tls = ClientTlsConfig::new().timeout(TIMEOUT);
        let Some((certificate, key)) = &self.identity else { return Ok(tls) };
        Ok(tls.identity(Identity::from_pem(pem(certificate)?, pem(key)?)))
    }

    fn authorization(&self) -> Result<Option<AsciiMetadataValue>> {
        let token = match &self.token {
            None => return Ok(None),
            Some(Token::Fixed(token)) => token.clone(),
            Some(Token::File(path)) => token_in(path)?,
        };
        let token = token.trim_start_matches('\u{feff}').trim();
        let is_word = !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic());
        let value = format!("Bearer {token}").parse().ok().filter(|_| is_word);
        let mut value: AsciiMetadataValue = value.ok_or_else(|| {
            Error::Usage("the gateway's token must be one word of ASCII, and nothing else".into())
        })?;
        value.set_sensitive(true);
        Ok(Some(value))
    }
}

/// The file holds the token alone, or is OpenShell's own `oidc_token.json`.
fn token_in(path: &Path) -> Result<String> {
    let text = String::from_utf8_lossy(&read(path)?).replace('\u{feff}', "");
    if !text.trim_start().starts_with('{') {
        return Ok(text);
    }
    let bundle: Value = serde_json::from_str(&text).unwrap_or_default();
    bundle["access_token"].as_str().map(String::from).ok_or_else(|| {
        let advice = "give the token alone, or the oidc_token.json of `openshell gateway login`";
        Error::Usage(format!("{} is not JSON with an access_token; {advice}", path.display()))
    })
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let failed = |error| Error::Usage(format!("cannot read {}: {error}", path.display()));
    std::fs::read(path).map_err(failed)
}

/// Anything else would pass for an empty list of certificates.
fn pem(path: &Path) -> Result<Vec<u8>> {
    let bytes = read(path)?;
    let start = memchr::memmem::find(&bytes, b"-----BEGIN ");
    let start = start.ok_or_else(|| Error::Usage(format!("{} is not PEM", path.display())))?;
    Ok(bytes[start..].to_vec())
}

#[derive(Clone, Debug, Default)]
pub(super) struct Sandbox {
    pub name: String,
    /// Empty if the gateway does not look sandboxes up; then this one may not even exist.
    pub id: String,
    pub labels: Labels,
    pub is_old_wire: bool,
    /// Why it has no id, if this caller may not look it up.
    pub refusal: Option<Status>,
}

#[derive(Clone)]
pub(super) struct Gateway<'a> {
    pub options: &'a Options,
    pub channel: Channel,
}

impl Gateway<'_> {
    /// Looks up the sandbox that has the name of `known` now.
    pub async fn find(&self, known: &Sandbox) -> Answer<Sandbox> {
        let name = &known.name;
        let found = |answer: v1::SandboxResponse, is_old_wire| {
            let found = answer.sandbox.and_then(|sandbox| sandbox.metadata).unwrap_or_default();
            let (name, id, labels) = (name.clone(), found.id, found.labels);
            Sandbox { name, id, labels, is_old_wire, refusal: None }
        };
        let request = v1::GetSandboxRequest { name: name.into(), workspace_scope: self.scope() };
        let current = match within(self.client().get_sandbox(self.ask(request)?)).await {
            Ok(answer) => return Ok(found(answer, false)),
            Err(status) if is_permanent(&status) => status,
            Err(status) => return Err(status),
        };
        let workspace = self.options.workspace.clone();
        let request = self.ask(v1::OldGetSandboxRequest { name: name.into(), workspace })?;
        let old = match self.old_call("/openshell.v1.OpenShell/GetSandbox", request).await {
            Ok(answer) => return Ok(found(answer, true)),
            Err(status) => status,
        };
        // What a gateway says to the other wire's request means nothing.
        if !known.id.is_empty() {
            return Err(if known.is_old_wire { old } else { current });
        }
        // A caller may be allowed a sandbox's logs and nothing else.
        let unlisted = |refusal| Ok(Sandbox { name: name.clone(), refusal, ..Sandbox::default() });
        match (current.code(), old.code()) {
            (Code::Unimplemented, _) => unlisted(None),
            (_, Code::Unavailable) | (Code::PermissionDenied, Code::NotFound) => Err(old),
            (_, Code::PermissionDenied) => unlisted(Some(old)),
            (Code::PermissionDenied, _) => unlisted(Some(current)),
            _ => Err(current),
        }
    }

    pub async fn tail(&self, sandbox: &Sandbox) -> Answer<Vec<v1::SandboxLogLine>> {
        let answer = if sandbox.is_old_wire {
            let request = v1::OldGetSandboxLogsRequest {
                sandbox_id: sandbox.id.clone(),
                lines: TAIL,
                workspace: self.options.workspace.clone(),
            };
            self.old_call("/openshell.v1.OpenShell/GetSandboxLogs", self.ask(request)?).await
        } else {
            let request = v1::GetSandboxLogsRequest {
                sandbox: sandbox.name.clone(),
                lines: TAIL,
                workspace_scope: self.scope(),
                ..Default::default()
            };
            within(self.client().get_sandbox_logs(self.ask(request)?)).await
        };
        Ok(answer?.logs)
    }

    pub fn watch(
        &self,
        sandbox: &Sandbox,
        topic: Topic,
        cursor: &str,
    ) -> impl Stream<Item = Answer<v1::SandboxStreamEvent>> + use<> {
        let request = self.ask(v1::WatchSandboxRequest {
            sandbox: if sandbox.is_old_wire { &sandbox.id } else { &sandbox.name }.clone(),
            // A snapshot shows that the watch has begun, and the watch ends with its sandbox. An old
            // gateway does both unasked, and if asked it may end before it has sent the last lines.
            follow_status: !sandbox.is_old_wire,
            follow_logs: topic == Topic::Lines,
            follow_events: topic == Topic::Events,
            log_tail_lines: TAIL,
            event_tail: if topic == Topic::Events { TAIL } else { 0 },
            workspace_scope: self.scope(),
            resume_after_cursor: cursor.into(),
            ..Default::default()
        });
        let mut client = self.client();
        async move { Ok(client.watch_sandbox(request?).await?.into_inner()) }.try_flatten_stream()
    }

    fn client(&self) -> OpenShellClient<Channel> {
        OpenShellClient::new(self.channel.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    /// A call whose request was different before 0.1.
    async fn old_call<A: Message + Default + 'static>(
        &self,
        path: &'static str,
        request: Request<impl Message + 'static>,
    ) -> Answer<A> {
        let client = tonic::client::Grpc::new(self.channel.clone());
        let mut client = client.max_decoding_message_size(MAX_MESSAGE_BYTES);
        within(async {
            client.ready().await.map_err(|error| Status::from_error(error.into()))?;
            client.unary(request, PathAndQuery::from_static(path), ProstCodec::default()).await
        })
        .await
    }

    fn scope(&self) -> Option<v1::WorkspaceSelector> {
        Some(v1::WorkspaceSelector { workspace: self.options.workspace.clone() })
    }

    fn ask<T>(&self, message: T) -> Answer<Request<T>> {
        let mut request = Request::new(message);
        let authorization = self.options.access.authorization();
        if let Some(value) = authorization.map_err(|error| Status::aborted(error.to_string()))? {
            request.metadata_mut().insert("authorization", value);
        }
        Ok(request)
    }
}

/// Whether the gateway itself has ended a watch, as it does when the sandbox is deleted.
pub(super) fn is_closing(status: &Status) -> bool {
    status.code() == Code::Cancelled && status.source().is_none()
}

/// Whether asking again in the same way would get the same answer.
fn is_permanent(status: &Status) -> bool {
    use Code::{InvalidArgument, NotFound, PermissionDenied, Unimplemented};
    matches!(status.code(), InvalidArgument | NotFound | PermissionDenied | Unimplemented)
}

async fn within<T>(call: impl Future<Output = Answer<tonic::Response<T>>>) -> Answer<T> {
    let late = |_| Status::unavailable(format!("no response within {} s", TIMEOUT.as_secs()));
    Ok(tokio::time::timeout(TIMEOUT, call).await.map_err(late)??.into_inner())
}
