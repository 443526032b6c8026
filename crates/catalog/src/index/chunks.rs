//! Cuts a run into chunks, and notes the words of each. The cuts depend on the records alone, so they
//! are the same whenever and in how many steps a run is read.

use foldhash::HashSet;
use tailspool_journal::Micros;
use tailspool_query::{SequencedRecord, find_visible};

use super::word_filter::filter_of;
use crate::entry::{Blob, Chunk, spanning};
use crate::lines::{Line, LineJoiner};
use crate::words::find_word;

/// A search reads a chunk whole, and each chunk notes the common words again.
const CHUNK_BYTES: usize = if cfg!(test) { 2000 } else { 4 << 20 };
/// What a record counts for beside its text, which bounds the matches in a chunk.
const RECORD_BYTES: usize = 64;
const MAX_WORDS: usize = 1 << 20;
/// More would double the index of a logger's records, to spare a search that is quick on them anyway.
const MAX_PUBLIC_WORDS: usize = 2000;

pub(super) struct Chunker {
    sealed: Vec<Chunk>,
    has_words: bool,
    first_seq: u64,
    times: Option<(Micros, Micros)>,
    bytes: usize,
    is_public: bool,
    all: Words,
    public: Words,
}

struct Words {
    lines: LineJoiner,
    /// None if they are not wanted, or too many.
    hashes: Option<HashSet<u64>>,
    max: usize,
}

impl Chunker {
    /// Passes over the records before `first_seq`, which `sealed` holds.
    pub fn new(sealed: Vec<Chunk>, first_seq: u64, has_words: bool) -> Self {
        let words = |max| Words {
            lines: LineJoiner::default(),
            hashes: has_words.then(HashSet::default),
            max,
        };
        let (all, public) = (words(MAX_WORDS), words(MAX_PUBLIC_WORDS));
        Self { sealed, has_words, first_seq, times: None, bytes: 0, is_public: true, all, public }
    }

    /// `public` is what is left of the record for those who may not see content.
    #[inline]
    pub fn push(&mut self, entry: &SequencedRecord<'_>, public: Option<&SequencedRecord<'_>>) {
        let SequencedRecord { seq, ref record, .. } = *entry;
        if seq < self.first_seq {
            return;
        }
        if self.bytes >= CHUNK_BYTES && self.all.lines.is_idle() {
            *self = Self::new(self.chunks(), seq, self.has_words);
        }
        let time = (record.time, record.time);
        self.times = Some(spanning(self.times.unwrap_or(time), time));
        let fields: usize =
            record.fields().iter().map(|(key, value)| key.len() + value.len()).sum();
        self.bytes += RECORD_BYTES + record.text.len() + fields;
        self.is_public &=
            public.is_some_and(|it| it.record.fields().len() == record.fields().len());
        self.all.push(entry);
        if let Some(entry) = public.filter(|_| self.public.hashes.is_some()) {
            self.public.push(entry);
        }
    }

    /// The last may yet grow.
    pub fn chunks(&self) -> Vec<Chunk> {
        let open = self.times.map(|times| Chunk {
            first_seq: self.first_seq,
            times,
            words: self.all.filter(),
            is_public: self.is_public,
            public_words: (!self.is_public).then(|| self.public.filter()).flatten(),
        });
        self.sealed.iter().cloned().chain(open).collect()
    }

    /// About what it takes in memory.
    pub fn size(&self) -> usize {
        let filters: usize = self.sealed.iter().flat_map(|it| &it.words).map(|it| it.len).sum();
        filters + self.all.hashes.as_ref().map_or(0, |hashes| hashes.capacity() * 10)
    }
}

impl Words {
    #[inline]
    fn push(&mut self, entry: &SequencedRecord<'_>) {
        self.lines.push(entry, &mut |line| {
            self.hashes.iter_mut().for_each(|hashes| add_words(hashes, &line));
            self.hashes.take_if(|hashes| hashes.len() > self.max);
        });
    }

    fn filter(&self) -> Option<Blob> {
        let hashes = self.hashes.as_ref()?;
        if self.lines.is_idle() {
            return Some(filter_of(hashes.iter().copied()));
        }
        let mut hashes = hashes.clone();
        self.lines.finish(&mut |line| add_words(&mut hashes, &line));
        Some(filter_of(hashes.into_iter()))
    }
}

fn add_words(hashes: &mut HashSet<u64>, line: &Line<'_>) {
    find_visible(line.text, line.head.is_json, line.detail, &mut |text| {
        find_word(text, |_, hash| {
            hashes.insert(hash);
            None::<()>
        })
    });
}
