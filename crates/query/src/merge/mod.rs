//! Several streams as one, by the time of their next items. Each keeps its own order, a tie goes to
//! the stream that was named first, and a gap that a reader found comes before everything.
//!
//! An item costs the logarithm of the number of streams. Only [`MAX_ACTIVE`] readers hold files and
//! whole blocks; the others are [suspended](Reader::suspend), and share [`BUFFER_BYTES`].

use std::cmp::Reverse;
use std::collections::binary_heap::PeekMut;
use std::collections::{BTreeSet, BinaryHeap, VecDeque};

use tailspool_journal::{Micros, StreamName};

use crate::{Error, Item, Reader, Result};

/// A reader of a directory holds two descriptors, and a search up to four.
const MAX_ACTIVE: usize = 32;
const BUFFER_BYTES: usize = 32 << 20;
/// A server's reader may get more without a refresh. So that another's flood does not hide that,
/// readers that ran dry are asked again after this many items for each stream.
const ITEMS_BETWEEN_POLLS: usize = 256;

pub struct Merge {
    inputs: Vec<MergeInput>,
    /// The inputs that are not suspended, the longest active first.
    active: VecDeque<usize>,
}

struct MergeInput {
    name: StreamName,
    /// None until the stream has been found.
    reader: Option<Box<dyn Reader>>,
    is_active: bool,
    /// The stream was not there at the last refresh.
    is_missing: bool,
}

impl Merge {
    /// Opens nothing yet. A name that repeats counts once.
    pub fn new(names: impl IntoIterator<Item = StreamName>) -> Self {
        let mut seen = BTreeSet::new();
        let names = names.into_iter().filter(|name| seen.insert(name.clone()));
        let inputs = names.map(|name| MergeInput {
            name,
            reader: None,
            is_active: false,
            is_missing: false,
        });
        Self { inputs: inputs.collect(), active: VecDeque::new() }
    }

    /// Adds streams that have appeared since, all of whose records are new. Known ones are passed over.
    pub fn add_new(&mut self, names: Vec<StreamName>) {
        if names.is_empty() {
            return;
        }
        let mut seen = BTreeSet::from_iter(self.inputs.iter().map(|input| input.name.clone()));
        for name in names.into_iter().filter(|name| seen.insert(name.clone())) {
            self.inputs.push(MergeInput { name, reader: None, is_active: false, is_missing: true });
        }
    }

    pub fn stream_count(&self) -> usize {
        self.inputs.len()
    }

    /// What each reader may keep of records that are not yet due, among so many streams.
    pub fn buffer_share(stream_count: usize) -> usize {
        BUFFER_BYTES / stream_count.max(1)
    }

    /// Opens the streams that are not open yet, and takes in what the others have gained. `open` is
    /// told whether the stream was waited for, in which case all that it holds is new.
    ///
    /// With `on_missing`, a stream that is not there is waited for, and is reported when it goes.
    pub fn refresh(
        &mut self,
        open: impl Fn(&StreamName, bool) -> Result<Box<dyn Reader>>,
        on_missing: Option<&dyn Fn(&StreamName)>,
    ) -> Result<()> {
        for index in 0..self.inputs.len() {
            let input = self.activate(index);
            let refreshed = match &mut input.reader {
                Some(reader) => reader.refresh(),
                None => open(&input.name, input.is_missing).map(|it| input.reader = Some(it)),
            };
            let was_missing = std::mem::take(&mut input.is_missing);
            match (refreshed, on_missing) {
                (Err(error), Some(on_missing)) if error.is_not_found() => {
                    input.is_missing = true;
                    if !was_missing {
                        on_missing(&input.name);
                    }
                }
                (refreshed, _) => refreshed?,
            }
        }
        Ok(())
    }

    /// Hands `take` the reader whose item is next, until all are at their ends. It returns true if
    /// it has moved past an item and wants another.
    #[inline]
    pub fn drain<E: From<Error>>(
        &mut self,
        mut take: impl FnMut(&StreamName, &mut dyn Reader) -> std::result::Result<bool, E>,
    ) -> std::result::Result<(), E> {
        if let [MergeInput { name, reader: Some(reader), .. }] = &mut self.inputs[..] {
            while take(name, &mut **reader)? {}
            return Ok(());
        }
        let mut heap = BinaryHeap::new();
        let mut dry = Vec::from_iter(0..self.inputs.len());
        loop {
            for index in std::mem::take(&mut dry) {
                match self.next_time(index)? {
                    Some(time) => heap.push(Reverse((time, index))),
                    None => dry.push(index),
                }
            }
            for _ in 0..ITEMS_BETWEEN_POLLS * self.inputs.len().max(1) {
                let Some(mut earliest) = heap.peek_mut() else { return Ok(()) };
                let Reverse((_, index)) = *earliest;
                if let MergeInput { name, reader: Some(reader), .. } = self.activate(index)
                    && !take(name, &mut **reader)?
                {
                    return Ok(());
                }
                match self.next_time(index)? {
                    Some(time) => *earliest = Reverse((time, index)),
                    None => dry.push(PeekMut::pop(earliest).0.1),
                }
            }
        }
    }

    /// Of the streams that have been found.
    pub fn readers(&self) -> impl Iterator<Item = (&StreamName, &dyn Reader)> {
        self.inputs.iter().filter_map(|input| Some((&input.name, input.reader.as_deref()?)))
    }

    /// Whether every stream has been found, and none will gain more.
    pub fn have_all_exited(&self) -> bool {
        self.inputs.iter().all(|input| {
            let reader = input.reader.as_ref();
            reader.is_some_and(|it| input.is_missing || !(it.is_live() || it.is_paused()))
        })
    }

    fn next_time(&mut self, index: usize) -> Result<Option<Micros>> {
        let Some(reader) = &mut self.activate(index).reader else { return Ok(None) };
        Ok(reader.peek()?.map(|item| match item {
            Item::Record(entry) => entry.record.time,
            Item::Gap(_) | Item::Withheld(_) => Micros::MIN,
        }))
    }

    /// Every use of a reader that may open files goes through here.
    fn activate(&mut self, index: usize) -> &mut MergeInput {
        if !std::mem::replace(&mut self.inputs[index].is_active, true) {
            self.active.push_back(index);
        }
        if self.active.len() > MAX_ACTIVE
            && let Some(oldest) = self.active.pop_front()
        {
            let share = Self::buffer_share(self.inputs.len());
            let oldest = &mut self.inputs[oldest];
            oldest.is_active = false;
            oldest.reader.iter_mut().for_each(|reader| reader.suspend(share));
        }
        &mut self.inputs[index]
    }
}

#[cfg(test)]
mod tests;
