//! One name in several workspaces, and what version 0.1.0 stored of them.

use std::ops::Range;
use std::sync::Arc;

use serde_json::json;
use tailspool_collect::overlap::{Fingerprint, Occurrence, Replays, Reread, Window};
use tailspool_intake::{Destination, Importer};
use tailspool_journal::bytes::Put;
use tailspool_journal::{CheckpointKey, FileStore, Role, WriterOptions};
use tailspool_mask::Rules;

use super::{EPOCH_MS, Rig, Wire, numbered_lines, numbered_texts};

const TIME: i64 = EPOCH_MS as i64 * 1_000_000;

impl Rig {
    /// Gives it the lines of `numbers`, up to 10, and the events `Old` and `New`.
    fn fill(&mut self, path: &str, numbers: Range<u64>) {
        self.tell(json!(["log", path, numbered_lines(numbers)]));
        for reason in ["Old", "New"] {
            let event = json!({"ms": EPOCH_MS, "reason": reason, "metadata": {"count": "1"}});
            self.tell(json!(["event", path, event]));
        }
    }

    /// Leaves in the stream `box` the checkpoints of 0.1.0 after those lines and the event `Old`.
    fn store_as_released(&self, workspace: &str, id: &str, numbers: Range<u64>) {
        let mark =
            |text: &String| Fingerprint::new(TIME, &[b"INFO", b"", text.as_bytes(), b"sandbox"]);
        let lines = Window::after(&Vec::from_iter(numbered_texts(numbers).iter().map(mark)));
        let mut events = Reread::new(Occurrence::default(), Replays::Never);
        events.offer(TIME, Fingerprint::new(TIME, &[b"", b"Old", b""]));
        let store = FileStore::new(self.home.path("store"));
        let guest = WriterOptions { role: Role::Guest, ..WriterOptions::default() };
        let stream =
            Destination::open(&store, &"box".parse().unwrap(), guest, Arc::new(Rules::builtin()))
                .unwrap();
        for (topic, window, rest) in [
            ("lines", lines, Vec::new()),
            ("events", Window::default(), events.position().to_bytes()),
        ] {
            let mut checkpoint = vec![1, 0];
            checkpoint.put_counted(id);
            checkpoint.put_counted("");
            checkpoint.put_counted(window.to_bytes());
            checkpoint.put(rest);
            let key =
                CheckpointKey::Source(format!("the {topic} of sandbox {workspace}/box").into());
            Importer::new(stream.clone(), Some(key)).unwrap().commit(checkpoint).unwrap();
        }
        stream.close().unwrap();
    }

    /// Lines and events are stored side by side.
    fn sorted(&self, stream: &str) -> Vec<String> {
        let mut story = self.story_of(stream);
        story.sort();
        story
    }
}

fn with_events(events: &[&str], numbers: Range<u64>) -> Vec<String> {
    events.iter().map(|it| format!("<{it}>")).chain(numbered_texts(numbers)).collect()
}

#[test]
fn one_name_in_two_workspaces_is_two_streams() {
    for wire in [Wire::Current, Wire::Old] {
        let Some(mut rig) = Rig::start(wire, &[]) else { return };
        rig.tell(json!(["create", "research/box"]));
        rig.fill("box", 0..2);
        rig.fill("research/box", 5..8);
        for workspace in ["research", "default", "research"] {
            assert_eq!(rig.once(&["box", "--workspace", workspace]).exits(0).stderr, "");
        }
        assert_eq!(rig.sorted("box"), with_events(&["New", "Old"], 0..2));
        assert_eq!(rig.sorted("research.box"), with_events(&["New", "Old"], 5..8));
    }
}

#[test]
fn a_stream_of_the_last_release_goes_on_and_stays_its_workspaces_own() {
    let Some(mut rig) = Rig::start(Wire::Old, &[]) else { return };
    rig.tell(json!(["create", "research/box"]));
    rig.fill("box", 0..2);
    rig.fill("research/box", 5..9);
    rig.store_as_released("research", "id-2", 5..7);
    for workspace in ["research", "default", "research", "default"] {
        assert_eq!(rig.once(&["box", "--workspace", workspace]).exits(0).stderr, "");
    }
    assert_eq!(rig.sorted("box"), with_events(&["New"], 7..9));
    assert_eq!(rig.sorted("default.box"), with_events(&["New", "Old"], 0..2));
}

#[test]
fn a_stream_that_the_last_release_mixed_is_parted_from_here_on() {
    let Some(mut rig) = Rig::start(Wire::Old, &[]) else { return };
    rig.tell(json!(["create", "research/box"]));
    rig.fill("box", 0..4);
    rig.fill("research/box", 5..9);
    rig.store_as_released("default", "id-1", 0..2);
    rig.store_as_released("research", "id-2", 5..7);
    let said = rig.once(&["box", "--workspace", "research"]).exits(0).stderr;
    assert!(said.contains("continues in the stream research.box"), "{said}");
    for workspace in ["default", "research"] {
        assert_eq!(rig.once(&["box", "--workspace", workspace]).exits(0).stderr, "");
    }
    assert_eq!(rig.sorted("box"), with_events(&["New"], 2..4));
    assert_eq!(rig.sorted("research.box"), with_events(&["New"], 7..9));
    assert_eq!(rig.home.status("research.box")["labels"], json!({"team": "red"}));
}
