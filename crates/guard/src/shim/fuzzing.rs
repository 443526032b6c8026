//! What must hold of any line from a CLI, for the fuzzer.

use tailspool_parse::raw::Json;

use super::policy::Policy;
use super::shrink::Shrinker;
use super::tool_calls::ToolCalls;

pub fn check(line: &str, budget: usize) {
    let Some(message) = Json::parse(line).filter(|json| json.text().starts_with('{')) else {
        return;
    };
    ToolCalls::default().observe(message);
    match Policy::of(message) {
        Policy::Shrink(cuts) => {
            let shrinker = Shrinker { whereabouts: "see elsewhere" };
            let Some(shrunk) = shrinker.fit(message, cuts, budget) else { return };
            assert!(shrunk.len() <= budget);
            assert!(shrunk == message.text() || shrunk.contains("left out"), "a cut is told");
            let shrunk = Json::parse(&shrunk).expect("it is still JSON");
            for key in ["type", "uuid", "request_id"] {
                assert_eq!(shrunk.get(key).map(Json::text), message.get(key).map(Json::text));
            }
        }
        Policy::Refuse(gate) => assert!(Json::parse(&gate.refusal(message, "why")).is_some()),
        Policy::PassWhole(_) => {}
    }
}
