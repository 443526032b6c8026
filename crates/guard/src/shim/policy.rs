//! What may be done to each kind of message when it is over the budget.

use serde_json::{Value, json};
use tailspool_parse::json::Json;

use super::shrink::Cut;

pub(super) enum Policy {
    /// These cuts in turn, until the message fits.
    Shrink(&'static [Cut]),
    /// Its receiver decides what the CLI may do, and must not do that on a part of it.
    Refuse(Gate),
    /// Says what a cut would damage.
    PassWhole(&'static str),
}

#[derive(Clone, Copy)]
pub(super) enum Gate {
    Permission,
    PreToolUseHook,
    PermissionHook,
    OtherHook,
}

/// What the model never sees goes first.
const MESSAGE: &[Cut] = &[
    Cut::Within("tool_use_result"),
    Cut::Within("permission_denials.*.tool_input"),
    Cut::Within("message.content.*.input"),
    Cut::Images("message.content"),
    Cut::Within("message.content.*.*"),
    Cut::Strings("message.content"),
    Cut::Within("*"),
    Cut::Within("message.*"),
    Cut::Trailing("message.content"),
];
const REPORTING_HOOK: &[Cut] =
    &[Cut::Within("request.input.tool_response"), Cut::Within("request.input.*")];

/// Hooks that hear of what has already happened. Any other is taken to decide what happens next.
const REPORTING_HOOKS: [&str; 10] = [
    "PostToolUse",
    "PostToolUseFailure",
    "PostToolBatch",
    "PermissionDenied",
    "Stop",
    "StopFailure",
    "SubagentStop",
    "PostCompact",
    "SessionEnd",
    "Notification",
];

/// Members that a `*` passes over. A program acts on the last two.
pub(super) fn is_untouchable(key: &str) -> bool {
    let names_something =
        ["id", "ids", "uuid", "uuids"].contains(&key.rsplit('_').next().unwrap_or(key));
    names_something
        || ["type", "subtype", "signature", "structured_output", "deferred_tool_use"].contains(&key)
}

impl Policy {
    pub fn of(message: Json<'_, str>) -> Self {
        match &*message.get("type").string() {
            "transcript_mirror" => Self::PassWhole("the saved conversation"),
            "control_request" => Self::of_request(message.get("request")),
            kind if kind.starts_with("control_") => Self::PassWhole("the control protocol"),
            _ => Self::Shrink(MESSAGE),
        }
    }

    fn of_request(request: Json<'_, str>) -> Self {
        match &*request.get("subtype").string() {
            "can_use_tool" => Self::Refuse(Gate::Permission),
            "hook_callback" => match &*request.get("input").get("hook_event_name").string() {
                "PreToolUse" => Self::Refuse(Gate::PreToolUseHook),
                "PermissionRequest" => Self::Refuse(Gate::PermissionHook),
                event if REPORTING_HOOKS.contains(&event) => Self::Shrink(REPORTING_HOOK),
                _ => Self::Refuse(Gate::OtherHook),
            },
            "mcp_message" => Self::PassWhole("a call to the SDK's own MCP server"),
            _ => Self::PassWhole("a request"),
        }
    }
}

impl Gate {
    /// The line that the SDK would send to say no to `request`.
    pub fn refusal(self, request: Json<'_, str>, why: &str) -> String {
        let hook = |output: Value| json!({ "hookSpecificOutput": output });
        let denial = json!({ "behavior": "deny", "message": why });
        let response = match self {
            Self::Permission => denial,
            Self::PreToolUseHook => hook(json!({
                "hookEventName": "PreToolUse",
                "permissionDecision": "deny",
                "permissionDecisionReason": why,
            })),
            Self::PermissionHook => {
                hook(json!({ "hookEventName": "PermissionRequest", "decision": denial }))
            }
            Self::OtherHook => json!({ "decision": "block", "reason": why }),
        };
        let id = request.get("request_id").or(|| Json::unchecked("null")).raw();
        let answer = format!(r#"{{"subtype":"success","request_id":{id},"response":{response}}}"#);
        format!("{{\"type\":\"control_response\",\"response\":{answer}}}\n")
    }
}
