//! How a whole run ended.

/// The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Succeeded = 1,
    Failed = 2,
    TimedOut = 3,
    /// A signal, a key or `tailspool stop` asked for the end.
    Stopped = 4,
    GaveUp = 5,
}

impl Outcome {
    pub const ALL: [Self; 5] =
        [Self::Succeeded, Self::Failed, Self::TimedOut, Self::Stopped, Self::GaveUp];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::TimedOut => "timed_out",
            Self::Stopped => "stopped",
            Self::GaveUp => "gave_up",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|outcome| outcome.as_str() == name)
    }

    /// Zero stands for none.
    pub fn encode(outcome: Option<Self>) -> u8 {
        outcome.map_or(0, |outcome| outcome as u8)
    }

    pub fn decode(number: u8) -> Option<Self> {
        Self::ALL.into_iter().find(|&outcome| outcome as u8 == number)
    }
}
