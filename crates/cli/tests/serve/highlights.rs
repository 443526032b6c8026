//! Where a pattern matches in the texts that the console sends.

use serde_json::{Value, json};
use testkit::TestServer;
use testkit::http::{HttpClient, Response};

fn ask(client: &HttpClient, request: &Value) -> Response {
    let headers = [("content-type", "application/json")];
    client.call("POST", "/console/matches", &headers, request.to_string())
}

#[test]
fn a_reader_is_told_where_a_pattern_matches_in_the_texts_that_it_sent() {
    let server = TestServer::new();
    let request = json!({"grep": "(?i)é+", "texts": ["😀 Éé.é", "none"]});
    let reader = server.token(&["reader", "--scope", "read"]);
    assert_eq!(ask(&reader, &request).ok(), json!({"matches": [[[3, 5], [6, 7]], []]}));

    ask(&server.token(&["writer", "--scope", "write"]), &request).refused(403, "scope_missing");
    for grep in ["(", r"\w{2000}", &"a".repeat(5000)] {
        ask(&reader, &json!({"grep": grep, "texts": []})).refused(400, "parameter_invalid");
    }
    ask(&reader, &json!({"grep": "a"})).refused(400, "body_invalid");
    ask(&reader, &json!({"grep": "a", "texts": ["a".repeat(3 << 20)]})).refused(413, "too_large");
}

#[test]
fn the_longest_line_that_the_console_shows_fits_however_it_is_escaped() {
    let text = "\u{1}".repeat((1 << 18) - 1) + "!";
    let answer = ask(&TestServer::new(), &json!({"grep": "!", "texts": [text]})).ok();
    assert_eq!(answer, json!({"matches": [[[(1 << 18) - 1, 1 << 18]]]}));
}
