//! Random histories. After each step the answers must be those of a plain scan, of the runs' own
//! summaries, and of a naive search through what was written. `MODEL_SEEDS=100..5000` searches further.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use fastrand::Rng;
use tailspool_journal::{Checkpoint, CheckpointKey};

use super::*;

const STREAMS: [&str; 4] = ["a", "b", "c.1", "d"];
const VOCABULARY: [&str; 10] =
    ["tax", "cart", "Größe", "ошибка", "new", "total_42", "timeout", "9f3c2a", "Straße", "x"];

/// A line as a person would read it.
struct Written {
    seqs: Vec<u64>,
    words: Vec<&'static str>,
}

#[derive(Default)]
struct Stream {
    writer: Option<Writer>,
    lines: Vec<Written>,
    /// The rest of the last line, which is yet to come.
    unfinished: Option<(String, String, Written)>,
    /// Unique to this life of the name. It stands in the prompts and the errors.
    mark: String,
}

struct History {
    world: World,
    rng: Rng,
    streams: BTreeMap<&'static str, Stream>,
    count: u64,
}

impl History {
    fn step(&mut self) {
        self.count += 1;
        let which = self.rng.choice(STREAMS).unwrap();
        match self.rng.u8(..20) {
            0 => self.remove(which),
            1 => self.harm_catalog(),
            2 | 3 => {
                let stream = self.streams.entry(which).or_default();
                if stream.unfinished.is_none()
                    && let Some(mut writer) = stream.writer.take()
                    && self.rng.bool()
                {
                    writer.close();
                }
            }
            _ => (0..self.rng.usize(1..6)).for_each(|_| self.append(which)),
        }
    }

    fn remove(&mut self, which: &'static str) {
        let Some(Stream { mark, .. }) = self.streams.remove(which).filter(|it| !it.mark.is_empty())
        else {
            return;
        };
        self.world.store.remove(&name(which), true).unwrap();
        assert!(!self.world.catalog_holds(&mark), "{mark} is left");
    }

    fn harm_catalog(&mut self) {
        let Some(path) = self.rng.choice(self.world.catalog_files()) else { return };
        let mut bytes = fs::read(&path).unwrap();
        let at = self.rng.usize(..bytes.len().max(1));
        match self.rng.u8(..5) {
            0 => return fs::remove_dir_all(self.world.store.catalog_dir()).unwrap(),
            1 => bytes.truncate(at),
            2 => bytes.iter_mut().skip(at).take(600).for_each(|byte| *byte = 0),
            _ => bytes.iter_mut().skip(at).step_by(300).for_each(|byte| *byte ^= 4),
        }
        fs::write(path, bytes).unwrap();
    }

    fn append(&mut self, which: &'static str) {
        self.count += 1;
        let Self { world, rng, count, .. } = self;
        let stream = self.streams.entry(which).or_default();
        if stream.mark.is_empty() {
            stream.mark = format!("mark{count}q");
        }
        let label = format!("team={}", rng.u8(..2));
        let writer = stream
            .writer
            .get_or_insert_with(|| world.writer(which, &[&label], "2026-03-04T00:00:00Z"));
        writer.time = time("2026-03-04T00:00:00Z") + *count as Micros * 1000 * SECOND;
        if let Some((line, rest, mut written)) = stream.unfinished.take() {
            writer.event("other", "tick", "", &[]);
            written.seqs.push(writer.part(
                &line,
                rest.as_bytes(),
                written.seqs.last().copied(),
                false,
            ));
            return stream.lines.push(written);
        }

        let words = Vec::from_iter((0..rng.usize(1..5)).map(|_| rng.choice(VOCABULARY).unwrap()));
        // The number keeps an agent from saying anything twice.
        let text = format!("n{count} {}", words.join(rng.choice([" ", ", ", "\t"]).unwrap()));
        let session = &format!("{}{which}", stream.mark);
        let ascii = |text: String| {
            text.replace('ö', r"\u00f6").replace('ß', r"\u00DF").replace('x', r"\u0078")
        };
        let line = match rng.u8(..24) {
            0 | 1 => {
                writer.start(&stream.mark);
                return;
            }
            2 | 3 => {
                writer.exit(rng.i32(0..2));
                return;
            }
            4 => {
                writer.event("git", "git_started", "", &["repo=/work/shop"]);
                return;
            }
            5 => {
                let seqs = vec![writer.event("app", "deployed", "", &[&format!("note={text}")])];
                return stream.lines.push(Written { seqs, words });
            }
            6 | 20 | 21 if which == "a" => return fill(writer),
            7 | 8 => format!("2026-03-04T00:00:00Z ERROR {} {text}", stream.mark),
            9 | 10 => text.replace('a', "\x1b[31ma\x1b[0m"),
            11 | 12 => format!(r#"{{"said":{}}}"#, ascii(json!(text).to_string())),
            13 => json!({"said": format!(r#"{{"deep":{}}}"#, ascii(json!(text).to_string()))})
                .to_string(),
            14..=17 => printed(session, say(*count, rng.u64(1..500), &text)).to_string(),
            18 | 19 => {
                writer.line(printed(session, call(*count, "Bash", json!({"command": "make"}))));
                printed(session, outcome(*count, true, &text)).to_string()
            }
            _ => text,
        };
        // A cut may fall within a word, a character or an escape.
        if rng.u8(..4) == 0 {
            let cut = rng.usize(1..line.len());
            let first = writer.part(&line, &line.as_bytes()[..cut], None, true);
            let last = writer.part(&line, &line.as_bytes()[cut..], Some(first), false);
            stream.lines.push(Written { seqs: vec![first, last], words });
        } else if rng.u8(..6) == 0 {
            let seqs = vec![writer.part(&line, &line.as_bytes()[..1], None, true)];
            stream.unfinished = Some((line.clone(), line[1..].into(), Written { seqs, words }));
        } else {
            stream.lines.push(Written { seqs: vec![writer.line(line)], words });
        }
    }

    fn check(&mut self) {
        let rng = &mut self.rng;
        let another = self.world.another_catalog();
        let catalog = if rng.bool() { &self.world.catalog } else { &another };
        if rng.u8(..4) == 0 {
            let hurried = Asker { deadline: Some(Instant::now()), ..Asker::owner() };
            catalog.runs(&hurried, &RunFilter::default(), &ALL).unwrap();
        }
        let asker = Asker { sees_content: rng.u8(..3) > 0, ..Asker::owner() };
        let filter = match rng.u8(..6) {
            0 => of_streams(&["a", "c*"]),
            1 => RunFilter { labels: pairs(&["team=1"]), ..RunFilter::default() },
            2 => {
                let since =
                    time("2026-03-04T00:00:00Z") + rng.i64(0..self.count as i64) * 1000 * SECOND;
                RunFilter { since: Some(since), ..RunFilter::default() }
            }
            _ => RunFilter::default(),
        };
        let phrase = Vec::from_iter((0..rng.usize(1..3)).map(|_| rng.choice(VOCABULARY).unwrap()));
        let text = words(&phrase.join(" ").to_uppercase());
        let answers = |catalog: &Catalog| {
            [
                format!("{:?}", catalog.search(&asker, &filter, &text, &ALL).unwrap()),
                format!("{:?}", catalog.runs(&asker, &filter, &ALL).unwrap()),
                format!(
                    "{:?}",
                    catalog.usage(&asker, &filter, &by(&["day", "model"], "UTC0"), &ALL).unwrap()
                ),
                format!("{:?}", catalog.failures(&asker, &filter, &ALL).unwrap()),
            ]
        };
        for (cached, scanned) in answers(catalog).into_iter().zip(answers(&self.world.plain_scan()))
        {
            assert!(cached == scanned, "{cached}\nis not\n{scanned}");
        }
        let items = rng.usize(3..30);
        self.check_search(catalog, &phrase, items);
        self.check_summaries(catalog);
    }

    fn check_search(&self, catalog: &Catalog, phrase: &[&str], items: usize) {
        let mut found = Vec::new();
        let mut limit = PageLimit { items, ..ALL };
        loop {
            let text = words(&phrase.join(" ").to_uppercase());
            let page =
                catalog.search(&Asker::owner(), &RunFilter::default(), &text, &limit).unwrap();
            found.extend(page.matches.into_iter().map(|it| (it.stream, it.record.seq.unwrap())));
            limit.cursor = page.cursor;
            if limit.cursor.is_none() {
                break;
            }
        }
        let mut unexplained = BTreeSet::from_iter(found.iter().cloned());
        assert_eq!(unexplained.len(), found.len(), "a match came twice");
        for (which, stream) in self.streams.iter().filter(|(_, it)| !it.mark.is_empty()) {
            let first_seq = self.world.store.info(&name(which)).unwrap().snapshot.first_seq;
            for Written { seqs, words } in &stream.lines {
                let matches = seqs
                    .iter()
                    .filter(|&&seq| unexplained.remove(&(which.to_string(), seq)))
                    .count();
                let is_cut = seqs[0] < first_seq && seqs[seqs.len() - 1] >= first_seq;
                let holds =
                    seqs[0] >= first_seq && words.windows(phrase.len()).any(|it| it == phrase);
                assert!(
                    is_cut || matches == usize::from(holds),
                    "{phrase:?} in {which} {seqs:?} {words:?}"
                );
            }
        }
        assert!(unexplained.is_empty(), "{phrase:?} at {unexplained:?}");
    }

    fn check_summaries(&self, catalog: &Catalog) {
        let (asker, filter) = (Asker::owner(), RunFilter::default());
        let (mut tokens, mut cost) = (0, 0.0);
        for run in catalog.runs(&asker, &filter, &ALL).unwrap().runs {
            let at = [run.first_seq, run.last_seq][self.count as usize % 2];
            let summary = json!(self.world.summary(&run.stream, Some(at)).unwrap());
            for (key, value) in json!(run).as_object().unwrap() {
                if !["labels", "repo", "branch", "cause"].contains(&key.as_str()) {
                    assert_eq!(*value, summary[key], "{key} of {run:?}");
                }
            }
            tokens += summary["output_tokens"].as_u64().unwrap_or(0);
            cost += summary["cost_usd"].as_f64().unwrap_or(0.0);
        }
        let total =
            catalog.usage(&asker, &filter, &by(&["hour"], "UTC0"), &ALL).unwrap().total.spent;
        assert_eq!(total.output_tokens.unwrap_or(0), tokens);
        assert!((total.cost_usd.unwrap_or(0.0) - cost).abs() < 1e-6);
    }
}

/// Takes room, so that retention drops records, with nothing that a scan must read.
fn fill(writer: &Writer) {
    for len in [100_000, 0].repeat(3) {
        let (key, mut batch) = (CheckpointKey::Source(b"filler".into()), Batch::default());
        assert!(batch.set_checkpoint(Checkpoint { key, value: vec![1; len], block_seq: None }));
        writer.appender.append(&Encoder::fast().encode(&batch)).unwrap();
    }
}

#[test]
fn every_answer_is_that_of_a_plain_scan() {
    let seeds = std::env::var("MODEL_SEEDS").unwrap_or("0..4".into());
    let (first, end) = seeds.split_once("..").unwrap();
    let mut trims = 0;
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        let (world, rng) = (World::new(), Rng::with_seed(seed));
        let mut history = History { world, rng, streams: BTreeMap::new(), count: 0 };
        let run = std::panic::AssertUnwindSafe(|| {
            for _ in 0..50 {
                history.step();
                history.check();
                let info = history.world.store.info(&name("a"));
                trims += u64::from(info.is_ok_and(|it| it.snapshot.first_seq > 1));
            }
        });
        assert!(std::panic::catch_unwind(run).is_ok(), "seed {seed}");
    }
    assert!(trims > 0, "retention was never tried");
}
