//! The tools as a model meets them: names, descriptions and arguments.

use serde_json::{Map, Value, json};
use tailspool_common::clip;

pub(super) const MAX_CONTEXT_LINES: u64 = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(prefix = "tailspool_", serialize_all = "lowercase")]
pub enum Tool {
    List,
    Read,
    Search,
    Summary,
}

impl Tool {
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// `subject` says what a stream is to this model.
    pub(super) fn definition(self, subject: &str) -> Value {
        let text = |description: &str| json!({"type": "string", "description": description});
        let count = |description: &str| json!({"type": "integer", "minimum": 0, "description": description});
        let (stream, cursor) =
            (text("The stream's name"), text("Go on from where an earlier answer ended"));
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
                    "Read one page of {subject}, from its start unless told otherwise. A record is \
                     a line, or up to 64 KiB of a longer one. An agent's JSON is shown as a \
                     short conversation, with #N for its records. To find something, \
                     tailspool_search is quicker than paging."
                ),
                json!({
                    "stream": stream,
                    "cursor": cursor,
                    "from": count("Start at this record number"),
                    "tail": count("Start this many lines before the end"),
                    "raw": {"type": "boolean", "description": "Give an agent's JSON whole, as recorded"},
                }),
                &["stream"][..],
            ),
            Self::Search => (
                format!(
                    "Search {subject} for lines that match a regular expression. Each comes with \
                     its record number, which tailspool_read takes as `from`."
                ),
                json!({
                    "stream": stream,
                    "pattern": text("A regular expression; start it with (?i) to ignore case"),
                    "context": count("Lines to show on each side of a match (0; at most 100)"),
                    "cursor": cursor,
                }),
                &["stream", "pattern"][..],
            ),
            Self::Summary => (
                "Say what happened in a stream's last run: outcome, attempts, errors, tool calls, \
                 edited files, tokens and the last message. Each item has a record number, which \
                 tailspool_read takes as `from`."
                    .to_owned(),
                json!({"stream": stream}),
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

/// A call's arguments. Models write `null` or `""` for one that they mean to leave out, and
/// numbers as strings.
pub(super) struct Arguments(Map<String, Value>);

impl Arguments {
    pub fn parse(tool: Tool, json: Option<&str>) -> Result<Self, String> {
        let given: Option<Map<_, _>> = serde_json::from_str(json.unwrap_or("null"))
            .map_err(|_| "The arguments must be a JSON object.")?;
        let mut given = given.unwrap_or_default();
        given.retain(|_, value| !value.is_null() && value != "");
        let definition = tool.definition("");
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
