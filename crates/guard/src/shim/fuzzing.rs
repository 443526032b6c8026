//! What must hold of any line from a CLI, for the fuzzer.

use tailspool_parse::json::Json;

use super::policy::Policy;
use super::shrink::Shrinker;
use super::tool_calls::ToolCalls;

pub fn check(line: &str, budget: usize) {
    let Some(message) = Json::parse(line).filter(|json| json.is_object()) else {
        return;
    };
    ToolCalls::default().observe(line.as_bytes());
    match Policy::of(message) {
        Policy::Shrink(cuts) => {
            let shrinker = Shrinker { whereabouts: "see elsewhere" };
            let Some(shrunk) = shrinker.fit(message, cuts, budget) else { return };
            assert!(shrunk.len() <= budget);
            assert!(shrunk == message.raw() || shrunk.contains("left out"), "a cut is told");
            let shrunk = Json::parse(&shrunk).expect("it is still JSON");
            for key in ["type", "uuid", "request_id"] {
                assert_eq!(shrunk.get(key).raw(), message.get(key).raw());
            }
        }
        Policy::Refuse(gate) => assert!(Json::parse(&gate.refusal(message, "why")).is_some()),
        Policy::PassWhole(_) => {}
    }
}
