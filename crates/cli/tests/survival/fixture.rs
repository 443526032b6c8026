//! Opens the stores that earlier versions wrote, in `tests/fixtures`.
//!
//! **Every later version must pass their tests**, with those directories unchanged. So the tests go by
//! no wording, date, boot id or file time, and pass over keys that the first version did not have.

use std::fs;

use serde_json::Value;
use sha2::{Digest, Sha256};
use testkit::http::{HttpClient, records_of};
use testkit::tools::command_works;
use testkit::{Output, Process, Sandbox, output_of, project_path, unique_loopback};

pub const RECORD_KEYS: &str =
    "kind seq time source via level reason lost text bytes partial continues offset content fields";
const AUDIT: &str = "tailspool.audit";
const STREAM_KEYS: &str = "name state exit_code restarts first_seq last_seq updated labels";
const TOKEN_KEYS: &str = "name subject scopes streams selector expires";

/// The name of a directory there.
pub struct Fixture(pub &'static str);

impl Fixture {
    pub fn path(&self, name: &str) -> String {
        project_path(&format!("tests/fixtures/{}/{name}", self.0))
    }

    pub fn copy(&self) -> Sandbox {
        let sandbox = Sandbox::new();
        output_of(sandbox.program("cp").args(["-R", &self.path("."), "."]), b"").exits(0);
        sandbox
    }

    pub fn objects(&self, name: &str) -> Vec<Value> {
        let text = fs::read_to_string(self.path(name)).unwrap();
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub fn expected(&self, stream: &str) -> Vec<Value> {
        let records = self.objects("records.ndjson");
        only(RECORD_KEYS, records.into_iter().filter(|it| it["stream"] == stream))
    }

    pub fn names(&self) -> Vec<String> {
        self.objects("streams.ndjson")
            .iter()
            .map(|it| it["name"].as_str().unwrap().into())
            .collect()
    }

    #[track_caller]
    pub fn assert_lists(&self, mut streams: Vec<Value>, tokens: Vec<Value>) {
        // Reads add to the audit log, so only the first store lists it.
        streams.retain(|it| it["name"] != AUDIT || self.names().contains(&AUDIT.into()));
        assert_eq!(only(STREAM_KEYS, streams), only(STREAM_KEYS, self.objects("streams.ndjson")));
        assert_eq!(only(TOKEN_KEYS, tokens), only(TOKEN_KEYS, self.objects("tokens.ndjson")));
    }

    #[track_caller]
    pub fn assert_reads_whole(&self, read: impl Fn(&str) -> Vec<Value>) {
        for name in self.names() {
            assert_eq!(abridged(read(&name)), self.expected(&name), "{name}");
        }
    }

    /// The server's cursor is in the stream `run`, after so many records.
    #[track_caller]
    pub fn assert_servers_cursor_goes_on(&self, client: &HttpClient, records_read: usize) {
        let cursor = fs::read_to_string(self.path("server.cursor")).unwrap();
        let pages = client.pages("run", &format!("cursor={}", cursor.trim()), "", 524_288);
        assert_eq!(abridged(records_of(&pages)), self.expected("run")[records_read..]);
    }
}

pub fn only(keys: &str, objects: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let known = |it: Value| {
        Value::from_iter(keys.split(' ').filter_map(|key| Some((key, it.get(key)?.clone()))))
    };
    objects.into_iter().map(known).collect()
}

/// A gap without its words, and a long text as its hash.
pub fn abridged(records: Vec<Value>) -> Vec<Value> {
    let abridge = |mut record: Value| {
        if record["kind"] == "gap" {
            record.as_object_mut().unwrap().remove("text");
        } else if let Some(text) = record["text"].as_str().filter(|text| text.len() > 1000) {
            record["text"] = format!("{:x}", Sha256::digest(text)).into();
        }
        record
    };
    only(RECORD_KEYS, records.into_iter().map(abridge))
}

/// With the client of each of the store's tokens, whose secrets follow from their names.
pub fn serve(sandbox: &Sandbox, flags: &[&str]) -> (Process, impl Fn(&str) -> HttpClient + use<>) {
    // Starting a server without tenants would remove the store's.
    let config = "[serve]\naudit_max_age = '400000d'\n[[tenants]]\nstreams = ['none']";
    fs::write(sandbox.path("config"), config).unwrap();
    let address = format!("{}:0", unique_loopback());
    let mut server =
        sandbox.spawn(&[&["serve", "--config", "config", "--listen", &address], flags].concat());
    let url = server.stdout_lines().next().unwrap().replace("listening on ", "");
    let client = move |name: &str| {
        let hash = format!("{:x}", Sha256::digest(name));
        HttpClient::new(&url, &format!("tsp_{}{}", &hash[..2], &hash[..40]))
    };
    (server, client)
}

/// Runs a command with the sandbox at /mnt, the path that the fixtures' checkpoints know. With
/// `own_network` it also finds their ports free. None where that cannot be done.
pub fn at_its_path(sandbox: &Sandbox, own_network: bool, command: &[&str]) -> Option<Output> {
    let (flags, network) = if own_network { ("-Urmn", "ip link set lo up") } else { ("-Urm", ":") };
    let script = format!(r#"{network}; mount --bind . /mnt; cd /mnt; HOME=/mnt exec "$@""#);
    let shell = [flags, "sh", "-ec", &script, "sh"];
    command_works("user namespaces", &["unshare", flags, "mount", "-t", "tmpfs", "none", "/mnt"])
        .then(|| output_of(sandbox.program("unshare").args(shell).args(command), b""))
}
