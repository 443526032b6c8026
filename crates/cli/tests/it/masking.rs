//! Masking through the real binary. Every secret here is made up at run time.

use std::fs;
use std::io::Read;
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use testkit::{Sandbox, fake_token, make_executable, output_of, random_alphanumeric, wait_until};

/// The names and bytes of all files under `dir`, and whatever zstd frames in them unpack to.
fn unpacked(dir: &Path) -> Vec<u8> {
    let mut all = Vec::new();
    for entry in fs::read_dir(dir).unwrap() {
        let path = entry.unwrap().path();
        all.extend(path.as_os_str().as_encoded_bytes());
        let bytes = if path.is_dir() { unpacked(&path) } else { fs::read(&path).unwrap() };
        for start in (0..bytes.len()).filter(|&at| bytes[at..].starts_with(b"\x28\xb5\x2f\xfd")) {
            // The magic number may also stand there by chance.
            let _ =
                zstd::Decoder::new(&bytes[start..]).unwrap().single_frame().read_to_end(&mut all);
        }
        all.extend(bytes);
    }
    all
}

#[track_caller]
fn assert_not_stored(sandbox: &Sandbox, secrets: &[String], witness: &str) {
    let stored = String::from_utf8_lossy(&unpacked(&sandbox.path("store"))).into_owned();
    assert!(stored.contains(witness), "the search does not see into the store");
    for secret in secrets {
        assert!(
            (8..=secret.len()).all(|end| !stored.contains(&secret[end - 8..end])),
            "{secret} is stored"
        );
    }
}

#[test]
fn no_file_of_the_store_holds_a_secret_from_any_way_in() {
    let sandbox = Sandbox::new();
    let secrets: Vec<_> = (0..7)
        .map(|seed| if seed < 2 { fake_token(seed) } else { random_alphanumeric(24, seed) })
        .collect();
    let [line, text, named, label, field, inherited, key] = &secrets[..] else { unreachable!() };
    let witness = random_alphanumeric(20, 99);
    let input = format!(
        "{line}\n{{\"password\":\"{named}\"}}\n{inherited} {witness}\n-----BEGIN PRIVATE KEY-----\n{key}{key}\n"
    );
    let mut record = sandbox.command(&["record", "s", "--label", &format!("api_key={label}")]);
    output_of(record.env("DEPLOY_TOKEN", inherited), input.repeat(500).as_bytes()).exits(0);
    sandbox
        .call(&[
            "event",
            "s",
            "note",
            &format!("used {text}"),
            "--field",
            &format!("password={field}"),
        ])
        .exits(0);
    assert_not_stored(&sandbox, &secrets, &witness);
}

#[test]
fn a_run_stores_no_secret_of_its_command_line_or_environment() {
    let sandbox = Sandbox::new();
    let secrets =
        [random_alphanumeric(12, 1), random_alphanumeric(24, 2), random_alphanumeric(24, 3)];
    let script = "env; printf %s \"$PLAIN\" | base64 >&2; echo the-end-of-it";
    let mut run = sandbox.command(&["run", "--name", "s", "--secret-env", "PLAIN", "--"]);
    run.args(["sh", "-c", script, "sh", "--password", &secrets[0]]);
    let ran = output_of(run.env("PLAIN", &secrets[1]).env("DB_PASS", &secrets[2]), b"").exits(0);
    assert!(ran.text().contains(&secrets[1]), "the output is passed on unchanged");
    assert_not_stored(
        &sandbox,
        &[&secrets[..], &[STANDARD.encode(&secrets[1])]].concat(),
        "the-end-of-it",
    );
}

#[test]
fn a_secret_in_the_place_of_the_program_does_not_name_the_stream() {
    let sandbox = Sandbox::new();
    let secrets = [random_alphanumeric(24, 1), fake_token(2)];
    for program in [&format!("API_KEY={}", secrets[0]), &secrets[1]] {
        sandbox.call(&["run", "--", program, "agent"]).exits(127);
    }
    assert_not_stored(&sandbox, &secrets, "cannot_start");
}

#[test]
fn a_program_whose_name_is_a_secret_has_one_keeper_and_is_told_its_real_stream() {
    let sandbox = Sandbox::new();
    let secret = fake_token(3);
    let program = sandbox.path(&secret);
    let script = "#!/bin/sh
        read -r _ _ _ run _ </proc/$PPID/stat
        set -- $(cat /proc/$run/task/$run/children)
        test $# = 1 && echo $TAILSPOOL_STREAM";
    fs::write(&program, script).unwrap();
    make_executable(&program);
    let output = sandbox.call(&["run", "--", program.to_str().unwrap()]).exits(0);
    let stream = output.text().trim_end();
    assert!(stream.starts_with("run-"), "{stream}");
    assert_eq!(sandbox.logs(&[stream, "--raw"]), format!("{stream}\n"));
    assert_not_stored(&sandbox, &[secret], stream);
}

#[test]
fn a_secret_file_at_a_closed_descriptor_is_refused_and_no_pipe_of_the_run_is_read() {
    let sandbox = Sandbox::new();
    let mut shell = sandbox.program("sh");
    let script = r#"exec "$0" run --secret-file /dev/fd/3 -- true 3<&-"#;
    shell.args(["-c", script]).arg(sandbox.command(&[]).get_program());
    let output = output_of(&mut shell, b"").exits(2);
    assert!(output.stderr.contains("/dev/fd/3: it does not exist"), "{}", output.stderr);
}

#[test]
fn a_pause_at_any_offset_changes_nothing_and_a_prompt_shows_meanwhile() {
    let sandbox = Sandbox::new();
    let mut recorder = sandbox.spawn(&["record", "s"]);
    let (token, mut expected) = (fake_token(4), String::new());
    for cut in 0..=token.len() {
        recorder.write(format!("{cut}: Continue? {}", &token[..cut]));
        expected += &format!("{cut}: Continue? ");
        // The prompt is stored once the input has paused, with the token's start still held.
        wait_until("the prompt", || sandbox.call(&["logs", "s", "--raw"]).text() == expected);
        recorder.write(format!("{}\n", &token[cut..]));
        expected += "[redacted:github]\n";
    }
    assert!(recorder.finish().success());
    assert_eq!(sandbox.logs(&["s", "--raw"]), expected);
}

#[test]
fn secrets_are_masked_across_the_parts_of_a_long_line() {
    let sandbox = Sandbox::new();
    let line: String = (0..30_000).map(|seed| format!("{} ", fake_token(seed))).collect();
    sandbox.record(&["s"], &line);
    assert!(sandbox.records(&["s"]).len() > 1);
    assert!(sandbox.logs(&["s", "--raw"]) == "[redacted:github] ".repeat(30_000));
}

#[test]
fn a_secret_file_is_read_again_when_it_changes() {
    let sandbox = Sandbox::new();
    let (path, first) = (sandbox.path("key"), random_alphanumeric(20, 0));
    fs::write(&path, format!("{first}\n")).unwrap();
    let mut masker = sandbox.spawn(&["mask", "--secret-file", "key"]);
    let mut lines = masker.stdout_lines();
    masker.write(format!("{first}\n"));
    assert_eq!(lines.next().unwrap(), "[redacted:known]");
    // Of one length and in quick succession, so that the file's size and times tell little.
    for seed in 1..40 {
        let secret = random_alphanumeric(20, seed);
        if seed % 3 == 0 {
            fs::remove_file(&path).unwrap();
        }
        fs::write(&path, format!("{secret}\n")).unwrap();
        masker.write(format!("{secret} then {first}\n"));
        assert_eq!(lines.next().unwrap(), "[redacted:known] then [redacted:known]");
    }
}

#[test]
fn a_secret_file_is_parsed_and_one_that_gives_no_secret_gets_a_warning() {
    let sandbox = Sandbox::new();
    let mask = |file: &str| {
        fs::write(sandbox.path("file"), file).unwrap();
        output_of(&mut sandbox.command(&["mask", "--secret-file", "file"]), b"tame-otter").exits(0)
    };
    let ran = mask("secrets:\n  - tame-otter\n");
    assert_eq!((ran.text(), &*ran.stderr), ("[redacted:known]", ""));
    for file in ["", "animal: tame-otter\n"] {
        let ran = mask(file);
        assert_eq!(ran.text(), "tame-otter");
        assert!(ran.stderr.contains("secret file file contains no secret"), "{}", ran.stderr);
    }
}

#[test]
fn a_token_in_utf16_is_not_stored() {
    let (sandbox, token) = (Sandbox::new(), fake_token(1));
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let input = utf16(&format!("\u{feff}got {token} back\r\n"));
    output_of(&mut sandbox.command(&["record", "s"]), &input).exits(0);
    let stored = sandbox.call(&["logs", "s", "--raw"]).exits(0);
    assert_eq!(stored.stdout, utf16("\u{feff}got [redacted:github] back\r\n"));
}

#[test]
fn a_value_that_cannot_be_masked_is_named_only_if_it_was_asked_for() {
    let sandbox = Sandbox::new();
    let mask = |args: &[&str]| {
        output_of(sandbox.command(&["mask"]).args(args).env("MY_TOKEN", "ab1"), b"ab1").exits(0)
    };
    let (unasked, asked) = (mask(&[]), mask(&["--secret-env", "MY_TOKEN"]));
    assert_eq!((unasked.text(), &*unasked.stderr, asked.text()), ("ab1", "", "ab1"));
    assert!(
        asked.stderr.contains("MY_TOKEN will not be masked: it is too short"),
        "{}",
        asked.stderr
    );
    assert!(mask(&["--secret-env", "ABSENT"]).stderr.contains("ABSENT is not set"));
    let slip = random_alphanumeric(20, 5);
    assert!(!mask(&["--secret-env", &slip]).stderr.contains(&slip));
}

#[test]
fn the_config_file_adds_patterns_exceptions_and_known_values() {
    let sandbox = Sandbox::new();
    sandbox.write_config("[mask]\npatterns = ['badge (\\d+)']\nexceptions = ['demo-\\d+']\nsecret_env = ['PLAIN', 'ABSENT']\nsecret_files = ['key']",
    );
    fs::write(sandbox.path(".config/tailspool/key"), "tame-otter").unwrap();
    let input = "badge 77 password=demo-123 tame-otter brisk-heron";
    let mask = |args: &[&str]| {
        output_of(sandbox.command(args).env("PLAIN", "brisk-heron"), input.as_bytes()).exits(0)
    };
    let ran = mask(&["mask"]);
    assert_eq!(
        ran.text(),
        "badge [redacted:custom] password=demo-123 [redacted:known] [redacted:known]"
    );
    assert_eq!(ran.stderr, "");
    assert_eq!(mask(&["mask", "--no-mask"]).text(), input);
}

#[test]
fn a_wrong_call_names_its_cause() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("huge"), vec![b'x'; 1 << 20]).unwrap();
    for (config, args, cause) in [
        ("", &["--secret-file", "absent"][..], "secret file absent: it does not exist"),
        ("", &["--secret-file", "huge"], "larger than 256KiB"),
        ("", &["--secret-file", "."], "cannot read it"),
        ("", &["--secret-env", "A=b"], "a variable's name alone"),
        ("", &["--no-mask", "--secret-env", "A"], "cannot be used with"),
        ("[mask]\npatterns = ['a(']", &[], "mask.patterns: cannot use the pattern `a(`"),
        ("[mask]\nexceptions = ['a)']", &[], "mask.exceptions"),
        ("[mask]\npattern = []", &[], "unknown field `pattern`"),
    ] {
        sandbox.write_config(config);
        let ran = output_of(sandbox.command(&["mask"]).args(args), b"").exits(2);
        assert!(ran.stderr.contains(cause), "{}", ran.stderr);
    }
}
