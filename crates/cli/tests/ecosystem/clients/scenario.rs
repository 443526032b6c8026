//! Plays clients/scenarios.json. clients/README.md says what its steps mean.

use rustix::process::Signal;
use serde_json::{Value, json};
use testkit::http::JSON;
use testkit::{TestServer, project_path, wait_until};

use super::drivers::Driver;
use super::proxy::Proxy;

pub fn run_all(driver: &Driver) {
    let text = std::fs::read_to_string(project_path("clients/scenarios.json")).unwrap();
    let scenarios: Vec<Value> = serde_json::from_str(&text).unwrap();
    assert!(!scenarios.is_empty());
    for scenario in &scenarios {
        eprintln!("{}", scenario["name"]);
        let server = TestServer::with(scenario["config"].as_str().unwrap_or_default(), &[]);
        let proxy = Proxy::to(server.address());
        let mut play = Play { server, proxy, driver, cursor: Value::Null };
        play.connect(&scenario["client"]);
        for step in scenario["steps"].as_array().unwrap() {
            play.step(&play.expand(step));
        }
        driver.call(json!({"call": "close"}));
        assert_eq!(driver.answer(), json!({}));
        let state = play.proxy.state.lock();
        assert!(state.faults.is_empty(), "no request met {:?}", state.faults);
        assert_eq!(state.too_early, 0, "the client did not pause for long enough");
    }
}

struct Play<'a> {
    server: TestServer,
    proxy: Proxy,
    driver: &'a Driver,
    /// The last one in an answer.
    cursor: Value,
}

impl Play<'_> {
    fn connect(&self, client: &Value) {
        let scopes = client["scopes"].as_str().unwrap_or("read,content,write");
        let minted = self.server.token(&["client", "--scope", scopes]).token;
        self.driver.call(json!({
            "call": "connect",
            "url": self.proxy.url,
            "token": client["token"].as_str().unwrap_or(&minted),
            "silence": client["silence"].as_u64().unwrap_or(600),
            "retry_for": client["retry_for"].as_u64().unwrap_or(600),
        }));
        assert_eq!(self.driver.answer(), json!({}));
    }

    fn step(&mut self, step: &Value) {
        if let Some(records) = step["store"].as_array() {
            self.server.append(step["stream"].as_str().unwrap(), records.iter().cloned());
        } else if let Some(request) = step["admin"].as_str() {
            let (method, path) = request.split_once(' ').unwrap();
            self.server.call(method, path, &[JSON], step["body"].to_string()).ok();
        } else if let Some(faults) = step["faults"].as_array() {
            self.proxy.state.lock().faults.extend(faults.iter().cloned());
        } else if let Some(count) = step["requests"].as_u64() {
            wait_until("more requests", || self.proxy.state.lock().requests >= count);
        } else if step["server"] == "kill" {
            self.server.stop(Signal::KILL);
        } else if step["server"] == "start" {
            self.server.start();
        } else if step["call"].is_string() {
            self.driver.call(step.clone());
        } else {
            assert!(step["gives"].is_object(), "an unknown step: {step}");
        }
        if let Some(expected) = step.get("gives") {
            let answer = self.driver.answer();
            let is_right = holds(&answer, expected) && answer["error"] == expected["error"];
            assert!(is_right, "the step {step}\ngave {answer}");
            if answer["cursor"].is_string() {
                self.cursor = answer["cursor"].clone();
            }
        }
    }

    fn expand(&self, value: &Value) -> Value {
        let element = |element: &Value| match (element["lines"].get(0), element["lines"].get(1)) {
            (Some(first), Some(last)) => (first.as_u64().unwrap()..=last.as_u64().unwrap())
                .map(|number| json!({"text": format!("line {number}")}))
                .collect(),
            _ => vec![self.expand(element)],
        };
        match value {
            Value::Array(array) => array.iter().flat_map(element).collect(),
            Value::Object(map) => map.iter().map(|(k, v)| (k.clone(), self.expand(v))).collect(),
            _ if value == "$cursor" => self.cursor.clone(),
            _ => value.clone(),
        }
    }
}

/// An object may have more keys than are expected.
fn holds(actual: &Value, expected: &Value) -> bool {
    match (actual, expected) {
        (Value::Object(_), Value::Object(map)) => map.iter().all(|(k, v)| holds(&actual[k], v)),
        (Value::Array(actual), Value::Array(expected)) => {
            actual.len() == expected.len() && actual.iter().zip(expected).all(|(a, e)| holds(a, e))
        }
        _ => actual == expected,
    }
}
