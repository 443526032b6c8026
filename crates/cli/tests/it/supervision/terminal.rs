//! `run` under an interactive shell in tmux. Each scenario also runs without us, which shows that
//! it asks only for what the terminal and the shell do by themselves.

use rustix::process::Signal;
use testkit::tools::{command_works, python};
use testkit::{
    assert_hidden, fake_token, is_alive, process_state, send_signal, support_file, wait_until,
};

use super::rig::Rig;

const WITH_PTY: &str = "tailspool run --name job --tty --";
const WITH_PIPES: &str = "tailspool run --name job --";
const EVERY_WAY: [&str; 3] = ["", WITH_PIPES, WITH_PTY];

struct Session {
    rig: Rig,
}

impl Session {
    fn open() -> Option<Session> {
        if !command_works("tmux", &["tmux", "-V"]) {
            return None;
        }
        let session = Session { rig: Rig::new() };
        let shell = "PS1='ready$ ' HISTFILE= exec bash --norc --noprofile";
        session.tmux(&["new-session", "-d", "-x", "120", "-y", "50", shell]);
        session.expect("ready$");
        Some(session)
    }

    fn tmux(&self, args: &[&str]) -> String {
        let mut command = self.rig.program("tmux");
        // Otherwise it is the account's shell, which may be `nologin`.
        command.env("SHELL", "/bin/sh");
        let ran =
            self.rig.finish(command.args(["-f", "/dev/null", "-S", "tmux.socket"]).args(args));
        assert_eq!(ran.code(), 0, "tmux {args:?}: {}", ran.stderr);
        ran.text().to_owned()
    }

    fn press(&self, key: &str) {
        self.tmux(&["send-keys", key]);
    }

    fn enter(&self, line: &str) {
        self.tmux(&["send-keys", "-l", line]);
        self.press("Enter");
    }

    fn screen(&self) -> String {
        self.tmux(&["capture-pane", "-p", "-J", "-S", "-"])
    }

    /// Waits for `text`, with each `*` standing for anything.
    #[track_caller]
    fn expect(&self, text: &str) {
        wait_until(&format!("the screen to show {text:?}"), || {
            let screen = self.screen();
            let mut rest = Some(&*screen);
            for part in text.split('*') {
                rest = rest.and_then(|rest| Some(rest.split_once(part)?.1));
            }
            rest.is_some()
        });
    }

    fn terminal_modes(&self) -> String {
        let device = self.tmux(&["display-message", "-p", "#{pane_tty}"]);
        let mut stty = self.rig.program("stty");
        self.rig.finish(stty.args(["-g", "-F", device.trim()])).text().to_owned()
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let tmux = |args: &[&str]| {
            self.rig.program("tmux").args(["-S", "tmux.socket"]).args(args).output()
        };
        if let Ok(screen) = tmux(&["capture-pane", "-p"]) {
            eprintln!("{}", String::from_utf8_lossy(&screen.stdout).trim_end());
        }
        let _ = tmux(&["kill-server"]);
    }
}

#[test]
fn keys_ctrl_c_ctrl_z_and_a_resize_behave_as_without_us() {
    let Some(python) = python() else { return };
    for wrapper in EVERY_WAY {
        let Some(session) = Session::open() else { return };
        session.enter(&format!("{wrapper} {python} {}", support_file("interactive.py")));
        session.expect("<size 120x50>");
        session.press("a");
        session.expect("\n<key a>");
        session.press("C-c");
        session.expect("<interrupt>");
        session.tmux(&["resize-window", "-x", "100", "-y", "40"]);
        session.expect("<size 100x40>");

        session.press("C-z");
        session.expect("<suspending>*Stopped*ready$");
        session.enter("fg");
        session.expect("<resumed>");
        session.press("s");
        session.expect("<resumed>*<suspending>*Stopped*ready$");
        session.enter("fg");
        session.expect("<resumed>*<resumed>");

        session.press("b");
        session.press("q");
        session.expect("<key b>*ready$");
        session.enter("echo status $?");
        session.expect("status 7");
        assert_eq!(session.screen().matches("<interrupt>").count(), 1, "{wrapper}");
        if !wrapper.is_empty() {
            assert!(String::from_utf8(session.rig.recorded("stdout")).unwrap().contains("<key b>"));
        }
    }
}

#[test]
fn ctrl_c_ends_the_restarts_and_the_script_around_them() {
    for flags in ["", "--tty"] {
        let Some(session) = Session::open() else { return };
        let run = format!("tailspool run --name job --restarts 5 --backoff 0s {flags} --");
        session.rig.write("loop", &format!("{run} sh -c 'echo up; exec sleep 600'; touch went-on"));
        session.enter("bash loop");
        session.expect("\nup");
        session.press("C-c");
        session.expect("\nup*ready$");
        assert_eq!(session.rig.reasons(), ["started", "exited", "stopped"]);
        assert!(!session.rig.path("went-on").exists(), "{flags}");
    }
}

#[test]
fn a_job_moves_between_background_and_foreground() {
    for wrapper in EVERY_WAY {
        let Some(session) = Session::open() else { return };
        let script =
            "echo $$ >pid; until [ -e go ]; do sleep 0.05; done; echo asking; read x; echo got $x";
        session.rig.write("job", script);
        session.enter(&format!("{wrapper} bash job | cat"));
        let child = session.rig.pid_in("pid");
        wait_until("it to run", || {
            wrapper != WITH_PTY || !session.rig.events("started").is_empty()
        });
        session.press("C-z");
        session.expect("Stopped*ready$");
        session.enter("bg; echo shell $((6 * 7))");
        session.expect("shell 42");
        wait_until("it to be continued", || process_state(child) != Some('T'));
        session.enter("fg");
        session.expect("$ fg*bash job");
        session.rig.write("go", "");
        session.expect("asking");
        session.enter("word");
        session.expect("got word*ready$");
    }
}

#[test]
fn a_signal_to_us_alone_reaches_the_childs_group_but_not_the_rest_of_the_pipeline() {
    let Some(session) = Session::open() else { return };
    let rig = &session.rig;
    rig.write(
        "job",
        "cut -d' ' -f4 /proc/$PPID/stat >recorder; sh -c 'echo $$ >pid; exec sleep 600'; :",
    );
    session.enter(&format!("{WITH_PIPES} sh job | (cat; echo peer $((6 * 7)))"));
    let grandchild = rig.pid_in("pid");
    send_signal(rig.pid_in("recorder"), Signal::TERM);
    session.expect("peer 42");
    wait_until("the grandchild to end", || !is_alive(grandchild));
}

#[test]
fn the_terminal_is_restored_on_every_way_out() {
    for way_out in [None, Some(Signal::TERM), Some(Signal::KILL), Some(Signal::ABORT)] {
        let Some(session) = Session::open() else { return };
        let rig = &session.rig;
        rig.write("job", "cut -d' ' -f4 /proc/$PPID/stat >recorder; stty raw; echo up; head -c 1");
        // Under `sh`, since an interactive bash would mend the terminal by itself.
        let script =
            format!("ulimit -c 0; echo before; read x; {WITH_PTY} sh job; echo after; read x");
        rig.write("script", &script);
        session.enter("sh script");
        session.expect("before");
        let before = session.terminal_modes();
        session.press("Enter");
        session.expect("\nup");
        assert_ne!(session.terminal_modes(), before);
        match way_out {
            Some(signal) => send_signal(rig.pid_in("recorder"), signal),
            None => session.press("x"),
        }
        session.expect("after");
        wait_until("the terminal to be restored", || session.terminal_modes() == before);
    }
}

#[test]
fn closing_the_terminal_ends_the_run() {
    for wrapper in [WITH_PIPES, WITH_PTY] {
        let Some(session) = Session::open() else { return };
        session.enter(&format!("{wrapper} sh -c 'echo $$ >pid; exec sleep 600'"));
        session.rig.pid_in("pid");
        session.tmux(&["kill-server"]);
        wait_until("the run to end", || session.rig.listing()["state"] == "exited");
        assert_eq!(session.rig.listing()["exit_code"], 129);
    }
}

#[test]
fn a_token_typed_into_bash_is_masked_however_it_is_wrapped_and_mended() {
    for (setup, inputrc) in [
        ("", ""),
        ("", "set enable-bracketed-paste off"),
        // The line then scrolls sideways.
        ("TERM=dumb", ""),
    ] {
        let Some(session) = Session::open() else { return };
        session.rig.write("inputrc", &format!("{inputrc}\n"));
        session.enter(&format!("{setup} INPUTRC=inputrc PS1='in> ' {WITH_PTY} bash --norc"));
        let tokens = [1, 2, 3].map(fake_token);
        let type_slowly = |text: &str| text.chars().for_each(|key| session.press(&key.to_string()));
        let finish = |number: u32| {
            session.enter(&format!("; echo done-$((0+{number}))"));
            session.expect(&format!("done-{number}\nin>"));
        };
        session.expect("\nin>");
        session.tmux(&["send-keys", "-l", &format!(": {}", "word ".repeat(20))]);
        type_slowly(&tokens[0]);
        finish(1);

        type_slowly(&format!(": {}x", &tokens[1][..14]));
        session.press("BSpace");
        type_slowly(&tokens[1][14..]);
        finish(2);

        session.tmux(&["resize-window", "-x", "30", "-y", "40"]);
        type_slowly(&format!(": {}{}", &tokens[2][..10], &tokens[2][14..]));
        session.tmux(&["send-keys", "-N", "26", "Left"]);
        type_slowly(&tokens[2][10..14]);
        session.press("C-e");
        finish(3);
        session.enter("exit");
        session.expect("done-3*ready$");

        let recorded = String::from_utf8(session.rig.recorded("stdout")).unwrap();
        tokens.iter().for_each(|token| assert_hidden(&token[4..], &recorded));
        assert!(
            ["word word", "done-1", "done-3"].iter().all(|it| recorded.contains(it)),
            "{recorded}"
        );
    }
}

#[test]
fn masked_output_still_draws_on_the_users_terminal() {
    let Some(session) = Session::open() else { return };
    session
        .rig
        .write("draw", r"printf '\033[2J\033[9;1Hlow\033[3;1Hhigh password=hunter2\033[12;1H'");
    session.enter("tailspool run --name job --tty --mask-output -- sh draw");
    session.expect("high password=[redacted:password]\n\n\n\n\n\nlow");
}
