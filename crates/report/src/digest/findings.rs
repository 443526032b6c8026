//! The lines that tell of failure, with their context, in bounded memory.
//!
//! A flood of one complaint must not push out another. So lines that begin alike form a family, each
//! family keeps only a few, and of too many families the earliest and the latest stay. Families compete
//! first with those whose sign has the same form, so that a flood of `error:` hides no panic.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use tailspool_parse::failure::{Severity, Sign, stable_words};

use super::lines::DigestLine;

const LINES_BEFORE: usize = 3;
const LINES_AFTER: usize = 8;
/// For each severity.
const FAMILIES: usize = 96;
const FAMILIES_OF_A_FORM: usize = 48;
/// Of a severity's families, and of the first of each form among them.
const RANKS: [(Severity, usize, usize); 3] =
    [(Severity::Failure, 0, 0), (Severity::Error, 12, 4), (Severity::Mention, 30, 30)];
const FAMILY_WORDS: usize = 2;
const FINDINGS_IN_A_FAMILY: usize = 16;
/// Of lines that differ only in their numbers.
const EXAMPLES: usize = 5;

pub(super) struct Finding {
    pub line: Arc<DigestLine>,
    /// Nearest first.
    pub before: Vec<Arc<DigestLine>>,
    pub after: Vec<Arc<DigestLine>>,
    /// How many lines are like it, itself included. Zero if an earlier finding counts them.
    pub alike: u64,
    likeness: u64,
}

struct Family {
    key: u64,
    form: u64,
    findings: Vec<Finding>,
}

#[derive(Default)]
pub(super) struct Findings {
    /// By severity.
    families: [Vec<Family>; 3],
    /// The severity, family and place of each finding that still wants lines after it.
    hungry: Vec<(usize, u64, usize)>,
}

impl Findings {
    /// `recent` ends with the line before.
    pub fn consider(&mut self, line: &Arc<DigestLine>, recent: &VecDeque<Arc<DigestLine>>) {
        self.hungry.retain(|&(severity, key, place)| {
            let family = self.families[severity].iter_mut().find(|family| family.key == key);
            family.and_then(|family| family.findings.get_mut(place)).is_some_and(|finding| {
                finding.after.push(line.clone());
                finding.after.len() < LINES_AFTER
            })
        });
        let Some(Sign { severity, form }) = line.sign else { return };
        let gist = line.text.gist();
        let (key, likeness) = (hash_words(gist, FAMILY_WORDS) ^ form, hash_words(gist, usize::MAX));
        let findings = findings_of(&mut self.families[severity as usize], key, form);

        let (mut examples, mut seen) = (0, false);
        for finding in findings.iter_mut().filter(|finding| finding.likeness == likeness) {
            finding.alike += if examples == 0 { line.count } else { 0 };
            examples += 1;
            seen |= finding.line.text.gist() == gist;
        }
        // Further examples leave half of the room to lines that say something else.
        let room = if examples == 0 { FINDINGS_IN_A_FAMILY } else { FINDINGS_IN_A_FAMILY / 2 };
        if seen || examples >= EXAMPLES || findings.len() >= room {
            return;
        }
        self.hungry.push((severity as usize, key, findings.len()));
        findings.push(Finding {
            line: line.clone(),
            before: recent.iter().rev().take(LINES_BEFORE).cloned().collect(),
            after: Vec::new(),
            alike: if examples == 0 { line.count } else { 0 },
            likeness,
        });
    }

    /// Each finding with its rank: the lower, the sooner it deserves room.
    pub fn ranked(&self) -> Vec<(usize, &Finding)> {
        let mut ranked = Vec::new();
        for (severity, usual, first_of_form) in RANKS {
            let mut by_form: Vec<Vec<&Family>> = Vec::new();
            for family in &self.families[severity as usize] {
                match by_form.iter_mut().find(|kin| kin[0].form == family.form) {
                    Some(kin) => kin.push(family),
                    None => by_form.push(vec![family]),
                }
            }
            let families = with_depth(&by_form).flat_map(|(form_depth, kin)| {
                with_depth(kin).map(move |(depth, family)| {
                    let base = if depth == 0 { first_of_form } else { usual };
                    (base + (form_depth + depth) / 2, family)
                })
            });
            for (rank, family) in families {
                for (nth, finding) in family.findings.iter().enumerate() {
                    let example = if finding.alike == 0 { 6 } else { 0 };
                    ranked.push((rank + 2 * nth + example, finding));
                }
            }
        }
        ranked
    }
}

/// The first failure is often the cause, and the last the verdict.
fn with_depth<T>(items: &[T]) -> impl Iterator<Item = (usize, &T)> {
    items.iter().enumerate().map(|(place, item)| (place.min(2 * (items.len() - place)), item))
}

fn findings_of(families: &mut Vec<Family>, key: u64, form: u64) -> &mut Vec<Finding> {
    let place = families.iter().position(|family| family.key == key).unwrap_or_else(|| {
        let kin: Vec<_> = (0..families.len()).filter(|&at| families[at].form == form).collect();
        if kin.len() == FAMILIES_OF_A_FORM || families.len() == FAMILIES {
            // Past the earliest three quarters.
            let among_kin = kin.get(kin.len() * 3 / 4).filter(|_| kin.len() >= 4);
            families.remove(among_kin.copied().unwrap_or(families.len() * 3 / 4));
        }
        families.push(Family { key, form, findings: Vec::new() });
        families.len() - 1
    });
    &mut families[place].findings
}

/// Times, counts and ids do not make a line new, and a test's name is several words.
fn hash_words(text: &str, count: usize) -> u64 {
    let mut hasher = DefaultHasher::new();
    let words = text.split(['_', '-']).flat_map(stable_words);
    words.take(count).for_each(|word| word.hash(&mut hasher));
    hasher.finish()
}
