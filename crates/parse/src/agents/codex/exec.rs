//! `exec --json`. An item is said whole each time that it starts, changes or completes.

use super::{AGENT, tokens};
use crate::agents::shapes::{
    all_text, arguments_key, error_text, is_failing_status, main_input, other_blocks, tool_name,
};
use crate::agents::{Change, Channel, ModelUsage, Part, Reading, Totals};
use crate::json::{Json, Text};

pub(super) fn read<'a>(kind: &[u8], line: Json<'a>) -> Option<Reading<'a>> {
    let parts = match kind {
        b"thread.started" => vec![Part::Session { model: None }],
        b"turn.started" => Vec::new(),
        b"turn.completed" => {
            let running =
                Vec::from_iter(ModelUsage::new(line.get("model"), tokens(line.get("usage")), None));
            vec![
                Part::End { failed: false, text: Text::default() },
                Part::Totals(Totals { running, ..Totals::default() }),
            ]
        }
        b"turn.failed" => vec![Part::End {
            failed: true,
            text: error_text(&line.get("error").get("message").text().unwrap_or_default()),
        }],
        b"item.started" | b"item.updated" => item(line.get("item"), false)?,
        b"item.completed" => item(line.get("item"), true)?,
        // With more members it is some other program's.
        b"error" if line.members().count() == 2 => {
            let text = error_text(&line.get("message").text()?);
            let is_retry = text.as_written().starts_with(b"Reconnecting");
            vec![if is_retry { Part::Warning { text } } else { Part::Error { text } }]
        }
        _ => return None,
    };
    Some(Reading {
        session: line.get("thread_id").text(),
        ..Reading::new(&AGENT, Channel::Stdout, parts)
    })
}

fn item(item: Json<'_>, is_complete: bool) -> Option<Vec<Part<'_>>> {
    let id = item.get("id").text()?;
    let kind = item.get("type");
    let paths = || item.get("changes").elements().filter_map(|change| change.get("path").text());
    let once_complete = |part: Option<_>| Some(Vec::from_iter(part.filter(|_| is_complete)));
    let (name, input, output) = match kind.word() {
        b"agent_message" => {
            return once_complete(
                item.get("text").text().map(|text| Part::Message { text, delta: false }),
            );
        }
        b"reasoning" => {
            return once_complete(item.get("text").text().map(|text| Part::Thinking { text }));
        }
        b"error" => {
            return once_complete(item.get("message").text().map(|text| Part::Warning { text }));
        }
        b"command_execution" | b"web_search" => (
            tool_name(kind)?,
            without_shell(main_input(item)),
            item.get("aggregated_output").text(),
        ),
        b"collab_tool_call" => {
            (tool_name(item.get("tool"))?, item.get("prompt").text().unwrap_or_default(), None)
        }
        b"file_change" => (tool_name(kind)?, paths().next().unwrap_or_default(), None),
        b"mcp_tool_call" => {
            let name = format!(
                "mcp__{}__{}",
                tool_name(item.get("server"))?,
                tool_name(item.get("tool"))?
            );
            let error = item.get("error").get("message").text();
            let output = error.unwrap_or(all_text(item.get("result").get("content")));
            (name.into(), main_input(item.get("arguments")), Some(output))
        }
        // A kind of call that we do not know must not pass for bookkeeping.
        kind if kind.ends_with(b"_call") => (tool_name(item.get("type"))?, Text::default(), None),
        _ => return Some(Vec::new()),
    };
    // Of a change to files, the line tells only their paths.
    let arguments = match kind.word() {
        b"command_execution" => arguments_key(item.get("command")),
        b"mcp_tool_call" => arguments_key(item.get("arguments")),
        _ => None,
    };
    let arguments_json = item.get("arguments").source();
    let mut parts = vec![Part::ToolCall { id: id.clone(), name, input, arguments, arguments_json }];
    if is_complete {
        parts.extend(paths().map(|path| Part::FileEdit {
            id: id.clone(),
            path,
            change: Change::default(),
        }));
        let failed = matches!(item.get("status").word(), b"failed" | b"declined")
            || is_failing_status(item.get("exit_code"));
        let attachments = other_blocks(item.get("result").get("content"));
        parts.push(Part::ToolResult { id, failed, text: output.unwrap_or_default(), attachments });
    }
    Some(parts)
}

/// Of `/bin/bash -lc 'SCRIPT'`, the script, unless its quoting takes a shell to undo.
fn without_shell(command: Text<'_>) -> Text<'_> {
    let whole = command.decode(usize::MAX);
    let is_shell = |program: &str| program.ends_with("sh") && !program.contains(' ');
    let Some((_, script)) = whole.split_once(" -lc ").filter(|(program, _)| is_shell(program))
    else {
        return command;
    };
    let within = |quote: char, special: &[char]| {
        script.strip_prefix(quote)?.strip_suffix(quote).filter(|inner| !inner.contains(special))
    };
    let bare = Some(script).filter(|script| !script.contains([' ', '\'', '"']));
    let script = within('\'', &['\'']).or(within('"', &['"', '\\'])).or(bare);
    script.map_or(command, |script| script.to_owned().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_loses_its_shell_only_where_that_is_plain() {
        let shown =
            |command: &str| without_shell(command.to_owned().into()).decode(99).into_owned();
        assert_eq!(shown("/bin/bash -lc 'sh test.sh'"), "sh test.sh");
        assert_eq!(shown(r#"zsh -lc "echo 'a'""#), "echo 'a'");
        assert_eq!(shown("bash -lc ls"), "ls");
        for kept in [r#"bash -lc 'a'"'"'b'"#, "wc -lc a"] {
            assert_eq!(shown(kept), kept);
        }
    }
}
