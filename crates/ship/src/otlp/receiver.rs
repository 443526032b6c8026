//! One request to a receiver of OTLP/HTTP, and what the specification makes of its answer.
//!
//! The URL's query and the headers may hold credentials, and go into no message.

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use flate2::Compression;
use flate2::write::GzEncoder;
use tailspool_client::Credential;
use tailspool_common::{Backoff, HttpUrl};
use tailspool_net::{HttpConnector, TlsFiles, retry_after, why_unreachable};
use tailspool_otlp::Encoding;
use tailspool_parse::terminal::inert;
use ureq::Agent;
use ureq::http::header::{AUTHORIZATION, CONTENT_ENCODING, CONTENT_TYPE};
use ureq::http::{HeaderMap, HeaderName, HeaderValue, Request, Uri};

use crate::ShipError;

const TIMEOUT: Duration = Duration::from_secs(30);
const BACKOFF: Backoff =
    Backoff::new(Duration::from_millis(100), Duration::from_secs(5)).with_jitter(0.5, 1.0);
const MAX_RETRY_AFTER: Duration = Duration::from_secs(3600);
const MAX_ANSWER_BYTES: u64 = 4 << 20;
const MAX_QUOTED_BYTES: usize = 500;

pub struct OtlpReceiver {
    url: HttpUrl,
    credential: Option<Credential>,
    headers: HeaderMap,
    agent: Agent,
}

pub(super) enum Sent {
    Taken { rejected: u64, message: String },
    TooLarge,
}

impl OtlpReceiver {
    /// `setting` looks up an exporter's standard variable by its last word, such as `HEADERS`. The
    /// error says what is wrong with the call.
    pub fn new(
        url: &str,
        credential: Option<Credential>,
        setting: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, String> {
        let url = HttpUrl::parse(url).and_then(HttpUrl::without_user).map_err(|cause| {
            format!("--otlp is not valid: {cause}; write it like http://HOST:4318/v1/logs")
        })?;
        let mut headers = parse_headers(&setting("HEADERS").unwrap_or_default())
            .ok_or("OTEL_EXPORTER_OTLP_HEADERS must be like `key=value,other=value`")?;
        headers.insert(CONTENT_TYPE, HeaderValue::from_static(Encoding::Protobuf.media_type()));
        match setting("COMPRESSION").as_deref().map(str::trim) {
            None | Some("none") => headers.remove(CONTENT_ENCODING),
            Some("gzip") => headers.insert(CONTENT_ENCODING, HeaderValue::from_static("gzip")),
            _ => return Err("OTEL_EXPORTER_OTLP_COMPRESSION must be gzip or none".into()),
        };
        let credential = credential.filter(|_| !headers.contains_key(AUTHORIZATION));
        credential.as_ref().map(Credential::token).transpose()?;
        let timeout = setting("TIMEOUT").map(|text| parse_timeout(&text)).transpose()?;
        let connector = HttpConnector::new(&url, &tls_files(setting)?, |config| match timeout {
            Some(timeout) => config.timeout_global(Some(timeout).filter(|it| !it.is_zero())),
            None => config.timeout_per_read(Some(TIMEOUT)).timeout_per_write(Some(TIMEOUT)),
        })?;
        Ok(Self { url, credential, headers, agent: connector.agent() })
    }

    pub(super) fn url(&self) -> &Uri {
        self.url.uri()
    }

    pub(super) fn send(&self, mut body: Vec<u8>) -> Result<Sent, ShipError> {
        let (host, path) = (self.url.host_and_port(), self.url().path());
        let unreachable = |cause: &dyn ToString| {
            transient(format!("cannot reach {host}: {}", why_unreachable(cause.to_string())), None)
        };
        if self.headers.contains_key(CONTENT_ENCODING) {
            let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
            let compressed = gzip.write_all(&body).and_then(|()| gzip.finish());
            body = compressed.map_err(|error| ShipError::Refused(error.to_string()))?;
        }
        let mut request = Request::post(self.url());
        for (name, value) in &self.headers {
            request = request.header(name, value);
        }
        if let Some(credential) = &self.credential {
            let token = credential.token().map_err(|message| transient(message, None))?;
            request = request.header(AUTHORIZATION, format!("Bearer {token}"));
        }
        let request = request.body(body).map_err(|error| ShipError::Refused(error.to_string()))?;
        let (head, mut body) =
            self.agent.run(request).map_err(|error| unreachable(&error))?.into_parts();
        let answer = body.with_config().limit(MAX_ANSWER_BYTES).read_to_vec();
        let header = |name| head.headers.get(name)?.to_str().ok();
        let media_type = header(CONTENT_TYPE).and_then(|it| it.split(';').next());
        let media_type = media_type.unwrap_or_default().trim().to_ascii_lowercase();
        let encoding = Encoding::of_media_type(&media_type).unwrap_or(Encoding::Protobuf);
        let status = head.status.as_u16();
        if head.status.is_success() && media_type != "text/html" {
            // Without all of the answer, nobody knows what was rejected.
            let answer = answer.map_err(|error| unreachable(&error))?;
            let (rejected, message) = encoding.read_answer(&answer).unwrap_or_default();
            return Ok(Sent::Taken { rejected, message: quoted(&message) });
        }

        let words = encoding.read_status(&answer.unwrap_or_default()).filter(|it| !it.is_empty());
        let why = words.map(|words| quoted(&words)).unwrap_or_else(|| match status {
            200..=299 => "that is a web page, not a receiver of OTLP".into(),
            401 | 403 => "check TAILSPOOL_TOKEN or OTEL_EXPORTER_OTLP_HEADERS".into(),
            300..=399 | 404 | 405 => {
                "--otlp takes the full URL, which usually ends in /v1/logs".into()
            }
            _ => "it gave no reason".into(),
        });
        let message = format!("{host}{path} answered with status {status}: {why}");
        match status {
            413 => Ok(Sent::TooLarge),
            429 | 502..=504 => Err(transient(message, retry_after(&head.headers))),
            _ => Err(ShipError::Final(message)),
        }
    }
}

fn parse_timeout(text: &str) -> Result<Duration, &'static str> {
    let wrong = |_| "OTEL_EXPORTER_OTLP_TIMEOUT must be a number of milliseconds, like 10000";
    Ok(Duration::from_millis(text.trim().parse::<u32>().map_err(wrong)?.into()))
}

fn tls_files(setting: impl Fn(&str) -> Option<String>) -> Result<TlsFiles, &'static str> {
    let path = |name: &str| setting(name).map(PathBuf::from);
    let identity = match (path("CLIENT_CERTIFICATE"), path("CLIENT_KEY")) {
        // One file may hold both.
        (Some(certificate), key) => Some((certificate.clone(), key.unwrap_or(certificate))),
        (None, None) => None,
        (None, Some(_)) => {
            return Err(
                "OTEL_EXPORTER_OTLP_CLIENT_KEY needs OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE",
            );
        }
    };
    Ok(TlsFiles { authority: path("CERTIFICATE"), identity })
}

fn transient(message: String, asked: Option<Duration>) -> ShipError {
    let pause = move |failures: u32| {
        let asked = asked.unwrap_or_default().min(MAX_RETRY_AFTER);
        asked + BACKOFF.delay(failures)
    };
    ShipError::Transient { message, pause: Box::new(pause), everywhere: true }
}

fn quoted(text: &str) -> String {
    inert(&text[..text.floor_char_boundary(MAX_QUOTED_BYTES)])
}

/// Values are percent-encoded, and `+` is itself.
fn parse_headers(text: &str) -> Option<HeaderMap> {
    let header = |pair: &str| {
        let (name, value) = pair.split_once('=')?;
        let value = format!("={}", value.trim().replace('+', "%2B").replace('&', "%26"));
        let (_, value) = form_urlencoded::parse(value.as_bytes()).next()?;
        Some((HeaderName::try_from(name.trim()).ok()?, HeaderValue::try_from(&*value).ok()?))
    };
    text.split(',').filter(|pair| !pair.trim().is_empty()).map(header).collect()
}
