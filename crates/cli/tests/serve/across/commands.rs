//! The four commands as users see them. `INSTA_UPDATE=always` rewrites the snapshots.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};
use testkit::{Sandbox, TestServer, on_terminal, output_of, pick};

use super::{run, session, week};

const QUESTIONS: [&[&str]; 5] = [
    &["runs"],
    &["search", "GRÖßE stimmt"],
    &["search", "--regex", "rounds_\\w+"],
    &["usage", "--by", "day,label:team"],
    &["failures"],
];

fn assert_snapshot(name: &str, shown: &str) {
    insta::with_settings!({omit_expression => true, filters => vec![("--failure \\w+", "--failure [ID]")]}, {
        insta::assert_snapshot!(name, shown.replace('\x1b', "␛"));
    });
}

#[test]
fn in_a_pipe() {
    let commands = [
        "TZ=UTC-2 tailspool runs",
        "TZ=UTC tailspool runs --failed --json",
        "TZ=UTC tailspool runs 'n*' review --agent claude --label team=red --since 2026-03-03",
        "TZ=UTC tailspool runs -n 1 --file src/cart.rs",
        "TZ=UTC tailspool search 'größe stimmt' --until 2026-03-04T10:30:00Z",
        "TZ=UTC tailspool search LINKER --json",
        "TZ=UTC-2 tailspool usage",
        "TZ=UTC tailspool usage --by label:team --by model --json",
        "TZ=UTC tailspool usage --by hour -n 1",
        "TZ=UTC tailspool failures",
        "tailspool summary nightly | head -n 8",
        "tailspool summary nightly --at 3 | head -n 8",
    ];
    assert_snapshot("pipe", &week().sandbox.transcript(&commands));
}

#[test]
fn on_a_terminal() {
    let server = week();
    let mut shown = String::new();
    for (columns, no_colour) in [("120", ""), ("80", "1")] {
        for question in QUESTIONS {
            let environment = [("TZ", "UTC"), ("COLUMNS", columns), ("NO_COLOR", no_colour)];
            let text = on_terminal(&server.sandbox, question, &environment);
            let is_fitted = text.lines().all(|line| line.chars().count() <= 80);
            assert!(no_colour.is_empty() || is_fitted && !text.contains('\x1b'), "{text}");
            shown += &format!("$ COLUMNS={columns} tailspool {}\n{text}\n", question.join(" "));
        }
    }
    assert_snapshot("terminal", &shown);
}

#[test]
fn finding_nothing_says_why_and_what_was_not_looked_at() {
    let server = week();
    server.append("torn", [json!({"kind": "gap", "reason": "source_lost", "lost": 5})]);
    server.sandbox.call(&["rm", "--force", "build"]).exits(0);
    fs::write(server.sandbox.path("reader"), server.token(&["reader", "--scope", "read"]).token)
        .unwrap();
    let as_reader =
        format!("tailspool search rounds_half_up --token-file reader --server {}", server.url);
    let transcript = server.sandbox.transcript(&[
        "tailspool search linker --json",
        &as_reader,
        "tailspool search tests pass",
        "tailspool runs --agent nobody review",
        "tailspool usage torn",
        "tailspool search --regex '('",
        "tailspool search ''",
        "tailspool usage --by month",
        "tailspool runs --outcome lost",
        "tailspool summary review --at 99",
        "tailspool runs --dir absent && ! test -e absent",
    ]);
    assert_snapshot("nothing", &transcript.replace(&server.url, "[URL]"));
}

#[test]
fn a_server_gives_what_the_store_does() {
    let server = week();
    let elsewhere = Sandbox::new();
    for question in QUESTIONS.into_iter().chain([&["summary", "nightly", "--at", "2"][..]]) {
        for format in [&[][..], &["--json"]] {
            let ask = |sandbox: &Sandbox, flags: &[&str]| {
                let mut command = sandbox.command(&[question, format, flags].concat());
                command.env("TZ", "UTC-2").env("TAILSPOOL_TOKEN", &server.token);
                let ran = output_of(&mut command, b"").exits(0);
                (ran.text().to_owned(), ran.stderr)
            };
            let remote = ask(&elsewhere, &["--server", &server.url]);
            assert_eq!(remote, ask(&server.sandbox, &[]));
            assert_ne!(remote.0, "");
        }
    }
}

#[test]
fn a_program_gets_every_match_and_a_terminal_a_screenful() {
    let server = TestServer::new();
    server.append("many", (0..1200).map(|number| json!({"text": format!("needle {number}")})));
    let remote = ["search", "needle", "--json", "--server", &server.url];
    let mut command = server.sandbox.command(&remote);
    let found = output_of(command.env("TAILSPOOL_TOKEN", &server.token), b"").exits(0).json();
    assert!(found.iter().map(|record| record["seq"].as_u64().unwrap()).eq((1..=1200).rev()));
    let shown = on_terminal(&server.sandbox, &["search", "needle"], &[("NO_COLOR", "1")]);
    assert_eq!(shown.matches("  needle ").count(), 30);
}

/// Against a stand-in, since a real server's indexing would have to be timed.
#[test]
fn a_server_that_is_indexing_is_asked_until_it_is_done_or_gets_no_further() {
    for (unread, code) in [(vec![3, 3, 1, 0], 0), ([vec![3], vec![2; 16]].concat(), 1)] {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let serving = std::thread::spawn(move || {
            for (unread, socket) in unread.into_iter().zip(listener.incoming()) {
                let mut socket = socket.unwrap();
                BufReader::new(&socket).lines().find(|line| line.as_ref().unwrap().is_empty());
                let page = json!({
                    "runs": [{"stream": "s", "first_seq": 1, "last_seq": unread, "labels": {}, "partial": false}],
                    "coverage": {"runs": 1, "runs_with_gaps": 0, "removed_streams": 0, "withheld_records": 0,
                        "unreadable_streams": 0, "unread_streams": unread},
                });
                write!(socket, "HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{page}").unwrap();
            }
        });
        let sandbox = Sandbox::new();
        let mut runs = sandbox.command(&["runs", "--json", "--server", &url]);
        let ran = output_of(runs.env("TAILSPOOL_TOKEN", "any"), b"").exits(code);
        assert_eq!(ran.json()[0]["last_seq"], 2 * code);
        assert_eq!(ran.stderr.contains("not listed: 2 streams not read yet"), code == 1);
        serving.join().unwrap();
    }
}

#[test]
fn a_file_is_found_however_its_path_is_spelled() {
    let server = TestServer::new();
    let path = |name: &str| server.sandbox.path(name);
    for dir in ["shop/src", "site/src", "clone/src", "clone/.git", "other/src"] {
        fs::create_dir_all(path(dir)).unwrap();
    }
    for repository in ["shop", "clone", "other"] {
        fs::write(path(repository).join("src/a.rs"), "").unwrap();
    }
    symlink("shop", path("link")).unwrap();
    for (minute, name) in [("02T10:00", "shop"), ("02T11:00", "link"), ("02T12:00", "site")] {
        let file = path(name).join("src/a.rs");
        let lines = session(name, "Edit.", file.to_str().unwrap(), 1, 0.1);
        server.append(name, run(minute, "claude", &lines, 0));
    }
    let absolute = path("shop/src/a.rs");
    for (dir, file, streams) in [
        ("shop", "src/a.rs", &["shop"][..]),
        ("shop/src", "./a.rs", &["shop"]),
        ("site", "../shop//src/./a.rs", &["shop"]),
        ("site", absolute.to_str().unwrap(), &["shop"]),
        ("", "link/src/a.rs", &["link", "shop"]),
        ("link", "src/a.rs", &["link", "shop"]),
        // The run has deleted it.
        ("site", "src/a.rs", &["site"]),
        ("", "src/a.rs", &["site", "link", "shop"]),
        ("clone/src", "a.rs", &["site", "link", "shop"]),
        ("other", "src/a.rs", &[]),
        ("", "rc/a.rs", &[]),
    ] {
        let mut command = server.sandbox.command(&["runs", "--json", "--file", file]);
        let runs =
            output_of(command.current_dir(path(dir)).env("PWD", path(dir)), b"").exits(0).json();
        let expected = Value::from_iter(streams.iter().map(|name| json!([name])));
        assert_eq!(pick(&runs.into(), &["stream"]), expected, "{file} in {dir}");
    }
}

#[test]
fn after_rm_no_word_of_a_stream_is_under_the_store() {
    const WORD: &str = "quixoticzebra";
    let server = week();
    let lines = session("private", WORD, &format!("/{WORD}/a.rs"), 1, 0.1);
    let printed = [lines, vec![json!(format!("error: {WORD} failed"))]].concat();
    let script =
        testkit::ndjson(printed.iter().map(|it| it.as_str().map_or(it.to_string(), Into::into)));
    let sandbox = &server.sandbox;
    fs::write(sandbox.path("printed"), script).unwrap();
    let store = sandbox.path("store");
    // Compressed files are searched too.
    let holds_word = || {
        let search = "find \"$0\" -type f -exec sh -c 'cat \"$0\"; zstd -dcqf \"$0\"' {} ';' | grep -aqi \"$1\"";
        sandbox
            .program("sh")
            .args(["-c", search])
            .arg(&store)
            .arg(WORD)
            .output()
            .unwrap()
            .status
            .success()
    };
    for flags in [&[][..], &["--server", &server.url]] {
        sandbox.call(&["run", "-q", "--name", "private", "--", "cat", "printed"]).exits(0);
        assert_eq!(sandbox.call(&["search", WORD, "--json"]).exits(0).json().len(), 3);
        assert!(server.get("/v1/failures").text().contains(WORD) && holds_word());
        let mut rm = sandbox.command(&[&["rm", "priv*"], flags].concat());
        output_of(rm.env("TAILSPOOL_TOKEN", &server.token), b"").exits(0);
        assert!(!holds_word());
        assert_eq!(server.get(&format!("/v1/search?q={WORD}")).ok()["matches"], json!([]));
        assert_eq!(sandbox.call(&["runs", "--json"]).exits(0).json().len(), 4);
    }
}
