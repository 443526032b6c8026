use tailspool_journal::{Batch, Decoder, FileStore, Role, Seek, Store, StreamName, WriterOptions};
use tailspool_mask::Rules;

use super::*;

pub(super) struct Rig {
    _dir: tempfile::TempDir,
    pub store: FileStore,
    name: StreamName,
}

impl Rig {
    pub fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        Self { store: FileStore::new(dir.path()), _dir: dir, name: "s".parse().unwrap() }
    }

    pub fn destination(&self) -> Arc<Destination> {
        let options = WriterOptions { role: Role::Resumable, ..WriterOptions::default() };
        let rules = Arc::new(Rules::builtin());
        Destination::open(&self.store, &self.name, options, rules).unwrap()
    }

    fn importer(&self) -> Importer {
        Importer::new(self.destination(), Some(CheckpointKey::Source(b"k".to_vec()))).unwrap()
    }

    /// Joined by their links.
    pub fn lines(&self) -> Vec<String> {
        let (mut reader, mut batch) = (self.store.open_reader(&self.name), Batch::default());
        reader.snapshot().unwrap();
        let (mut lines, mut line_of) = (Vec::<String>::new(), vec![0]);
        while let Some(block) = reader.block(Seek::From(line_of.len() as u64)).unwrap() {
            assert!(Decoder::default().decode(&block, &mut batch));
            for record in batch.records() {
                let earlier = record.continues(line_of.len() as u64);
                let line = earlier.map_or(lines.len(), |seq| line_of[seq as usize]);
                lines.resize(lines.len().max(line + 1), String::new());
                lines[line].push_str(str::from_utf8(record.text).unwrap());
                line_of.push(line);
            }
        }
        lines
    }
}

fn position(index: usize) -> Vec<u8> {
    index.to_le_bytes().into()
}

#[test]
fn importers_that_are_dropped_anywhere_store_each_line_once() {
    let mut rng = fastrand::Rng::with_seed(1);
    let texts = Vec::from_iter((0..3000).map(|number| match rng.u32(..200) {
        0 => format!("{number} {}", "é ".repeat(rng.usize(..300_000))),
        1 => format!("{number}\nand more"),
        _ => format!("{number} {}", "x ".repeat(rng.usize(..500))),
    }));
    let source = |index: usize| ["a", "b"][index / 7 % 2];
    let lines = texts.iter().enumerate();
    let records =
        Vec::from_iter(lines.map(|(i, text)| Imported::line(0, source(i), text.as_bytes())));
    let (rig, mut resumed) = (Rig::new(), 0);
    loop {
        let mut importer = rig.importer();
        let start =
            importer.position().map_or(0, |bytes| usize::from_le_bytes(bytes.try_into().unwrap()));
        resumed += usize::from(importer.blocks.progress.begun.is_some());
        if start == records.len() {
            assert_eq!(importer.span().unwrap().0, 1);
            break;
        }
        let end = (start + rng.usize(..100)).min(records.len());
        importer.push(&records[start..end], |index| position(start + index)).unwrap();
        if rng.u32(..4) == 0 {
            importer.commit(position(end)).unwrap();
        }
    }
    assert!(resumed > 0, "no importer began in the middle of a record");
    assert!(rig.lines() == texts);
}

#[test]
fn sources_that_take_turns_keep_their_order_and_are_masked_apart() {
    let mut rng = fastrand::Rng::with_seed(2);
    let secret = format!("ghp_{}", "a1B2".repeat(9));
    let texts = Vec::from_iter((0..20_000).map(|number| match rng.u32(..20) {
        0 => format!("{number} has {secret}"),
        1 => format!("{number}\nand more"),
        2 => String::new(),
        _ => format!("line {number}"),
    }));
    let mut source = || ["a", "b", "a", "a", "b", "c", "d", "e", "f"][rng.usize(..9)];
    let mut records =
        Vec::from_iter(texts.iter().map(|text| Imported::line(0, source(), text.as_bytes())));
    // Another source speaks in the middle of a secret.
    let (start, end) = secret.as_bytes().split_at(20);
    records.push(Imported { partial: true, ..Imported::line(0, "a", start) });
    records.extend([Imported::line(0, "b", b"between"), Imported::line(0, "a", end)]);

    let rig = Rig::new();
    let mut importer = rig.importer();
    importer.push(&records, position).unwrap();
    importer.commit(position(records.len())).unwrap();
    let masked = texts.iter().map(|text| text.replace(&secret, "[redacted:github]"));
    let mut stored = rig.lines();
    stored[texts.len()..].sort();
    assert!(
        stored.into_iter().eq(masked.chain(["[redacted:github]", "between"].map(String::from)))
    );
}

#[test]
fn a_secret_cut_by_a_restart_is_masked_once_the_importer_is_reminded() {
    let (rig, text) = (Rig::new(), format!("key ghp_{} end", "a1B2".repeat(9)));
    let (before, after) = text.as_bytes().split_at(20);
    let mut importer = rig.importer();
    let piece = Imported { partial: true, ..Imported::line(0, "a", before) };
    importer.push(&[piece], position).unwrap();
    importer.commit(position(1)).unwrap();
    drop(importer);

    let mut importer = rig.importer();
    importer.remind("a", before);
    importer.push(&[Imported::line(0, "a", after)], position).unwrap();
    importer.commit(position(2)).unwrap();
    assert_eq!(rig.lines(), [Rules::builtin().mask_str(&text)]);
    assert!(!rig.lines()[0].contains("a1B2"));
}

#[test]
fn settled_pieces_join_to_the_line_and_the_rest_of_a_secret_is_masked() {
    let rig = Rig::new();
    let mut importer = rig.importer();
    let (harmless, secret) = ("a ghost asks y/n", format!("ghp_{}", "a1B2".repeat(9)));
    let pieces = harmless.as_bytes().chunks(1).chain([&b" gh"[..], &secret.as_bytes()[2..]]);
    for text in pieces {
        let piece = Imported { partial: true, settle: true, ..Imported::line(0, "a", text) };
        importer.push(&[piece], position).unwrap();
    }
    importer.commit(position(1)).unwrap();
    assert_eq!(rig.lines(), [format!("{harmless} gh{}", Rules::builtin().mask_str(&secret))]);
}
