//! Pods that write faster than they are read, under a kubelet that rotates at 1 MiB every 3 s.

use rustix::process::Signal;

use super::lab::{Collector, Mode, Namespace, eventually};

/// Numbered lines in bursts. Each has its number at both ends, so that halves of two don't pass.
struct Flood {
    bursts: usize,
    per_burst: usize,
    /// These many lines come without a pause.
    rush: usize,
    width: usize,
}

#[derive(Debug, Default, PartialEq)]
struct Tally {
    missing: usize,
    gaps: usize,
}

impl Flood {
    fn script(&self) -> String {
        let Self { bursts, per_burst, rush, width } = self;
        let padding = "x".repeat(width - 16);
        format!(
            "echo first; await go; awk 'BEGIN {{ for (n = 1; n <= {bursts} * {per_burst}; n++) {{ \
             printf \"%08d{padding}%08d\\n\", n, n; if (n > {rush} && n % {per_burst} == 0) system(\"sleep 0.1\") }} }}'; \
             touch /signals/written; await end; echo last; sleep 1"
        )
    }

    fn line(&self, number: usize) -> String {
        format!("{number:08}{}{number:08}", "x".repeat(self.width - 16))
    }

    /// Fails on a repeated line, a fused one, and missing ones where no gap stands.
    fn tally(&self, collector: &Collector<'_>) -> Tally {
        let (mut tally, mut next, mut after_gap) = (Tally::default(), 1, false);
        let mut open = String::new();
        for record in collector.records("flood", &[]) {
            if record["kind"] == "gap" {
                assert_eq!(record["reason"], "source_lost");
                (tally.gaps, after_gap) = (tally.gaps + 1, true);
            }
            if record["kind"] != "line" || record["text"] == "first" {
                continue;
            }
            open += record["text"].as_str().unwrap();
            if record["partial"] == true {
                continue;
            }
            let text = std::mem::take(&mut open);
            let number = match text.get(..8).and_then(|digits| digits.parse().ok()) {
                _ if text == "last" => self.bursts * self.per_burst + 1,
                Some(number) if text == self.line(number) => number,
                _ => {
                    // Rotation splits a line, and the old file's half may be what is lost.
                    let bare = text.trim_start_matches(char::is_numeric).trim_start_matches('x');
                    let is_an_end = text.len() < self.width && bare.chars().all(char::is_numeric);
                    assert!(after_gap && is_an_end, "a fused line before {next}: {text}");
                    continue;
                }
            };
            assert!(number >= next, "{:?}: {number} comes again before {next}", collector.mode);
            assert!(number == next || after_gap, "no gap stands for {next}..{number}");
            (tally.missing, next, after_gap) = (tally.missing + number - next, number + 1, false);
        }
        let unseen = self.bursts * self.per_burst + 2 - next;
        assert!(unseen == 0 || after_gap, "no gap stands for the last {unseen} lines");
        Tally { missing: tally.missing + unseen, ..tally }
    }

    fn begin<'a>(&self, namespace: &'a Namespace) -> [Collector<'a>; 2] {
        let collectors = namespace.collectors(&[]);
        namespace.run("flood", &self.script());
        collectors.iter().for_each(|collector| collector.await_story("flood", "main: first", 1));
        collectors
    }

    /// Checks the node's collector, and returns the API's tally.
    fn end(&self, namespace: &Namespace, collectors: &[Collector<'_>; 2]) -> Tally {
        namespace.signal("end");
        let [api, node] = collectors.each_ref().map(|collector| {
            eventually("the pod's end", || {
                collector.sandbox.status(&collector.stream("flood"))["state"] == "idle"
            });
            self.tally(collector)
        });
        assert_eq!(node, Tally::default());
        api
    }
}

fn rotated_files(namespace: &Namespace) -> usize {
    std::fs::read_dir(namespace.log_dir("flood")).unwrap().count() - 1
}

#[test]
fn a_reader_that_is_paused_through_rotations_misses_nothing_in_silence() {
    let Some(namespace) = Namespace::new("paused") else { return };
    // The rush fills the connection's buffers, so that the kubelet stays behind in the first file.
    let flood = Flood { bursts: 230, per_burst: 150, rush: 16_000, width: 1000 };
    let collectors = flood.begin(&namespace);
    collectors.iter().for_each(|collector| collector.signal(Signal::STOP));
    namespace.signal("go");
    namespace.await_signal("written");
    collectors.iter().for_each(|collector| collector.signal(Signal::CONT));
    // Lets the kubelet go from its old file to the current one while the container still runs.
    eventually("a gap", || {
        collectors[0].records("flood", &["--grep", "^$"]).iter().any(|it| it["kind"] == "gap")
    });
    let api = flood.end(&namespace, &collectors);
    assert!(api.missing > 0 && rotated_files(&namespace) >= 3, "the test is too gentle: {api:?}");

    // One that comes only now has all of it from the node, the gzipped files too.
    let [api, node] = [Mode::Api, Mode::Node].map(|mode| {
        let late = namespace.collector(mode);
        late.once();
        flood.tally(&late)
    });
    assert_eq!((api.gaps, node), (1, Tally::default()));
}

#[test]
fn a_reader_behind_a_fast_pod_misses_nothing_in_silence_though_it_is_killed() {
    let Some(namespace) = Namespace::new("fast") else { return };
    let flood = Flood { bursts: 70, per_burst: 4000, rush: 0, width: 100 };
    let mut collectors = flood.begin(&namespace);
    namespace.signal("go");
    eventually("a rotation", || rotated_files(&namespace) > 0);
    for collector in &mut collectors {
        collector.kill();
        collector.start(&[]);
    }
    namespace.await_signal("written");
    flood.end(&namespace, &collectors);
}

#[test]
fn a_log_that_rotation_has_emptied_is_a_gap_though_no_line_follows() {
    let Some(namespace) = Namespace::new("emptied") else { return };
    let mut collectors = [Mode::Api; 2].map(|mode| namespace.collector(mode));
    collectors.iter_mut().for_each(|collector| collector.start(&[]));
    // Only the last line takes the file past the limit, so nothing follows the rotation.
    let script = "echo first; await go; printf '%01040000d\\n%010000d\\n' 0 0; await end";
    namespace.run("quiet", script);
    for collector in &mut collectors {
        collector.await_story("quiet", "main: first", 1);
        collector.kill();
    }
    let live = namespace.log_dir("quiet").join("0.log");
    namespace.signal("go");
    eventually("an empty file", || std::fs::metadata(&live).is_ok_and(|file| file.len() == 0));

    let [early, late] = &mut collectors;
    early.start(&[]);
    early.await_story("quiet", "gap source_lost", 1);
    late.start(&[]);
    namespace.signal("end");
    for collector in &collectors {
        collector.await_story("quiet", "pod_succeeded", 1);
        let story = collector.story("quiet", &["--source", "main"]);
        assert_eq!(story, ["main started", "main: first", "gap source_lost", "main exited 0"]);
    }
}
