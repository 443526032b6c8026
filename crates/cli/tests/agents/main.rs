//! Real Claude Code, Codex, Gemini CLI, OpenCode and pi under the real binary, in the agent lab.

#![allow(clippy::unwrap_used, clippy::print_stderr)]

/// Makes a test of each function for each agent.
macro_rules! for_each_agent {
    ($($test:ident),*) => {
        for_each_agent!(claude: Claude, $($test),*);
        for_each_agent!(codex: Codex, $($test),*);
        for_each_agent!(gemini: Gemini, $($test),*);
        for_each_agent!(opencode: OpenCode, $($test),*);
        for_each_agent!(pi: Pi, $($test),*);
    };
    ($module:ident: $agent:ident, $($test:ident),*) => {
        mod $module {$(
            #[test]
            fn $test() {
                super::$test(super::Agent::$agent);
            }
        )*}
    };
}

mod across;
mod conversation;
mod diagnosis;
mod git;
mod guides;
mod isolation;
mod limits;
mod recording;
mod reports;
mod secrets;
mod sessions;
mod shim;
mod telemetry;
mod withholding;
