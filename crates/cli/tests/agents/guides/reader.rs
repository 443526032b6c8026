//! Follows a page as its reader would: in one shell, on a terminal, and as a user who is not root.

use std::fmt::Write;
use std::fs;

use testkit::agent_lab::{AgentLab, Scenario};
use testkit::{Sandbox, output_of};

use super::page::{Page, Step};

/// The script prints this and the exit status after each step.
const END_OF_STEP: &str = "\n[end of step] ";

/// Runs `~/page.sh` as `nobody`. If the clone is closed to that user, it takes a user of a new
/// namespace instead, who has no privileges but owns root's files.
const LAUNCHER: &str = r#"
unset TAILSPOOL_DIR
user='setpriv --reuid 65534 --regid 65534 --clear-groups'
if $user sh -c 'tailspool --version && node --version && sdk-python --version' >/dev/null 2>&1; then
  chown -R 65534:65534 . "$HOME" "$TMPDIR"
else
  user='unshare --map-user 65534 --map-group 65534'
fi
mkfifo ~/keyboard # Nobody types, but the input never ends.
NO_COLOR=1 $user script --quiet --flush --command 'bash ~/page.sh' ~/terminal <>~/keyboard"#;

/// The lab lets Claude Code use every tool. Without those settings, a page has to allow them itself.
const PREAMBLE: &str = r#"
[ "$(id -u)" != 0 ] || exit
set -o pipefail
stty cols 120 rows 50
rm ~/.claude/settings.json
"#;

/// Runs `setup`, which makes what the page takes for granted, and then checks each of its steps.
pub fn follow(page: &Page, scenario: &Scenario, setup: &str) {
    page.lines_not_run.iter().for_each(|line| assert_flags_are_known(line));
    if page.steps.is_empty() {
        return;
    }
    let Some(lab) = AgentLab::new() else { return };
    fs::create_dir_all(lab.home("")).unwrap();
    fs::write(lab.home("page.sh"), script(setup, &page.steps)).unwrap();
    let output = lab.run(scenario, LAUNCHER).exits(0);
    let terminal = without_escapes(&String::from_utf8_lossy(&output.stdout));
    // `--nocapture` shows this, from which a page's output can be brought up to date.
    eprintln!("{terminal}");

    let mut rest = terminal.as_str();
    for step in &page.steps {
        let command = &step.command;
        let (printed, after) = rest.split_once(END_OF_STEP).expect(command);
        let (status, after) = after.split_once('\n').unwrap();
        assert_eq!(status, step.exit_status.to_string(), "$ {command}\n{printed}");
        let missing = first_missing_line(&step.shown_output, printed);
        assert_eq!(missing, None, "$ {command}\n{printed}");
        rest = after;
    }
}

fn script(setup: &str, steps: &[Step]) -> String {
    let mut script = format!("{PREAMBLE}{setup}\n");
    for step in steps {
        let command = &step.command;
        if command.contains(super::FIX_PROMPT) {
            // Each example starts with the failing test.
            script += "git checkout --quiet .\n";
        }
        if step.keeps_running {
            let ready = key_words(step.shown_output.last().unwrap()).collect::<Vec<_>>().join(".*");
            let is_ready = format!("grep -q '{ready}' ~/terminal");
            writeln!(script, "{command} </dev/tty &").unwrap();
            writeln!(script, "until {is_ready} || ! kill -0 $!; do sleep 0.1; done").unwrap();
        } else {
            writeln!(script, "{command}").unwrap();
        }
        writeln!(script, "status=$?; echo \"{END_OF_STEP}$status\"").unwrap();
        writeln!(script, "[ $status = {} ] || exit", step.exit_status).unwrap();
    }
    script
}

/// Drops carriage returns, colours and cursor movements.
fn without_escapes(terminal: &str) -> String {
    // A progress bar erases its line, and what follows starts that line anew.
    let terminal = terminal.replace("\x1b[2K", "\n");
    let mut pieces = terminal.split("\x1b[");
    let mut text = pieces.next().unwrap().to_owned();
    for piece in pieces {
        text += piece.split_once(|it: char| it.is_ascii_alphabetic()).unwrap_or_default().1;
    }
    text.replace('\r', "")
}

/// The words that are the same in every run: those with a letter, and without a digit or `…`.
fn key_words(line: &str) -> impl Iterator<Item = &str> {
    let varies = |character: char| character.is_ascii_digit() || character == '…';
    line.split_whitespace()
        .filter(move |it| it.contains(char::is_alphabetic) && !it.contains(varies))
}

/// The key words of each shown line must stand in one printed line. Words and lines keep their order.
fn first_missing_line<'a>(shown: &'a [String], printed: &str) -> Option<&'a str> {
    let has_key_words = |shown: &str, printed: &str| {
        let mut words = printed.split_whitespace();
        key_words(shown).all(|key| words.any(|word| word == key))
    };
    let mut printed = printed.lines();
    let mut shown = shown.iter().map(String::as_str).filter(|it| key_words(it).next().is_some());
    shown.find(|shown| !printed.any(|printed| has_key_words(shown, printed)))
}

/// Has `tailspool` parse its flags in a line of shell or YAML. `--help` stops it from doing more.
fn assert_flags_are_known(line: &str) {
    let words = line.split_whitespace().map(|word| word.trim_matches(['[', ']', ',']));
    let words = Vec::from_iter(["$"].into_iter().chain(words));
    let starts_command = |pair: &[&str]| {
        ["$", "--", "sudo", "run:", "command:"].contains(&pair[0]) && pair[1] == "tailspool"
    };
    let Some(start) = words.windows(2).position(starts_command) else { return };
    let own = words[start + 1..].iter().take_while(|it| !["--", "|", "&", ">", "#"].contains(it));
    let command = own.copied().collect::<Vec<_>>().join(" ") + " --help";
    let output = output_of(Sandbox::new().program("sh").args(["-c", &command]), b"");
    assert!(output.text().contains("Usage: tailspool"), "{command}\n{}", output.stderr);
}

#[test]
fn shown_output_may_differ_only_in_figures_and_omissions() {
    let shown = ["job: succeeded, 9s", "…", "Read: 3 calls in …/shop"].map(String::from);
    let missing = |printed| first_missing_line(&shown, printed);
    assert_eq!(missing("job: succeeded, 1m02s\nTools\n  Read: 12 calls in /a/shop"), None);
    assert_eq!(missing("job: failed, 9s\nRead: 3 calls in /a/shop"), Some(&*shown[0]));
    assert_eq!(missing("Read: 3 calls in /a/shop\njob: succeeded, 9s"), Some(&*shown[2]));
}

#[test]
#[should_panic(expected = "--misspelt")]
fn a_wrong_flag_is_found_in_a_block_that_is_not_run() {
    assert_flags_are_known("  command: [tailspool, run, --misspelt=5, --, agent]");
}
