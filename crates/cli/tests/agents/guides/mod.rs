//! The commands of the README and the guides work as they are written, and print what is shown.

mod page;
mod reader;

use std::fs;
use std::path::Path;

use serde_json::json;
use tailspool_parse::events::describe_cause;
use testkit::agent_lab::Scenario;
use testkit::project_path;

use self::page::{Page, read};

const FIX_PROMPT: &str = "Make the tests pass.";
const MAX_WORDS: usize = 10_000;

/// What the model does for each prompt that the pages use. It is kept as data beside this file.
fn scenario(page: &str) -> Scenario {
    let scenarios = read("crates/cli/tests/agents/guides/scenarios.json");
    let scenarios: serde_json::Value = serde_json::from_str(&scenarios).unwrap();
    let mut prompts = scenarios["all pages"].as_object().unwrap().clone();
    prompts.extend(scenarios[page].as_object().cloned().unwrap_or_default());
    Scenario::Custom(json!(prompts))
}

/// Makes a test of each page. Its script makes what the page's reader has already.
macro_rules! pages {
    ($($test:ident: $path:literal, $setup:expr;)*) => {
        const PAGES: &[&str] = &[$($path),*];
        $(
            #[test]
            fn $test() {
                reader::follow(&Page::parse(&read($path)), &scenario($path), $setup);
            }
        )*
    };
}

const EARLIER_SESSION: &str = "claude -p 'Explain the tax rate.' >/dev/null";
const EARLIER_WEEK: &str = "
    claude -p 'Explain the tax rate.' >/dev/null
    tailspool run -q --name nightly -- codex exec 'Make the tests pass.'
    tailspool run -q --name flaky --max-loops 3 -- pi -p 'Find the flaky test.' 2>/dev/null";
const PYTHON_WITH_SDK: &str = r#"
    python() { sdk-python "$@"; }
    { echo old heading; seq -f 'row %035.0f' 50000; } >large.txt"#;

pages! {
    readme: "README.md", EARLIER_SESSION;
    concepts: "docs/concepts.md", "";
    troubleshooting: "docs/troubleshooting.md", "";
    overnight: "docs/guides/overnight.md", "";
    each_agent: "docs/guides/agents.md", "";
    week: "docs/guides/week.md", EARLIER_WEEK;
    in_ci: "docs/guides/ci.md", "export GITHUB_STEP_SUMMARY=~/step-summary.md";
    team_server: "docs/guides/team-server.md", "";
    sandboxes: "docs/guides/sandboxes.md", "";
    tool_output: "docs/guides/tool-output.md", PYTHON_WITH_SDK;
    secrets: "docs/guides/secrets.md", "";
}

#[test]
fn every_guide_is_followed() {
    for entry in fs::read_dir(project_path("docs/guides")).unwrap() {
        let path = format!("docs/guides/{}", entry.unwrap().file_name().display());
        assert!(PAGES.contains(&path.as_str()), "add {path} to `pages!`");
    }
}

#[test]
fn the_guides_concepts_and_troubleshooting_stay_short() {
    let pages = PAGES.iter().filter(|path| path.starts_with("docs/"));
    let words: usize = pages.map(|path| read(path).split_whitespace().count()).sum();
    assert!(words <= MAX_WORDS, "{words} words");
}

/// The Rust files below a directory, without their tests, and with continued strings joined.
fn source_below(path: &Path) -> String {
    let name = path.file_name().unwrap().to_str().unwrap();
    if ["tests", "tests.rs", "testkit"].contains(&name) {
        return String::new();
    }
    if path.is_dir() {
        return fs::read_dir(path).unwrap().map(|it| source_below(&it.unwrap().path())).collect();
    }
    if !name.ends_with(".rs") {
        return String::new();
    }
    let text = fs::read_to_string(path).unwrap();
    let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    code.split("\\\n").map(str::trim_start).collect()
}

/// A heading quotes a message as code, with `…` for each part that varies.
#[test]
fn troubleshooting_quotes_messages_that_exist() {
    let source = source_below(Path::new(&project_path("crates")));
    let page = read("docs/troubleshooting.md");
    let messages = page.lines().filter_map(|line| line.strip_prefix("### `")?.strip_suffix('`'));
    let fixed_parts = Vec::from_iter(messages.flat_map(|it| it.split('…')).map(str::trim));
    assert!(!fixed_parts.is_empty());
    let missing = Vec::from_iter(fixed_parts.into_iter().filter(|part| !source.contains(part)));
    assert!(missing.is_empty(), "{missing:#?}");
}

#[test]
fn troubleshooting_explains_each_cause_of_giving_up() {
    let page = read("docs/troubleshooting.md");
    for cause in ["fatal", "repeated", "quota", "budget", "cost", "tokens", "loop"] {
        let quoted = format!("`{}`", describe_cause(cause));
        assert!(page.contains(&quoted), "{quoted}");
    }
}
