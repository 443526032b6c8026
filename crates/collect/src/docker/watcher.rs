//! Finds the selected containers and keeps a follower for each that has something to store.
//!
//! On each connection it scans what is there and what the daemon remembers having happened, then
//! takes events as they come. Followers drop what they have stored already.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use futures_util::StreamExt;
use serde_json::Value;
use tailspool_journal::{Labels, StreamName};
use tokio_util::sync::CancellationToken;

use super::daemon::{Daemon, has_answered, now};
use super::inbox::Inbox;
use super::lifecycle::{Announced, Event};
use super::{Docker, departed, follower};
use crate::follow::{Attempt, Failure, Waiter, after, has_failed};
use crate::overlap::Nanos;
use crate::{Environment, Error, ORIGIN_LABEL, Result};

/// Podman gives no events at all up to a time that has passed. Its history is over when it pauses.
const PODMANS_PAUSE: Duration = Duration::from_secs(1);
/// If it has containers it has a history too, and may be slow to begin it.
const PODMANS_FIRST_PAUSE: Duration = Duration::from_secs(5);

/// For one name: its container's labels, and its events.
type Delivery = (Labels, Vec<Event>);

struct Watcher<'a> {
    docker: &'a Docker,
    environment: &'a Environment,
    waiter: &'a Waiter,
    stop_followers: CancellationToken,
    /// Each thread says whether it failed.
    followers: HashMap<String, (Arc<Inbox>, JoinHandle<bool>)>,
    failures: usize,
    has_scanned: bool,
}

pub(super) fn run(docker: &Docker, environment: &Environment) -> Result<()> {
    let waiter = &Waiter::new(environment.stop().token())?;
    let mut watcher = Watcher {
        docker,
        environment,
        waiter,
        stop_followers: environment.stop().token(),
        followers: HashMap::new(),
        failures: 0,
        has_scanned: false,
    };
    let outcome = waiter.retry(environment, || watcher.attempt());
    if outcome.is_err() {
        watcher.stop_followers.cancel();
    }
    watcher.join(|_| true);
    match (outcome?, watcher.failures) {
        (None, 0) => Ok(()),
        (None, _) => Err(Error::Source("some containers were not collected".into())),
        (Some(missing), _) => Err(Error::Source(missing)),
    }
}

impl Watcher<'_> {
    /// Returns only with `once`, saying which of the names given are missing.
    fn attempt(&mut self) -> Attempt<Option<String>> {
        let daemon = self.waiter.wait(Daemon::connect(&self.docker.socket))??;
        let began = now();
        let (scanned, missing) = self.scan(&daemon)?;
        if self.environment.once() {
            return Ok(missing);
        }
        if let (false, Some(missing)) = (std::mem::replace(&mut self.has_scanned, true), missing) {
            self.environment.notice(format_args!("{missing} (it is collected once it starts)"));
        }
        let mut events = daemon.events(scanned, None);
        // Each at once: a container that is removed as it exits may have only moments.
        while let Some(message) = self.waiter.wait(events.next())? {
            let announced = self.read(&message.map_err(|error| daemon.failure(&error))?);
            if let Some(mut announced) = announced.filter(|it| it.event.time > scanned) {
                announced.event.is_live = announced.event.time > began;
                for (name, labels, event) in self.addressees(announced) {
                    self.deliver(&daemon, &name, (labels, vec![event]))?;
                }
            }
        }
        Err(Failure::Transient(format!(
            "the daemon at {} closed the connection",
            self.docker.socket
        )))
    }

    /// Returns the time of the last event seen, and what to say of missing containers.
    fn scan(&mut self, daemon: &Daemon) -> Attempt<(Nanos, Option<String>)> {
        let docker = self.docker;
        let list = || -> Attempt<Vec<_>> {
            let listed = self.waiter.wait(daemon.list())??.into_iter();
            Ok(listed.filter(|it| docker.selects(&it.name, &it.labels)).collect())
        };
        // States come first, so that the history has the event of any change that they show.
        let mut inferred = HashMap::new();
        for listed in list()? {
            let events = match self.waiter.wait(daemon.inspect(&listed.id))? {
                Ok(None) => continue,
                Ok(Some(container)) => Vec::from_iter(Event::inferred(&listed.id, &container)),
                // Its follower says why and keeps asking, while the others go on.
                Err(error) if has_answered(&error) => vec![Event::new(&listed.id, 0, None)],
                Err(error) => return Err(daemon.failure(&error)),
            };
            inferred.insert(listed.id, events);
        }
        let (history, scanned) = self.history(daemon, !inferred.is_empty())?;
        let listed = list()?;

        let mut names: BTreeMap<String, Delivery> = BTreeMap::new();
        for (name, labels, event) in history.into_iter().flat_map(|it| self.addressees(it)) {
            // Containers that came and went before their name was ever collected are no loss.
            let is_there = listed.iter().any(|it| it.id == event.id && it.name == name);
            if is_there || self.is_collected(&name) {
                let entry = names.entry(name).or_default();
                entry.0 = labels;
                entry.1.push(event);
            }
        }
        for container in &listed {
            let (labels, events) = names.entry(container.name.clone()).or_default();
            labels.clone_from(&container.labels);
            for guess in inferred.remove(&container.id).unwrap_or_default() {
                let tells = |it: &Event| {
                    let is_same =
                        it.is_start() == guess.is_start() && it.is_exit() == guess.is_exit();
                    is_same && it.id == guess.id && it.time >= guess.time
                };
                if !events.iter().any(tells) {
                    events.insert(events.partition_point(|it| it.time < guess.time), guess);
                }
            }
            if events.iter().any(|it| it.id == container.id && it.is_start()) {
                events.push(Event::new(&container.id, 0, None));
            }
        }
        let is_missing = |name: &&str| !listed.iter().any(|it| it.name == *name);
        let missing: Vec<_> = docker.exact_names().filter(is_missing).collect();
        let unfinished = departed::unfinished(docker, self.environment);
        let unfinished = unfinished.iter().map(String::as_str).filter(is_missing);
        let named = missing.iter().copied().filter(|name| self.is_collected(name));
        for name in BTreeSet::from_iter(named.chain(unfinished)) {
            names.entry(name.into()).or_default().1.push(Event::new("", 0, None));
        }
        for (name, delivery) in names {
            self.deliver(daemon, &name, delivery)?;
        }
        let chosen = if docker.selectors.is_empty() { "" } else { "selected " };
        let (socket, list) = (&docker.socket, missing.join(", "));
        let missing = format!("the daemon at {socket} has no {chosen}container named {list}");
        Ok((scanned, Some(missing).filter(|_| !list.is_empty())))
    }

    /// The events that the daemon remembers, and the time of its last of any kind.
    fn history(&self, daemon: &Daemon, has_containers: bool) -> Attempt<(Vec<Announced>, Nanos)> {
        let (is_podman, asked) = (daemon.is_podman, now());
        let mut events = daemon.events(0, Some(asked).filter(|_| !is_podman));
        let (mut history, mut last) = (Vec::new(), 0);
        loop {
            let pause =
                if has_containers && last == 0 { PODMANS_FIRST_PAUSE } else { PODMANS_PAUSE };
            let gathered =
                self.waiter.gather(events.as_mut(), after(is_podman.then_some(pause)))?;
            let is_over = gathered.ended || gathered.messages.is_empty();
            for message in gathered.messages {
                let message = message.map_err(|error| daemon.failure(&error))?;
                last = last.max(Announced::time(&message).unwrap_or(0));
                history.extend(self.read(&message));
            }
            if is_over || last > asked {
                return Ok((history, last));
            }
        }
    }

    fn read(&self, message: &Value) -> Option<Announced> {
        if !message.is_object() {
            let socket = &self.docker.socket;
            self.environment.notice(format_args!(
                "the daemon at {socket} sent an event that cannot be read; it is not recorded"
            ));
        }
        Announced::read(message)
    }

    /// The selected names whose streams an event belongs in: two, for a renaming.
    fn addressees(&self, announced: Announced) -> Vec<(String, Labels, Event)> {
        let Announced { name, labels, event } = announced;
        let former = event.renaming().and_then(|names| names.from.clone());
        let names = former.into_iter().chain([name]);
        let selected = names.filter(|name| self.docker.selects(name, &labels));
        selected.map(|name| (name, labels.clone(), event.clone())).collect()
    }

    fn is_collected(&self, name: &str) -> bool {
        self.followers.contains_key(name) || self.environment.has_stream(&StreamName::derive(name))
    }

    fn deliver(&mut self, daemon: &Daemon, name: &str, delivery: Delivery) -> Result<()> {
        let (mut labels, mut events) = delivery;
        if let Some((inbox, _)) = self.followers.get(name) {
            let Err(refused) = inbox.deliver(events) else { return Ok(()) };
            events = refused;
        }
        // The last follower of the name must have let go of its stream.
        self.join(|(other, thread)| other == name || thread.is_finished());
        if !events.iter().any(|event| event.introduces(name)) && !self.is_collected(name) {
            return Ok(());
        }
        labels.insert(ORIGIN_LABEL.into(), self.docker.origin());
        let inbox = Arc::new(Inbox::new(events));
        let task = follower::Task {
            name: name.into(),
            labels,
            daemon: daemon.clone(),
            inbox: inbox.clone(),
            environment: self.environment.clone(),
            stop: self.stop_followers.clone(),
        };
        let thread = thread::Builder::new().name("container".into()).spawn(move || {
            let outcome = task.follow();
            task.inbox.close();
            has_failed(&task.environment, outcome)
        })?;
        self.followers.insert(name.into(), (inbox, thread));
        Ok(())
    }

    fn join(&mut self, is_due: impl Fn((&str, &JoinHandle<bool>)) -> bool) {
        for (_, (_, thread)) in self.followers.extract_if(|name, it| is_due((name, &it.1))) {
            self.failures += usize::from(thread.join().unwrap_or(true));
        }
    }
}
