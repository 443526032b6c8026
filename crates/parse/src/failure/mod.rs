//! Whether a line tells of a failure, of which, and whether two lines tell of the same.

pub mod cause;
mod check;
mod crash;
mod fingerprint;
mod recognize;
mod report;
mod reset_time;
mod severity;
mod telling;

use regex_automata::meta::Regex;
use regex_automata::util::syntax;

pub use self::cause::{Cause, FailureClass};
pub use self::check::is_failed_check;
pub(crate) use self::check::states_failed_check;
pub use self::crash::{Crash, crash};
pub use self::fingerprint::{fingerprint, stable_words};
pub use self::recognize::{Recognized, recognize};
pub use self::report::{Claim, is_error_label, names_an_error};
pub(crate) use self::report::{describe, describe_member};
pub use self::reset_time::{announced_wait, reset_time};
pub use self::severity::{Severity, Sign, assess};
pub use self::telling::telling_line;
pub(crate) use self::telling::{error_message, without_json};

/// Its classes and its `(?i)` know only ASCII, which compiles many times faster.
pub(crate) fn ascii_regex(patterns: &[impl AsRef<str>]) -> Regex {
    let ascii = syntax::Config::new().unicode(false).utf8(false);
    Regex::builder().syntax(ascii).build_many(patterns).expect("a built-in pattern is valid")
}
