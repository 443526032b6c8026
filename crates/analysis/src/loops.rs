//! Loops: the same call with the same result, or a short cycle of such, again and again.
//!
//! Each agent and each subagent is judged apart. A false alarm may end an agent that works, so
//! whatever cannot be compared is taken for progress, and a slow round for polling.

use std::collections::VecDeque;
use std::time::Duration;

use tailspool_common::{Recent, key_of};
use tailspool_journal::Micros;
use tailspool_parse::json::Text;
use tailspool_parse::repetition::is_repeated;

use crate::quote::brief;
use crate::summary::{Loop, MAX_ITEMS};

/// So many rounds make a loop that is told of without being asked for.
pub const LOOP_ROUNDS: u64 = 5;
const MAX_CYCLE: usize = 5;
const MAX_WORKERS: usize = 64;
const MAX_OPEN_CALLS: usize = 4096;
/// Of a longer result, the start and the end are compared.
const MAX_RESULT_BYTES: usize = 16 << 10;
const MAX_INPUT_BYTES: usize = 120;

/// A round is polling if it waits so long on purpose,
const POLL_WAIT: Duration = Duration::from_secs(2);
/// or if its calls are so far apart: further if one fails, since few loops are free of failures.
const POLL_INTERVAL: Duration = Duration::from_secs(10);
const FAILING_POLL_INTERVAL: Duration = Duration::from_secs(30);

pub(crate) struct Call<'a> {
    /// Tells the agent and each of its subagents apart.
    pub worker: u64,
    pub is_subagents: bool,
    pub seq: u64,
    pub name: &'a str,
    pub input: &'a Text<'a>,
    pub arguments: Option<u64>,
    /// As its command says.
    pub sleep: Duration,
    pub is_waiting_tool: bool,
}

pub(crate) struct CallResult<'a> {
    pub seq: u64,
    pub time: Micros,
    pub failed: bool,
    pub text: &'a Text<'a>,
    pub attachments: u64,
}

#[derive(Clone)]
struct OpenCall {
    worker: u64,
    is_subagents: bool,
    seq: u64,
    label: String,
    key: Option<u64>,
    sleeps: bool,
    is_waiting_tool: bool,
}

/// A call that has ended.
#[derive(Clone)]
struct Step {
    call: OpenCall,
    time: Micros,
    failed: bool,
    attachments: u64,
    text: Text<'static>,
    /// Among a worker's latest steps, those that repeat each other share it.
    likeness: u64,
}

#[derive(Clone, Default)]
struct Worker {
    /// The latest first.
    steps: VecDeque<Step>,
    count: u64,
    /// For each length of cycle, how many steps in a row have equalled the one that far back, and the
    /// record at which the first round began.
    streaks: [(u64, u64); MAX_CYCLE],
}

#[derive(Clone, Default)]
pub(crate) struct Loops {
    workers: Recent<Worker, MAX_WORKERS>,
    open: Recent<OpenCall, MAX_OPEN_CALLS>,
    /// Of this attempt, however short.
    longest: Option<Loop>,
}

/// The loops that are told of, in the order in which they began.
#[derive(Clone, Default)]
pub(crate) struct LoopList {
    pub loops: Vec<Loop>,
    pub dropped: u64,
}

impl Loops {
    pub fn longest(&self) -> Option<&Loop> {
        self.longest.as_ref()
    }

    /// What a worker does after a new prompt repeats nothing of before.
    pub fn take_prompt(&mut self, worker: u64) {
        self.workers.remove(worker);
    }

    pub fn take_call(&mut self, id: &Text<'_>, call: &Call<'_>) {
        let Call { worker, is_subagents, seq, name, is_waiting_tool, .. } = *call;
        let open = OpenCall {
            worker,
            is_subagents,
            seq,
            label: [name, " ", &call.input.decode(MAX_INPUT_BYTES)].concat(),
            key: call.arguments.map(|arguments| key_of((name, arguments))),
            sleeps: call.sleep >= POLL_WAIT,
            is_waiting_tool,
        };
        let key = key_of(id.as_written());
        self.open.remove(key);
        self.open.insert(key, open, 1);
    }

    pub fn take_result(&mut self, id: &Text<'_>, result: &CallResult<'_>, list: &mut LoopList) {
        let Some(call) = self.open.remove(key_of(id.as_written())) else { return };
        let worker = self.workers.get_or_default(call.worker);
        let CallResult { seq, time, failed, attachments, text } = *result;
        worker.push(Step { call, time, failed, attachments, text: kept(text), likeness: 0 });
        let Some(found) = worker.current_loop(seq) else { return };
        if found.count >= LOOP_ROUNDS {
            list.put(found.clone());
        }
        if self.longest.as_ref().is_none_or(|longest| found.count > longest.count) {
            self.longest = Some(found);
        }
    }
}

impl Worker {
    fn push(&mut self, mut step: Step) {
        let repeated = self.steps.iter().find(|earlier| earlier.is_same_as(&step));
        step.likeness = repeated.map_or(self.count, |earlier| earlier.likeness);
        self.count += 1;
        for (back, (streak, began)) in self.streaks.iter_mut().enumerate() {
            let earlier = self.steps.get(back).filter(|earlier| earlier.likeness == step.likeness);
            match earlier.filter(|earlier| !is_polling(self.steps.range(..=back), earlier, &step)) {
                Some(earlier) if *streak == 0 => (*streak, *began) = (1, earlier.call.seq),
                Some(_) => *streak += 1,
                None => *streak = 0,
            }
        }
        self.steps.truncate(MAX_CYCLE - 1);
        self.steps.push_front(step);
    }

    /// The shortest cycle with the most rounds, if the latest step has ended one.
    fn current_loop(&self, last_seq: u64) -> Option<Loop> {
        let rounds =
            |(length, (streak, began)): (u64, &(u64, u64))| (streak / length + 1, length, *began);
        let cycles = (1..).zip(&self.streaks).map(rounds);
        let (count, length, seq) = cycles.min_by_key(|&(count, ..)| std::cmp::Reverse(count))?;
        let streak = self.streaks[length as usize - 1].0;
        if count < 2 || !streak.is_multiple_of(length) {
            return None;
        }
        let round = self.steps.range(..length as usize).rev();
        let calls =
            round.map(|step| brief(step.call.label.trim_end(), 2 * MAX_INPUT_BYTES)).collect();
        Some(Loop { calls, count, subagent: self.steps[0].call.is_subagents, seq, last_seq })
    }
}

impl Step {
    fn is_same_as(&self, other: &Self) -> bool {
        let decoded = |it: &Self| it.text.decode(usize::MAX);
        self.call.key.is_some()
            && self.call.key == other.call.key
            && (self.failed, self.attachments) == (other.failed, other.attachments)
            && (self.text == other.text || is_repeated(&decoded(self), &decoded(other)))
    }
}

fn is_polling<'a>(
    round: impl ExactSizeIterator<Item = &'a Step> + Clone,
    earlier: &Step,
    again: &Step,
) -> bool {
    let took = Duration::from_micros(again.time.saturating_sub(earlier.time).max(0).unsigned_abs());
    let has = |is_so: fn(&Step) -> bool| round.clone().any(is_so);
    let interval = if has(|step| step.failed) { FAILING_POLL_INTERVAL } else { POLL_INTERVAL };
    has(|step| step.call.sleeps)
        || took >= POLL_WAIT && has(|step| step.call.is_waiting_tool)
        || took >= interval * round.len() as u32
}

fn kept(text: &Text<'_>) -> Text<'static> {
    if text.as_written().len() <= MAX_RESULT_BYTES {
        return text.clone().into_owned();
    }
    // Whole lines, so that a time of another length moves neither cut.
    let whole = text.decode(usize::MAX);
    let unended = whole.strip_suffix('\n').unwrap_or(&whole);
    let lines = memchr::memchr_iter(b'\n', unended.as_bytes()).count() + 1;
    let mut ends = String::new();
    for line in whole.lines().take(50).chain(whole.lines().rev().take(50)) {
        let (start, end) = line.split_at(line.floor_char_boundary(MAX_RESULT_BYTES / 200));
        let end = &end[end.ceil_char_boundary(end.len().saturating_sub(MAX_RESULT_BYTES / 200))..];
        ends.extend([start, end, "\n"]);
    }
    format!("{lines} lines\n{ends}").into()
}

impl LoopList {
    /// A loop that has grown takes the place of what was known of it.
    pub fn put(&mut self, found: Loop) {
        if let Some(known) = self.loops.iter_mut().rev().find(|known| known.seq == found.seq) {
            *known = found;
        } else {
            self.push(found);
        }
    }

    pub fn push(&mut self, found: Loop) {
        if self.loops.len() == MAX_ITEMS {
            self.loops.remove(0);
            self.dropped += 1;
        }
        self.loops.push(found);
    }
}
