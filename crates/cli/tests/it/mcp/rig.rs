//! A client that sees the raw lines, and the servers and runtimes that the tests start.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use testkit::tools::installed;
use testkit::{LineReader, Process, Sandbox, binary, output_of, support_file};

pub const BUDGET: usize = 32 << 10;

pub struct Client {
    pub process: Process,
    pub lines: LineReader,
    last_id: u64,
}

impl Client {
    pub fn start(command: &mut Command) -> Self {
        let mut process = Process::start(command);
        Self { lines: process.stdout_lines(), process, last_id: 0 }
    }

    /// Of `tailspool mcp` with these arguments.
    pub fn of(sandbox: &Sandbox, args: &[&str]) -> Self {
        Self::start(sandbox.command(&["mcp"]).args(args))
    }

    /// Of a proxy with these flags, before the scripted server.
    pub fn of_scripted(sandbox: &Sandbox, flags: &[&str]) -> Self {
        Self::start(&mut scripted_proxy(sandbox, flags))
    }

    /// Returns the request's id.
    pub fn send(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        let request =
            json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params});
        self.process.write(format!("{request}\n"));
        self.last_id
    }

    #[track_caller]
    pub fn receive(&mut self) -> Value {
        serde_json::from_str(&self.lines.next().expect("the output has ended")).unwrap()
    }

    /// The next message must be the response.
    #[track_caller]
    pub fn ask(&mut self, method: &str, params: Value) -> Value {
        let (id, response) = (self.send(method, params), self.receive());
        assert_eq!(response["id"], id, "{response}");
        response
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.ask("tools/call", json!({"name": tool, "arguments": arguments}))["result"].take()
    }

    /// The response to a call that the scripted server answers by these steps.
    #[track_caller]
    pub fn script(&mut self, steps: Value) -> Value {
        self.ask("tools/call", json!({"name": "fetch", "script": steps}))
    }

    /// What becomes of a result of the scripted server's.
    #[track_caller]
    pub fn relay(&mut self, sandbox: &Sandbox, method: &str, result: &Value) -> Value {
        fs::write(sandbox.path("result.json"), result.to_string()).unwrap();
        let params =
            json!({"name": "fetch", "uri": "file:///a", "script": [{"result": "result.json"}]});
        self.ask(method, params)["result"].take()
    }

    /// The recorded text of every page, each of which must fit.
    #[track_caller]
    pub fn pages(&mut self, tool: &str, mut arguments: Value, budget: usize) -> Vec<String> {
        let mut pages = Vec::new();
        loop {
            let page = self.call(tool, arguments.clone());
            assert!(size(&page) <= budget && page["isError"].is_null(), "{page}");
            let text = text_of(&page);
            let (recorded, note) = text.split_at(match page["content"][1]["text"].as_str() {
                Some(note) => text.len() - note.len(),
                None => text.find('[').unwrap(),
            });
            pages.push(recorded.to_owned());
            let Some(cursor) = page["_meta"]["tailspool/cursor"].as_str() else { return pages };
            assert!(note.contains(cursor), "{note}");
            arguments["cursor"] = json!(cursor);
        }
    }

    /// All of the stream that a cut result names.
    #[track_caller]
    pub fn kept(&mut self, result: &Value) -> String {
        self.pages("tailspool_read", json!({"stream": stream_of(result)}), BUDGET).concat()
    }
}

pub fn scripted_proxy(sandbox: &Sandbox, flags: &[&str]) -> Command {
    let mut command = sandbox.command(&["mcp"]);
    command.args(flags).args(["--", "python3", &script("scripted_server.py")]);
    command
}

/// A step that answers with an empty result.
pub fn answer() -> Value {
    json!({"write": "{\"jsonrpc\":\"2.0\",\"id\":$ID,\"result\":{}}\n"})
}

pub fn text_result(text: &str) -> Value {
    json!({"content": [{"type": "text", "text": text}]})
}

pub fn size(value: &Value) -> usize {
    value.to_string().len()
}

pub fn text_of(result: &Value) -> String {
    result["content"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|block| block["text"].as_str())
        .collect()
}

#[track_caller]
pub fn stream_of(result: &Value) -> &str {
    result["_meta"]["tailspool/stream"].as_str().unwrap_or_else(|| panic!("not cut: {result}"))
}

#[track_caller]
pub fn assert_error(response: &Value, words: &str) {
    let message = response["error"]["message"].as_str().unwrap_or_default();
    assert!(message.contains(words), "{response}");
}

/// Lines that need escaping, with one error in their middle.
pub fn haystack(bytes: usize) -> String {
    let (mut text, mut needle) = (String::new(), Some("error: the needle\n"));
    for number in 0.. {
        text += &format!(
            "row {number}\tsays \"naïve\" at C:\\path\\{:x} and goes on for a while\n",
            number * 7919_u64
        );
        text += needle.take_if(|_| text.len() > bytes / 2).unwrap_or_default();
        if text.len() >= bytes {
            break;
        }
    }
    text
}

pub fn script(name: &str) -> String {
    support_file(&format!("mcp/{name}"))
}

/// An HTTP server on loopback, which ends with the test.
pub struct Listening {
    pub port: u16,
    _process: Process,
    /// Still read, so that the server can go on writing.
    _output: [LineReader; 2],
}

impl Listening {
    /// The command prints `listening on port N`.
    pub fn start(command: &mut Command) -> Self {
        let mut process = Process::start(command);
        let (mut lines, mut errors) = (process.stdout_lines(), process.stderr_lines());
        let port = lines.find_map(|line| line.strip_prefix("listening on port ")?.parse().ok());
        let port = port.unwrap_or_else(|| panic!("{:#?}", errors.by_ref().collect::<Vec<_>>()));
        Self { port, _process: process, _output: [lines, errors] }
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/mcp", self.port)
    }
}

pub fn node() -> Option<String> {
    package("sdk/package.json")?;
    installed("target/test-node/bin/node")
}

/// A file of one of the official npm packages.
pub fn package(path: &str) -> Option<String> {
    installed(&format!("tests/support/node_modules/@modelcontextprotocol/{path}"))
}

/// Runs `client.py` or `client.js` against `tailspool mcp` with these arguments, and returns what
/// it printed.
#[track_caller]
pub fn run_scenario(client: &mut Command, scenario: &str, args: &[&str]) -> String {
    output_of(client.args([scenario, binary(), "mcp"]).args(args), b"")
        .exits(0)
        .text()
        .trim()
        .to_owned()
}
