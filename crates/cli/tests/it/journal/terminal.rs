//! What reaches a real terminal.

use std::path::Path;

use testkit::{Sandbox, fake_token, on_terminal, output_of, skip};

const RECORDED: &str = "\x1b[31mred\x1b[0m\n\
    10%\r50%\r\x1b[K100%\r\n\
    \x1b]0;title\x07\x1b]52;c;aGk=\x07\x1b[2J\x1b[3A\x1b[?1049h\x1bc\x1b[6nsafe\u{9b}2J\0\n\
    \x1b]never ends\n\
    next\n";

#[test]
fn colours_stay_redraws_collapse_and_all_else_is_inert() {
    let sandbox = Sandbox::new();
    // With masking, what is stored would be the screen's text.
    sandbox.record(&["s", "--no-mask"], RECORDED);
    let rest = "\n100%\nsafe\u{fffd}2J\u{2400}\n\nnext\n";
    assert_eq!(on_terminal(&sandbox, &["logs", "s"], &[]), format!("\x1b[31mred\x1b[0m{rest}"));
    assert_eq!(on_terminal(&sandbox, &["logs", "s"], &[("NO_COLOR", "1")]), format!("red{rest}"));
    assert_eq!(sandbox.logs(&["s", "--color", "never"]), format!("red{rest}"));
    assert_eq!(sandbox.logs(&["s"]), RECORDED);
}

#[test]
fn a_recording_of_a_terminal_is_masked_and_stored_as_the_screen_showed_it() {
    let (sandbox, token) = (Sandbox::new(), fake_token(1));
    let (head, rest) = token.split_at(12);
    let recording = format!(
        "\x1b[1mplain\x1b[0m\n$ curl example.com -H {head} \r{rest}x\x08\x1b[K\r\n\
         \x1b[?1049h\x1b[5;1Hthe\x1b[5Gpassword:\x1b[15Ghunter2\x1b[?1049l"
    );
    let shown = "\x1b[1mplain\x1b[0m\n$ curl example.com -H [redacted:github]\n\
                 the password: [redacted:password]\n";
    assert_eq!(output_of(&mut sandbox.command(&["mask"]), recording.as_bytes()).text(), shown);
    sandbox.record(&["s"], &recording);
    assert_eq!(sandbox.logs(&["s"]), shown);
}

#[test]
fn mask_shows_a_screen_while_its_input_is_still_open() {
    let sandbox = Sandbox::new();
    let mut mask = sandbox.spawn(&["mask"]);
    mask.write("\x1b[2;1Hpassword:\x1b[11Ghunter2\x1b[4;1H");
    assert_eq!(mask.stdout_lines().next().as_deref(), Some("password: [redacted:password]"));
}

#[test]
fn no_other_output_carries_a_recorded_control_character_to_the_terminal() {
    let sandbox = Sandbox::new();
    let hostile = "k\x1b[2J=\x1b]0;x\x07\u{9b}2J";
    sandbox.record(&["s", "--label", hostile], RECORDED);
    sandbox.call(&["event", "s", "note", hostile, "--field", hostile]).exits(0);
    for call in
        ["logs s -t", "logs s --json", "ls", "ls --json", "export s", "export s --format text"]
    {
        let shown =
            on_terminal(&sandbox, &call.split(' ').collect::<Vec<_>>(), &[("NO_COLOR", "1")]);
        assert!(
            shown.len() > 50 && !shown.contains(|c: char| c.is_control() && c != '\n'),
            "{call}: {shown:?}"
        );
    }
}

#[test]
fn a_long_check_or_export_shows_a_bar_on_a_terminal_alone_and_clears_it() {
    if !["/usr/bin/faketime", "/usr/bin/script"].iter().all(|path| Path::new(path).exists()) {
        return skip("faketime and script");
    }
    let sandbox = Sandbox::new();
    sandbox.record(&["s"], "line\n".repeat(300_000));
    for (call, bar) in [("verify >out", "Checking ["), ("export s -o out", "Exporting [")] {
        // Each look at the clock takes a second.
        let call = format!("faketime -f '@2026-01-01 00:00:00 i1' tailspool {call}");
        let shown = |program: &str, args: &[&str]| {
            output_of(sandbox.program(program).env("TERM", "xterm").args(args), b"").exits(0)
        };
        let terminal = shown("script", &["-qec", &call, "/dev/null"]);
        let terminal = terminal.text();
        assert!(terminal.contains(bar) && terminal.ends_with("\r\x1b[2K"), "{terminal:?}");
        assert_eq!(shown("sh", &["-c", &call]).stderr, "");
    }
}
