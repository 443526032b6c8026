//! Reads the code blocks of a page as the steps that a reader takes.
//!
//! Each line of an `sh` block is a command. So is each line of a `console` block that starts with
//! `$ `, and the lines below it are its output. A command must exit 0, unless `$ echo $?` shows
//! another status. A comment on the line before a block changes what the block means:
//!
//! - `<!-- file: PATH -->`: the reader adds the block to that file.
//! - `<!-- keeps running -->`: the reader leaves the command running in another terminal.
//! - `<!-- not run: REASON -->`: the lab cannot run the block.
//!
//! A block in any other language needs one of these comments, so no block is left out unnoticed.

use std::fs;

use testkit::project_path;

#[derive(Debug, Default, PartialEq)]
pub struct Step {
    pub command: String,
    pub shown_output: Vec<String>,
    pub exit_status: i32,
    pub keeps_running: bool,
}

#[derive(Default)]
pub struct Page {
    pub steps: Vec<Step>,
    /// The lines of the blocks that are marked `not run`.
    pub lines_not_run: Vec<String>,
}

pub fn read(path: &str) -> String {
    fs::read_to_string(project_path(path)).unwrap()
}

impl Page {
    pub fn parse(text: &str) -> Self {
        let mut page = Self::default();
        let pieces = Vec::from_iter(text.split("```"));
        for pair in pieces.chunks_exact(2) {
            let (language, block) = pair[1].split_once('\n').unwrap();
            let line_before = pair[0].lines().last().unwrap_or_default();
            let comment = line_before.strip_prefix("<!-- ").and_then(|it| it.strip_suffix(" -->"));
            page.add_block(language, comment.unwrap_or_default(), block);
        }
        page
    }

    fn add_block(&mut self, language: &str, comment: &str, block: &str) {
        let joined = block.replace("\\\n", "");
        match (language, comment.split_once(": ").unwrap_or((comment, ""))) {
            (_, ("not run", reason)) if !reason.is_empty() => {
                self.lines_not_run.extend(joined.lines().map(String::from));
            }
            (_, ("file", path)) => self.add_command(&format!(
                "mkdir -p \"$(dirname {path})\" && cat >>{path} <<'END_OF_FILE'\n{block}END_OF_FILE"
            )),
            ("sh", ("", "")) => joined.lines().for_each(|line| self.add_command(line)),
            ("console", ("" | "keeps running", "")) => {
                self.add_transcript(&joined);
                self.last_step().keeps_running = !comment.is_empty();
            }
            _ => panic!("this block needs a comment that says how it is tested:\n{block}"),
        }
    }

    fn add_transcript(&mut self, transcript: &str) {
        assert!(transcript.starts_with("$ "), "no command comes first in:\n{transcript}");
        let mut lines = transcript.lines();
        while let Some(line) = lines.next() {
            match line.strip_prefix("$ ") {
                Some("echo $?") => {
                    self.last_step().exit_status = lines.next().unwrap().parse().unwrap();
                }
                Some(command) => self.add_command(command),
                None => self.last_step().shown_output.push(line.into()),
            }
        }
    }

    fn add_command(&mut self, command: &str) {
        self.steps.push(Step { command: command.into(), ..Step::default() });
    }

    fn last_step(&mut self) -> &mut Step {
        self.steps.last_mut().unwrap()
    }
}

#[test]
fn a_transcript_gives_commands_their_output_and_status() {
    let page = Page::parse("Text.\n\n```console\n$ a \\\nb\nout\n$ echo $?\n3\n$ c\n```\n");
    let shown_output = vec!["out".into()];
    let first = Step { command: "a b".into(), shown_output, exit_status: 3, keeps_running: false };
    assert_eq!(page.steps, [first, Step { command: "c".into(), ..Step::default() }]);
}

#[test]
#[should_panic(expected = "needs a comment")]
fn a_block_that_cannot_run_must_say_so() {
    Page::parse("Text.\n\n```yaml\nkey: value\n```\n");
}
