//! The order in which lines get room. A digest shows as many as fit, from the front.

use std::collections::HashSet;

use super::lines::DigestLine;
use super::{Digest, weight};

/// How the start, the end and the findings share the room while each has lines left.
const SHARES: [usize; 3] = [2, 3, 5];

impl Digest {
    /// The lines, and how many of the first must be shown even if they have to be shortened.
    pub(super) fn by_priority(&self) -> (Vec<&DigestLine>, usize) {
        let (mut order, mut taken) = (Vec::new(), HashSet::new());
        let mut last_words: Vec<_> = self.last_words.iter().flatten().collect();
        last_words.sort_by_key(|line| std::cmp::Reverse(line.index));
        for line in last_words.into_iter().chain(self.end.back()) {
            if taken.insert(line.index) {
                order.push(&**line);
            }
        }
        let essential = order.len();

        let mut queues = [
            self.start.iter().map(|line| &**line).collect::<Vec<_>>().into_iter(),
            self.end.iter().rev().map(|line| &**line).collect::<Vec<_>>().into_iter(),
            self.findings_by_priority().into_iter(),
        ];
        let mut spent = [0; 3];
        loop {
            let open = (0..3).rev().filter(|&queue| queues[queue].len() > 0);
            let Some(next) = open.min_by_key(|&queue| spent[queue] / SHARES[queue]) else { break };
            if let Some(line) = queues[next].next().filter(|line| taken.insert(line.index)) {
                spent[next] += weight(line, self.budget);
                order.push(line);
            }
        }
        (order, essential)
    }

    /// Context costs rank by its distance. What follows a failure usually explains it.
    fn findings_by_priority(&self) -> Vec<&DigestLine> {
        let mut lines = Vec::new();
        for (rank, finding) in self.findings.ranked() {
            lines.push((rank, &*finding.line));
            lines
                .extend((1..).zip(&finding.after).map(|(n, line)| (rank + n * n / 2 + 1, &**line)));
            lines.extend((1..).zip(&finding.before).map(|(n, line)| (rank + n * n * 3, &**line)));
        }
        lines.sort_by_key(|&(rank, line)| (rank, line.index));
        lines.into_iter().map(|(_, line)| line).collect()
    }
}
