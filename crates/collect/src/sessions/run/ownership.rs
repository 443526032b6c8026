//! Whether a session is a process's, where nothing ties them but the directory and the time.
//!
//! It is if it got a prompt while the process lived and no rival could have given that. With rivals,
//! the prompt in the arguments, or the moment at which the session was made, must tell.

use tailspool_journal::Micros;

use crate::sessions::SECOND;

/// An agent that dates its session at its launch has done so by then.
pub(super) const LAUNCH_TIME: Micros = 30 * SECOND;

#[derive(Clone, Copy)]
pub(super) struct Claimant<'a> {
    pub started: Micros,
    pub ended: Option<Micros>,
    /// None if they are hidden.
    pub args: Option<&'a [String]>,
}

/// A session of the directory.
#[derive(Clone, Default)]
pub(super) struct Candidate {
    pub created: Micros,
    pub modified: Micros,
    /// Its first prompt since our process started: the time, and the letters and digits.
    pub prompt: Option<(Micros, String)>,
}

pub(super) struct Contest<'a> {
    pub ours: Claimant<'a>,
    pub rivals: &'a [Claimant<'a>],
    /// The other sessions of the directory.
    pub others: &'a [&'a Candidate],
    /// How many more times the run has started this agent.
    pub siblings: usize,
    pub dates_session_at_launch: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Owner {
    Ours,
    Another,
    Unsure,
}

/// Agents add quotes and spaces to the prompt that they were given.
pub(super) fn letters(text: &str) -> String {
    text.chars().filter(|c| c.is_alphanumeric()).collect()
}

impl Claimant<'_> {
    fn lived_at(&self, time: Micros) -> bool {
        self.started <= time && self.ended.is_none_or(|ended| time <= ended)
    }

    /// Whether the prompt is one of its arguments, or several in a row.
    fn asked(&self, candidate: &Candidate) -> bool {
        let Some((time, prompt)) = &candidate.prompt else { return false };
        let words = Vec::from_iter(self.args.unwrap_or_default().iter().map(|arg| letters(arg)));
        let spell_it = |words: &[String]| {
            let mut rest = Some(prompt.as_str());
            words.iter().any(|word| {
                rest = rest.and_then(|rest| rest.strip_prefix(word.as_str()));
                rest == Some("")
            })
        };
        self.lived_at(*time)
            && !prompt.is_empty()
            && (0..words.len()).any(|at| spell_it(&words[at..]))
    }
}

impl Contest<'_> {
    pub fn owner(&self, candidate: &Candidate) -> Owner {
        let prompted = candidate.prompt.as_ref().map(|(time, _)| *time);
        let Some(prompted) = prompted.filter(|&time| self.ours.lived_at(time)) else {
            return Owner::Another;
        };
        let began =
            if candidate.created >= self.ours.started { candidate.created } else { prompted };
        let could = |rival: &&Claimant<'_>| rival.started <= began && rival.lived_at(prompted);
        let rivals = Vec::from_iter(self.rivals.iter().filter(could));
        let we_asked = self.ours.asked(candidate);
        let rival_asked = rivals.iter().any(|rival| rival.asked(candidate));
        let asked_for = self.others.iter().find(|other| self.ours.asked(other));
        let we_asked_another = asked_for.is_some();

        if let Some(own) = asked_for.filter(|_| !we_asked) {
            let may_be_our_next = rivals.is_empty() && prompted > own.modified;
            return if may_be_our_next { Owner::Unsure } else { Owner::Another };
        }
        if rivals.is_empty() {
            let is_told_apart = we_asked && !we_asked_another;
            let is_sure = is_told_apart || !self.has_unseen_rival(candidate, prompted);
            return if is_sure { Owner::Ours } else { Owner::Unsure };
        }
        if rival_asked && !we_asked && self.ours.args.is_some() {
            return Owner::Another;
        }
        // A rival with hidden arguments may have the same prompt. Once our process has ended, its own
        // session would show beside that one.
        let is_only_one = self.ours.ended.is_some() && !we_asked_another;
        let are_rivals_known = rivals.iter().all(|rival| rival.args.is_some());
        if we_asked && !rival_asked && (are_rivals_known || is_only_one) {
            return Owner::Ours;
        }
        let dates_tell = self.dates_session_at_launch || we_asked;
        if dates_tell && self.is_made_at_launch(candidate, &rivals) {
            Owner::Ours
        } else {
            Owner::Unsure
        }
    }

    /// A process writes one session at a time, and asks what its arguments say once. If there are more
    /// such sessions than writers, one came and went between two looks, or is in another container.
    fn has_unseen_rival(&self, candidate: &Candidate, prompted: Micros) -> bool {
        let is_unexplained = |other: &&&Candidate| {
            other.prompt.as_ref().is_some_and(|&(time, _)| {
                let overlaps = time <= candidate.modified && prompted <= other.modified;
                let has_same_prompt = self.ours.asked(candidate) && self.ours.asked(other);
                (overlaps || has_same_prompt)
                    && !self.rivals.iter().any(|rival| rival.lived_at(time))
            })
        };
        self.others.iter().filter(is_unexplained).count() > self.siblings
    }

    /// Whether it alone was made as our process started, when each rival was past its own start.
    fn is_made_at_launch(&self, candidate: &Candidate, rivals: &[&Claimant<'_>]) -> bool {
        let started = self.ours.started;
        let at_launch = |it: &Candidate| (started..started + LAUNCH_TIME).contains(&it.created);
        let is_past_start = |rival: &&Claimant<'_>| {
            let is_its_own = |other: &&Candidate| (rival.started..started).contains(&other.created);
            rival.started < started - LAUNCH_TIME || self.others.iter().any(is_its_own)
        };
        at_launch(candidate)
            && !self.others.iter().any(|other| at_launch(other))
            && rivals.iter().all(is_past_start)
    }
}

#[cfg(test)]
mod tests {
    use super::Owner::{Another, Ours, Unsure};
    use super::*;

    /// When it starts and ends, in seconds, and its arguments.
    type Life = (Micros, Option<Micros>, Option<&'static str>);

    /// Of each session, by the seconds of its creation and of its prompt, and that prompt.
    fn owners(lives: &[Life], sessions: &[(Micros, Micros, &str)]) -> Vec<Owner> {
        let words = |args: &str| Vec::from_iter(args.split(' ').map(String::from));
        let args = Vec::from_iter(lives.iter().map(|life| life.2.map(words)));
        let claimants = Vec::from_iter(lives.iter().zip(&args).map(|(life, args)| Claimant {
            started: life.0 * SECOND,
            ended: life.1.map(|ended| ended * SECOND),
            args: args.as_deref(),
        }));
        let candidates =
            Vec::from_iter(sessions.iter().map(|&(created, prompted, text)| Candidate {
                created: created * SECOND,
                modified: (prompted + 1) * SECOND,
                prompt: Some((prompted * SECOND, letters(text))),
            }));
        let owner = |index: usize| {
            let mut others = Vec::from_iter(&candidates);
            let candidate = others.remove(index);
            let (ours, rivals) = (claimants[0], &claimants[1..]);
            Contest { ours, rivals, others: &others, siblings: 0, dates_session_at_launch: true }
                .owner(candidate)
        };
        (0..sessions.len()).map(owner).collect()
    }

    #[test]
    fn without_a_rival_a_session_is_ours_if_it_was_prompted_in_our_time() {
        let sessions =
            [(1, 2, "before"), (1, 101, "resumed"), (103, 104, "new"), (111, 112, "late")];
        assert_eq!(
            owners(&[(100, Some(110), Some(""))], &sessions),
            [Another, Ours, Ours, Another]
        );
    }

    #[test]
    fn two_that_start_together_are_told_apart_by_their_prompts_or_not_at_all() {
        let lives = [(100, None, Some("run fix it")), (100, None, Some("-p test"))];
        assert_eq!(
            owners(&lives, &[(101, 102, "\"fix it\""), (101, 102, "test")]),
            [Ours, Another]
        );
        let same = [(100, Some(110), Some("-p test")), (100, None, Some("-p test"))];
        assert_eq!(owners(&same, &[(101, 102, "test"), (101, 102, "test")]), [Unsure, Unsure]);
        assert_eq!(owners(&same, &[(101, 102, "test")]), [Unsure]);
    }

    #[test]
    fn two_sessions_written_at_once_betray_a_rival_that_was_not_seen() {
        let lives = [(100, None, Some("-p test"))];
        assert_eq!(owners(&lives, &[(101, 102, "test"), (101, 102, "test")]), [Unsure, Unsure]);
        assert_eq!(owners(&lives, &[(101, 102, "test"), (101, 102, "other")]), [Ours, Another]);
        assert_eq!(owners(&lives, &[(101, 102, "test"), (105, 106, "test")]), [Unsure, Unsure]);
    }

    #[test]
    fn beside_hidden_arguments_a_prompt_tells_only_at_our_end() {
        let session = (101, 102, "test");
        let lives = |ended| [(100, ended, Some("-p test")), (100, None, None)];
        assert_eq!(owners(&lives(None), &[session]), [Unsure]);
        assert_eq!(owners(&lives(Some(110)), &[session]), [Ours]);
        assert_eq!(owners(&lives(Some(110)), &[session, session]), [Unsure, Unsure]);
    }

    #[test]
    fn a_rival_that_came_later_or_had_its_session_did_not_make_ours() {
        let sessions = [(91, 120, "a"), (101, 121, "b")];
        assert_eq!(owners(&[(100, None, None), (90, None, None)], &sessions), [Unsure, Ours]);
        assert_eq!(owners(&[(90, None, None), (100, None, None)], &sessions), [Ours, Unsure]);
    }
}
