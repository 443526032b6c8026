//! The few words of a long failure that say what went wrong.

use super::assess;
use crate::json::Json;
use crate::terminal::one_line;

/// The first of the gravest lines of a failed command's output, or else its first few.
pub fn telling_line(output: &str) -> String {
    let lines = || output.lines().map(one_line).filter(|line| !line.is_empty());
    // Python's heading says nothing, and its last line says all.
    let telling = lines().filter(|line| !line.starts_with("Traceback (most recent call last)"));
    let graded = telling.filter_map(|line| Some((assess(&line)?.0.severity, line)));
    let gravest = graded.min_by_key(|(severity, _)| std::cmp::Reverse(*severity));
    gravest.map(|(_, line)| line).unwrap_or_else(|| Vec::from_iter(lines().take(3)).join(" "))
}

/// The innermost `message` of an API's error.
pub(crate) fn error_message(error: Json<'_>) -> Option<String> {
    let inner = std::iter::successors(Some(error), |outer| {
        Some(outer.get("error").or(|| outer.get("data"))).filter(|inner| inner.is_given())
    });
    let messages = inner.take(8).filter_map(|it| it.text().or(it.get("message").text()));
    messages.last().map(|message| message.decode(usize::MAX).into())
}

/// `API Error: 500 {"error":{"message":"Oh no"}}` is `API Error: 500 Oh no`.
pub(crate) fn without_json(text: &str) -> String {
    let shortened = text.find("{\"").and_then(|start| {
        let message = error_message(Json::unchecked(&text.as_bytes()[start..]))?;
        Some(format!("{}{message}", text[..start].trim_start_matches('[')))
    });
    shortened.unwrap_or_else(|| text.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_is_told_by_its_gravest_line() {
        let passed = "ok  \tshop/errors\t0.01s\n".repeat(12);
        let output =
            format!("Exit code 1\n{passed}cannot find a cache\n--- FAIL: TestTax (0.00s)\nFAIL\n");
        assert_eq!(telling_line(&output), "--- FAIL: TestTax (0.00s)");
        assert_eq!(telling_line("Exit code 2\n\nno rule\n"), "Exit code 2 no rule");
        let traceback = "Traceback (most recent call last):\n  File \"a.py\"\nKeyError: 'tax'";
        assert_eq!(telling_line(traceback), "KeyError: 'tax'");
    }

    #[test]
    fn an_apis_error_is_told_by_its_message() {
        let text =
            r#"API Error: 500 {"type":"error","error":{"type":"api_error","message":"Oh no"}}"#;
        assert_eq!(without_json(text), "API Error: 500 Oh no");
        assert_eq!(without_json(r#"bad {"a":1}"#), r#"bad {"a":1}"#);
    }
}
