//! The tools as a model meets them: names, descriptions and arguments.

use serde_json::{Map, Value, json};
use tailspool_common::clip;

pub(super) const MAX_CONTEXT_LINES: u64 = 100;
const CURSOR: &str = "The cursor from an earlier result, to continue from there";

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(prefix = "tailspool_", serialize_all = "lowercase")]
pub enum Tool {
    List,
    Read,
    Search,
    Summary,
    Runs,
    Failures,
    Usage,
}

impl Tool {
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// A proxy's tools reach only the results that it has kept.
    pub(super) fn definition(self, is_proxy: bool) -> Value {
        let subject = if is_proxy {
            "the stream that stores an oversized result of this server"
        } else {
            "a recorded stream"
        };
        let (stream, cursor) = (text("The stream's name"), text(CURSOR));
        let pattern = text("A regular expression; start it with (?i) to ignore case");
        let (description, properties, required) = match self {
            Self::List => (
                "List the recorded streams (the output of agents, commands and tools) by name, \
                 with each one's state, record numbers and labels."
                    .to_owned(),
                json!({"cursor": cursor}),
                &[][..],
            ),
            Self::Read => (
                format!(
                    "Read one page of {subject}, from its start by default. A record is a line, \
                     or up to 64 KiB of a longer one. An agent's JSON is shown as a short \
                     conversation, with #N for its records. To find something, tailspool_search \
                     is quicker than paging."
                ),
                json!({
                    "stream": stream,
                    "cursor": cursor,
                    "from": count("Start at this record number"),
                    "tail": count("Start this many lines before the end"),
                    "raw": {"type": "boolean", "description": "Return an agent's JSON as recorded, not as a conversation"},
                }),
                &["stream"][..],
            ),
            Self::Search if is_proxy => (
                format!(
                    "Search {subject} for lines that match a regular expression. Each comes with \
                     its record number, which tailspool_read takes as `from`."
                ),
                json!({
                    "stream": stream,
                    "pattern": pattern,
                    "context": count("Lines to show around each match (default 0, at most 100)"),
                    "cursor": cursor,
                }),
                &["stream", "pattern"][..],
            ),
            Self::Search => (
                "Search recorded output. With `text`, it searches every run, including tool \
                 output, and returns excerpts grouped by run, newest first: use it to learn \
                 whether an error has been seen before. With only `stream` and `pattern`, it \
                 returns that stream's matching lines in order."
                    .to_owned(),
                with_run_filters(json!({
                    "text": text("Whole words in this order, ignoring case"),
                    "pattern": pattern,
                    "context": count("With one stream, lines to show around each match (default 0, at most 100)"),
                })),
                &[][..],
            ),
            Self::Runs => (
                "List the recorded runs of agents and commands, newest first, with time, \
                 outcome, cause, agent, duration, cost and prompt."
                    .to_owned(),
                with_run_filters(json!({})),
                &[][..],
            ),
            Self::Failures => (
                "List the most common failures across the recorded runs: causes, errors and \
                 failing tools, grouped, with when each was first and last seen."
                    .to_owned(),
                with_run_filters(json!({})),
                &[][..],
            ),
            Self::Usage => (
                "Add up the tokens and cost of the recorded runs.".to_owned(),
                with_run_filters(json!({
                    "by": text("hour, day (the default), week, model, agent, repo or label:NAME; several with commas"),
                })),
                &[][..],
            ),
            Self::Summary => (
                "Summarize one run of a stream: outcome, attempts, errors, tool calls, edited \
                 files, tokens and the last message. Each item has a record number, which \
                 tailspool_read takes as `from`."
                    .to_owned(),
                json!({"stream": stream, "at": count("A record number in the run (default: the last run)")}),
                &["stream"][..],
            ),
        };
        json!({
            "name": self.name(),
            "description": description,
            "inputSchema": {"type": "object", "properties": properties, "required": required},
            "annotations": {"readOnlyHint": true, "openWorldHint": false},
        })
    }
}

fn text(description: &str) -> Value {
    json!({"type": "string", "description": description})
}

fn count(description: &str) -> Value {
    json!({"type": "integer", "minimum": 0, "description": description})
}

fn with_run_filters(mut properties: Value) -> Value {
    let filters = [
        ("stream", text("Only this stream, or a glob of streams with * and ?")),
        ("since", text("Start time, or a duration ago such as 7d")),
        ("until", text("End time, or a duration ago")),
        ("label", text("KEY=VALUE")),
        ("agent", text("Only this agent's runs")),
        (
            "failed",
            json!({"type": "boolean", "description": "Only runs that failed, timed out, gave up or were interrupted"}),
        ),
        ("outcome", text("Only this outcome, such as succeeded or running")),
        ("file", text("Only runs that changed this file")),
        ("model", text("Only runs that used this model")),
        ("repo", text("Only runs in this repository")),
        ("failure", text("Only runs with this ID from tailspool_failures")),
        ("limit", count("The maximum number of items")),
        ("cursor", text(CURSOR)),
    ];
    for (name, schema) in filters {
        properties[name] = schema;
    }
    properties
}

/// A call's arguments. Models write `null` or `""` for one that they mean to leave out, and
/// numbers as strings.
pub(super) struct Arguments(Map<String, Value>);

impl Arguments {
    pub fn parse(tool: Tool, is_proxy: bool, json: Option<&str>) -> Result<Self, String> {
        let given: Option<Map<_, _>> = serde_json::from_str(json.unwrap_or("null"))
            .map_err(|_| "The arguments must be a JSON object.")?;
        let mut given = given.unwrap_or_default();
        given.retain(|_, value| !value.is_null() && value != "");
        let definition = tool.definition(is_proxy);
        let known = definition["inputSchema"]["properties"].as_object().into_iter().flatten();
        let known: Vec<_> = known.map(|(name, _)| name.as_str()).collect();
        if let Some(name) = given.keys().find(|name| !known.contains(&name.as_str())) {
            let (tool, name, known) = (tool.name(), clip(name, 40), known.join(", "));
            return Err(format!("{tool} has no argument `{name}`; it takes {known}."));
        }
        Ok(Self(given))
    }

    pub fn text(&self, name: &str) -> Result<Option<&str>, String> {
        let value = self.0.get(name);
        value.map(|value| value.as_str().ok_or(format!("`{name}` must be a string."))).transpose()
    }

    /// Whether a search is about more than a pattern in one stream.
    pub fn is_across_runs(&self) -> bool {
        let is_for_one = |name: &str| ["stream", "pattern", "context", "cursor"].contains(&name);
        self.0.get("stream").and_then(Value::as_str).is_none_or(|it| it.contains(['*', '?']))
            || self.0.iter().any(|(name, value)| !is_for_one(name) && value != false && value != 0)
    }

    /// Of a string, or of the list of strings that a model writes in its place.
    pub fn list(&self, name: &str) -> Result<Vec<String>, String> {
        let values = match self.0.get(name) {
            Some(Value::Array(values)) => &values[..],
            value => value.map_or(&[][..], std::slice::from_ref),
        };
        let texts = values.iter().map(|value| value.as_str().map(str::to_owned));
        texts.collect::<Option<_>>().ok_or(format!("`{name}` must be a string."))
    }

    pub fn parsed<T>(
        &self,
        name: &str,
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> Result<Vec<T>, String> {
        let parse = |text: String| parse(&text).map_err(|why| format!("`{name}`: {why}."));
        self.list(name)?.into_iter().map(parse).collect()
    }

    pub fn required(&self, name: &str) -> Result<&str, String> {
        self.text(name)?.ok_or(format!("`{name}` is required."))
    }

    pub fn flag(&self, name: &str) -> Result<bool, String> {
        let Some(value) = self.0.get(name) else { return Ok(false) };
        let flag = value.as_bool().or_else(|| value.as_str()?.parse().ok());
        flag.ok_or(format!("`{name}` must be true or false."))
    }

    pub fn count(&self, name: &str) -> Result<Option<u64>, String> {
        let Some(value) = self.0.get(name) else { return Ok(None) };
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let count = text.strip_suffix(".0").unwrap_or(&text).parse();
        count.map(Some).map_err(|_| format!("`{name}` must be a whole number, 0 or more."))
    }
}
