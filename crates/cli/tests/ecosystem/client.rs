//! The local client, beside the binary on one store.

use std::time::{Duration, UNIX_EPOCH};

use rustix::process::{Resource, Rlimit, setrlimit};
use tailspool::{
    Client, ErrorKind, GapReason, Item, Level, Masking, NewRecord, Query, Record, StreamState,
    Watch,
};
use testkit::{Sandbox, fake_token};

use crate::rig::isolated;

fn client(sandbox: &Sandbox) -> Client {
    Client::local(sandbox.path("store"))
}

fn read(client: &Client, query: &Query) -> Vec<Item> {
    client.pages("s", query).unwrap().flat_map(|page| page.unwrap().items).collect()
}

#[track_caller]
fn record(item: &Item) -> &Record {
    let Item::Record(record) = item else { panic!("{item:?}") };
    record
}

fn texts(items: &[Item]) -> Vec<&str> {
    items.iter().map(|item| &*record(item).text).collect()
}

#[track_caller]
fn next(watch: &mut Watch) -> Item {
    watch.next_timeout(Duration::from_secs(90)).unwrap().unwrap()
}

/// They do not compress.
fn random_lines(count: usize) -> Vec<String> {
    let mut rng = fastrand::Rng::with_seed(1);
    let line = |number| format!("{number} {}", String::from_iter((0..500).map(|_| rng.digit(16))));
    (0..count).map(line).collect()
}

#[test]
fn lists_and_reads_what_the_binary_recorded() {
    isolated(|sandbox| {
        let client = client(sandbox);
        assert_eq!(client.list().unwrap(), []);
        assert!(!sandbox.path("store").exists());
        let script = r"printf 'a\377\nrest'; exit 3";
        sandbox.call(&["run", "--name", "s", "--label", "k=v", "--", "sh", "-c", script]).exits(3);
        sandbox.record(&["other"], "x\n");

        let [other, run] = &client.list().unwrap()[..] else { panic!() };
        assert_eq!((&*other.name, other.state, other.last_seq), ("other", StreamState::Idle, 1));
        assert_eq!(
            (run.state, run.exit_code, &*run.labels["k"]),
            (StreamState::Exited, Some(3), "v")
        );
        assert_eq!(client.stream("s").unwrap().last_seq, 4);
        let items = read(&client, &Query::new());
        let [started, line, rest, exited] = Vec::from_iter(items.iter().map(record))[..] else {
            panic!("{items:?}")
        };
        assert_eq!(started.reason.as_deref(), Some("started"));
        assert_eq!((line.seq, &*line.source, &*line.text), (2, "stdout", "a\u{fffd}"));
        assert_eq!(line.bytes.as_deref(), Some(&b"a\xff"[..]));
        assert_eq!((&*rest.text, rest.partial, &rest.bytes), ("rest", true, &None));
        assert_eq!((&*exited.fields["code"], exited.level), ("3", Some(Level::Error)));
    });
}

#[test]
fn appends_masked_records_that_the_binary_reads() {
    isolated(|sandbox| {
        let time = UNIX_EPOCH + Duration::from_micros(1_772_619_302_120_331);
        let batch = [
            NewRecord::line(format!("ERROR with {}", fake_token(1))).time(time).source("app"),
            NewRecord::event("deployed", "v2").field("password", "hunter2").level(Level::Warn),
            NewRecord::line("hello").content(),
        ];
        let appended = client(sandbox).append("s", &batch).unwrap();
        assert_eq!((appended.first_seq, appended.last_seq), (1, 3));
        let records = sandbox.records(&["s"]);
        let first = serde_json::json!({"kind": "line", "seq": 1, "source": "app", "level": "error",
            "time": "2026-03-04T10:15:02.120331Z", "text": "ERROR with [redacted:github]", "content": true});
        assert_eq!(records[0], first);
        assert_eq!(records[1]["fields"]["password"], "[redacted:password]");
        assert_eq!([&records[1]["reason"], &records[1]["level"]], ["deployed", "warn"]);
        assert_eq!(records[2]["content"], true);

        let unmasked = Client::local_with(sandbox.path("store"), Masking::off());
        assert_eq!(unmasked.append("s", &batch[..1]).unwrap().first_seq, 4);
        assert!(sandbox.logs(&["s", "-n", "1"]).contains(&fake_token(1)));
    });
}

#[test]
fn queries_select_as_logs_does() {
    isolated(|sandbox| {
        let (client, at) = (client(sandbox), |second| UNIX_EPOCH + Duration::from_secs(second));
        let line = |number: u64| {
            let level = if number.is_multiple_of(3) { Level::Error } else { Level::Info };
            let source = ["even", "odd"][number as usize % 2];
            NewRecord::line(number.to_string()).time(at(number)).source(source).level(level)
        };
        client.append("s", &Vec::from_iter((1..=9).map(line))).unwrap();
        let all = || Query::new().limit(2);
        for (query, expected) in [
            (all(), "123456789"),
            (all().tail(3), "789"),
            (all().tail(0), ""),
            (all().from_seq(8), "89"),
            (all().since(at(4)).until(at(7)), "456"),
            (all().level(Level::Warn).tail(2), "69"),
            (all().source("even"), "2468"),
            (all().grep("[2-5]").source("odd"), "35"),
        ] {
            assert_eq!(texts(&read(&client, &query)).concat(), expected, "{query:?}");
        }
    });
}

#[test]
fn pages_are_bounded_and_each_cursor_goes_on_exactly() {
    isolated(|sandbox| {
        let input = format!("{}\n{}\nend\n", random_lines(100).join("\n"), "é".repeat(100_000));
        sandbox.record(&["s"], &input);
        let (mut query, mut joined) = (Query::new().max_bytes(16 << 10).limit(20), String::new());
        let whole = Vec::from_iter(client(sandbox).pages("s", &query).unwrap().map(Result::unwrap));
        for page in &whole {
            assert_eq!(&client(sandbox).pages("s", &query).unwrap().next().unwrap().unwrap(), page);
            assert!(page.items.len() <= 20 && texts(&page.items).concat().len() < 16 << 10);
            for record in page.items.iter().map(record) {
                joined.extend([&*record.text, if record.partial { "" } else { "\n" }]);
            }
            query = query.cursor(&page.cursor);
        }
        assert!(joined == input && !whole.last().unwrap().more);
        sandbox.record(&["s"], "later\n");
        assert_eq!(texts(&read(&client(sandbox), &query)), ["later"]);
    });
}

#[test]
fn a_batch_is_stored_once_however_often_it_is_sent() {
    isolated(|sandbox| {
        let send = |producer, number, text: &str| {
            let batch = [NewRecord::line(text), NewRecord::line(text)];
            let appended = client(sandbox).append_once("s", producer, number, &batch);
            appended.map(|span| (span.first_seq, span.last_seq)).map_err(|error| error.kind())
        };
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| assert_eq!(send("p", 0, "a"), Ok((1, 2))));
            }
        });
        assert_eq!(send("q", 0, "b"), Ok((3, 4)));
        assert_eq!(send("p", 0, "a"), Ok((1, 2)));
        assert_eq!(send("p", 7, "c"), Ok((5, 6)));
        assert_eq!(send("p", 0, "a"), Ok((1, 2)));
        for number in [0, 6, 7] {
            assert_eq!(send("p", number, "d"), Err(ErrorKind::BatchConflict));
        }
        assert_eq!(sandbox.logs(&["s"]), "a\na\nb\nb\nc\nc\n");
    });
}

#[test]
fn a_batch_that_failed_midway_is_finished_by_its_repeat() {
    isolated(|sandbox| {
        let limit =
            |current| setrlimit(Resource::Fsize, Rlimit { current, maximum: None }).unwrap();
        signal_hook::flag::register(signal_hook::consts::SIGXFSZ, Default::default()).unwrap();
        let (client, lines) = (client(sandbox), random_lines(2000));
        let batch = Vec::from_iter(lines.iter().map(|line| NewRecord::line(line.as_str())));
        limit(Some(256 << 10));
        assert_eq!(client.append_once("s", "p", 1, &batch).unwrap_err().kind(), ErrorKind::Io);
        limit(None);
        assert!((1..2000).contains(&client.stream("s").unwrap().last_seq));
        let appended = client.append_once("s", "p", 1, &batch).unwrap();
        assert_eq!((appended.first_seq, appended.last_seq), (1, 2000));
        assert!(texts(&read(&client, &Query::new())) == lines);
    });
}

#[test]
fn a_watch_waits_follows_and_yields_gaps() {
    isolated(|sandbox| {
        let mut watch = client(sandbox).watch("s", &Query::new().tail(0)).unwrap();
        assert_eq!(watch.next_timeout(Duration::from_millis(20)).unwrap(), None);
        sandbox.record(&["s", "--max-size", "1MiB"], "one\ntwo\n");
        assert_eq!((&*record(&next(&mut watch)).text, watch.cursor()), ("one", None));
        assert_eq!(record(&next(&mut watch)).text, "two");
        std::thread::scope(|scope| {
            scope.spawn(|| sandbox.record(&["s"], "live\n"));
            assert_eq!(record(&watch.next().unwrap().unwrap()).text, "live");
        });

        let query = Query::new().cursor(watch.cursor().unwrap());
        let mut watch = client(sandbox).watch("s", &query).unwrap();
        sandbox.record(&["s"], random_lines(8000).join("\n") + "\n");
        let Item::Gap(gap) = next(&mut watch) else { panic!() };
        assert_eq!(gap.reason, GapReason::Retention);
        for seq in 4 + gap.lost.unwrap()..=8003 {
            assert_eq!(record(&next(&mut watch)).seq, seq);
        }

        sandbox.call(&["rm", "s"]).exits(0);
        assert_eq!(watch.next_timeout(Duration::from_millis(20)).unwrap(), None);
        sandbox.record(&["s"], "anew\n");
        assert!(matches!(next(&mut watch), Item::Gap(gap) if gap.reason == GapReason::Replaced));
        assert_eq!(record(&next(&mut watch)).text, "anew");
    });
}

#[test]
fn a_watch_of_the_end_gets_only_what_comes_later() {
    isolated(|sandbox| {
        sandbox.record(&["s"], "old\n");
        let mut watch = client(sandbox).watch("s", &Query::new().tail(0)).unwrap();
        sandbox.record(&["s"], "new\n");
        assert_eq!(record(&next(&mut watch)).text, "new");
    });
}

#[test]
fn wrong_calls_say_what_is_wrong() {
    isolated(|sandbox| {
        use ErrorKind::{InvalidCursor, InvalidInput, NotFound};
        sandbox.record(&["s"], "x\n");
        sandbox.record(&["t"], "x\n");
        let (client, line) = (client(sandbox), [NewRecord::line("x")]);
        let first_page = |name, query: Query| client.pages(name, &query)?.next().unwrap();
        let cursor = first_page("s", Query::new()).unwrap().cursor;
        let resumed = || Query::new().cursor(&cursor);
        let early = NewRecord::line("x").time(UNIX_EPOCH - Duration::from_secs(1));
        for (error, kind, words) in [
            (first_page("u", Query::new()).err(), NotFound, "no stream named u"),
            (first_page("../s", Query::new()).err(), InvalidInput, "not a stream name"),
            (first_page("s", Query::new().grep("(")).err(), InvalidInput, "regular expression"),
            (first_page("s", Query::new().limit(0)).err(), InvalidInput, "give 1 to 10000"),
            (first_page("s", Query::new().max_bytes(9)).err(), InvalidInput, "max_bytes is 9"),
            (first_page("t", resumed()).err(), InvalidCursor, "not a cursor of t"),
            (first_page("s", resumed().level(Level::Warn)).err(), InvalidCursor, "filters"),
            (
                first_page("s", Query::new().cursor(&cursor[1..])).err(),
                InvalidCursor,
                "start again",
            ),
            (client.append("s", &[]).err(), InvalidInput, "no records"),
            (client.append("tailspool.audit", &line).err(), InvalidInput, "reserved for Tailspool"),
            (
                client.append("s", &[line[0].clone(), early]).err(),
                InvalidInput,
                "index 1 has a time",
            ),
            (client.append("s", &[NewRecord::event("", "")]).err(), InvalidInput, "a reason"),
            (client.append_once("s", "a b", 1, &line).err(), InvalidInput, "producer's name"),
        ] {
            let error = error.unwrap();
            assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
        }
        assert_eq!(sandbox.logs(&["s"]), "x\n");

        let mut watch = client.watch("t", &resumed()).unwrap();
        assert!(watch.next().unwrap().is_err() && watch.next().is_none());
    });
}
