//! What one token allows.

use serde::{Deserialize, Serialize};
use tailspool_common::rfc3339;
use tailspool_common::units::{parse_duration, parse_time};
use tailspool_journal::{Labels, Micros, Reach, StreamName, now};
use utoipa::ToSchema;

use crate::problem::{Code, Problem, Result};

const MAX_NAME_BYTES: usize = 64;
const MAX_SUBJECT_BYTES: usize = 200;
/// Many tokens share one of the store's keys.
const MAX_JSON_BYTES: usize = 4096;

/// No scope implies another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[derive(strum::Display, strum::EnumString, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Scope {
    /// Lists and reads streams, except their content.
    Read,
    /// With `read`, also sees conversation, tool output and commands' arguments.
    Content,
    Write,
    /// Deletes streams, creates and revokes tokens, and reads the audit trail.
    Admin,
}

/// A token, without its secret.
#[derive(Clone, Debug, Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = Token)]
pub struct TokenRequest {
    /// The token's name. It appears in the audit trail, and as `via` on records that the token
    /// appends.
    #[schema(pattern = "^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$")]
    pub name: String,
    #[schema(min_items = 1)]
    pub scopes: Vec<Scope>,
    /// The streams that the token can access, as globs with `*` and `?`. If empty, all streams.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub streams: Vec<String>,
    /// Labels that a stream must have. They are added to streams that the token creates.
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    #[schema(value_type = HashMap<String, String>, required = false)]
    pub selector: Labels,
    /// The user that the token acts for. Audit entries, rate limits and cursors belong to the
    /// subject. Defaults to the name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    /// RFC 3339, or a duration from now such as `12h`. Defaults to the expiry of the token that
    /// creates it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires: Option<String>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(try_from = "TokenRequest", into = "TokenRequest")]
pub struct Grant {
    pub(crate) name: String,
    pub(crate) subject: String,
    scopes: Vec<Scope>,
    pub(crate) reach: Reach,
    pub(crate) expires: Option<Micros>,
}

impl Grant {
    pub(crate) fn has(&self, scope: Scope) -> bool {
        self.scopes.contains(&scope)
    }

    pub(crate) fn sees_content(&self) -> bool {
        self.has(Scope::Content)
    }

    pub(crate) fn has_expired(&self) -> bool {
        self.expires.is_some_and(|expires| expires <= now())
    }

    /// In what way `other` allows more than this, if it does.
    pub(crate) fn exceeded_by(&self, other: &Self) -> Option<&'static str> {
        if !other.scopes.iter().all(|&scope| self.has(scope)) {
            Some("scopes")
        } else {
            (!self.reach.includes(&other.reach)).then_some("streams or selector")
        }
    }
}

impl TryFrom<TokenRequest> for Grant {
    type Error = Problem;

    fn try_from(request: TokenRequest) -> Result<Self> {
        let wrong = |detail: String| Code::BodyInvalid.because(detail);
        // Only what is stored as it came, since a stored token is checked here again.
        let reach = serde_json::to_vec(&(&request.streams, &request.selector));
        if reach.map_or(true, |json| json.len() > MAX_JSON_BYTES) {
            return Err(wrong(format!(
                "a token's globs and labels may be at most {MAX_JSON_BYTES} bytes as JSON; use \
                 fewer"
            )));
        }
        let TokenRequest { name, mut scopes, streams, selector, subject, expires } = request;
        if name.len() > MAX_NAME_BYTES || name.parse::<StreamName>().is_err() {
            return Err(wrong(format!(
                "{name:?} is not a valid token name: use 1 to {MAX_NAME_BYTES} letters, digits, \
                 '.', '_' and '-', starting with a letter or a digit"
            )));
        }
        let subject = subject.unwrap_or_else(|| name.clone());
        if subject.len() > MAX_SUBJECT_BYTES
            || !subject.starts_with(char::is_alphanumeric)
            || subject.contains(char::is_control)
        {
            return Err(wrong(format!(
                "a subject must be 1 to {MAX_SUBJECT_BYTES} bytes on one line, starting with a \
                 letter or a digit"
            )));
        }
        scopes.sort();
        scopes.dedup();
        if scopes.is_empty() {
            return Err(wrong("a token needs a scope: read, content, write or admin".into()));
        }
        if selector.contains_key("") {
            return Err(wrong("a selector's label needs a key".into()));
        }
        let globs =
            streams.iter().map(|glob| glob.parse().map_err(wrong)).collect::<Result<_>>()?;
        let expires = expires.map(|text| parse_expiry(&text).map_err(wrong)).transpose()?;
        Ok(Self { name, subject, scopes, reach: Reach { globs, selector }, expires })
    }
}

impl From<Grant> for TokenRequest {
    fn from(Grant { name, subject, scopes, reach, expires }: Grant) -> Self {
        Self {
            name,
            scopes,
            streams: reach.globs.iter().map(ToString::to_string).collect(),
            selector: reach.selector,
            subject: Some(subject),
            expires: expires.map(rfc3339),
        }
    }
}

fn parse_expiry(text: &str) -> std::result::Result<Micros, String> {
    let latest = jiff::Timestamp::MAX.as_microsecond();
    match parse_duration(text) {
        Ok(from_now) => Ok(now().saturating_add(from_now.as_micros().try_into().unwrap_or(latest)).min(latest)),
        Err(_) => parse_time(text).map_err(|_| {
            format!("{text:?} is not an expiry: write a duration like 12h or 30d, or a time like 2026-03-04T10:15:00Z")
        }),
    }
}
