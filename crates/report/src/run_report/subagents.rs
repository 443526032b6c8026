//! Each subagent's work in one piece, and its place in the conversation.
//!
//! A subagent belongs to the call that has its id, or that was given its first prompt. One that
//! belongs to no call of the agent's own stands where its work begins.

use std::collections::{HashMap, VecDeque};
use std::io::{self, Write};

use tailspool_common::{Recent, clip, key_of};
use tailspool_parse::agents::Tokens;

use super::entry::{Body, Call, Entry, Moment};
use super::spool::{Spool, Spooled};

/// Any more count as one.
const MAX_SUBAGENTS: usize = 4096;
const MAX_PROMPT_BYTES: usize = 400;

#[derive(Default)]
pub(super) struct Subagent {
    pub id: String,
    pub start: Moment,
    /// The start of its first.
    pub prompt: String,
    /// Those that were laid out.
    pub entries: u64,
    pub calls: u64,
    pub failed_calls: u64,
    pub model: Option<String>,
    pub tokens: Tokens,
    prompt_key: Option<u64>,
    text: Spooled,
    is_placed: bool,
}

pub(super) struct Subagents {
    pub all: Vec<Subagent>,
    indices: HashMap<u64, usize>,
    spool: Spool,
    /// The ids and the arguments of the agent's own calls.
    mentioned: Recent<(), 200_000>,
    /// By what their call will mention.
    called: HashMap<u64, VecDeque<usize>>,
    uncalled: VecDeque<usize>,
}

impl Subagents {
    pub fn new() -> Self {
        let (all, indices, mentioned, called, uncalled) = Default::default();
        Self { all, indices, spool: Spool::new(), mentioned, called, uncalled }
    }

    /// Takes every entry of the run. `lay_out` is given a subagent's, and how many it has laid out
    /// before for that subagent.
    pub fn take(
        &mut self,
        entry: &Entry,
        lay_out: impl FnOnce(&Entry, u64) -> Vec<u8>,
    ) -> io::Result<()> {
        let Some(id) = &entry.subagent else {
            entry.calls().iter().flat_map(mentions).for_each(|key| _ = self.mentioned.is_new(key));
            return Ok(());
        };
        if self.all.len() < MAX_SUBAGENTS && !self.indices.contains_key(&id.key) {
            self.indices.insert(id.key, self.all.len());
            self.all.push(Subagent {
                id: id.id.clone(),
                start: entry.moment,
                ..Subagent::default()
            });
        }
        let index = self.indices.get(&id.key).map_or(MAX_SUBAGENTS - 1, |index| *index);
        let subagent = &mut self.all[index];
        subagent.count(entry);
        let text = lay_out(entry, subagent.entries);
        if text.is_empty() {
            return Ok(());
        }
        subagent.entries += 1;
        self.spool.append(&mut subagent.text, &text)
    }

    /// Once it has taken them all.
    pub fn find_places(&mut self) {
        for (index, subagent) in self.all.iter().enumerate().filter(|(_, it)| it.entries > 0) {
            let mut keys = [key_of(&*subagent.id)].into_iter().chain(subagent.prompt_key);
            let is_known = |key: &u64| *key != key_of("") && self.mentioned.get_mut(*key).is_some();
            match keys.find(is_known) {
                Some(key) => self.called.entry(key).or_default().push_back(index),
                None => self.uncalled.push_back(index),
            }
        }
    }

    /// This and the next two give each subagent once.
    pub fn started_by(&mut self, call: &Call) -> Option<usize> {
        if self.called.is_empty() {
            return None;
        }
        let index = mentions(call).find_map(|key| self.called.get_mut(&key)?.pop_front())?;
        self.all[index].is_placed = true;
        Some(index)
    }

    pub fn next_before(&mut self, seq: u64) -> Option<usize> {
        let index = self.uncalled.pop_front_if(|index| self.all[*index].start.seq < seq)?;
        self.all[index].is_placed = true;
        Some(index)
    }

    pub fn unplaced(&self) -> Vec<usize> {
        let is_left = |&index: &usize| !self.all[index].is_placed && self.all[index].entries > 0;
        (0..self.all.len()).filter(is_left).collect()
    }

    /// Writes what was laid out for it.
    pub fn copy(&mut self, index: usize, out: &mut dyn Write) -> io::Result<()> {
        self.spool.copy(self.all[index].text, out)
    }
}

impl Subagent {
    fn count(&mut self, entry: &Entry) {
        match &entry.body {
            Body::Prompt(text) if self.prompt_key.is_none() => {
                self.prompt_key = Some(key_of(text.trim()));
                self.prompt = clip(text.trim(), MAX_PROMPT_BYTES).into();
            }
            Body::Answer(answer) => {
                self.calls += answer.calls.len() as u64;
                self.failed_calls +=
                    answer.calls.iter().filter(|it| it.has_failed()).count() as u64;
                for usage in &answer.usage {
                    self.tokens = self.tokens.plus(usage.tokens);
                    self.model = self.model.take().or(usage.model.clone());
                }
            }
            _ => {}
        }
    }
}

fn mentions(call: &Call) -> impl Iterator<Item = u64> {
    let texts = call.arguments().members().filter(|(_, value)| value.is_string());
    let arguments = texts.map(|(_, value)| key_of(value.string().trim()));
    [key_of(&*call.id), key_of(call.input.trim())].into_iter().chain(arguments)
}
