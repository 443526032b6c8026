//! The questions across runs, asked of a server.

use tailspool_catalog::{Paged, RunFilter};
use tailspool_common::rfc3339;
use tailspool_query::{Error, Result};
use tailspool_streams::Asking;

use crate::client::Client;
use crate::parameters::{Parameters, given};

/// About so many runs fit a page, which a server would otherwise make twice.
const MAX_ITEMS: usize = 500;
/// How often a server that is still indexing is asked again while it finishes no stream.
const MAX_IDLE_ROUNDS: u32 = 15;

impl Client {
    /// A server answers within seconds, with what it has read by then. Unless the caller is in a hurry,
    /// it is asked again until it has read everything.
    pub(crate) fn ask<P: Paged>(
        &self,
        route: &str,
        asking: Asking<'_>,
        own: Parameters,
    ) -> Result<P> {
        let page = [
            ("cursor", asking.cursor.map(Into::into)),
            ("limit", Some(asking.items.min(MAX_ITEMS).to_string())),
        ];
        let query = [own, filter(asking.filter), given(page)].concat();
        let (mut most_unread, mut least_unread, mut idle_rounds) = (0, u64::MAX, 0);
        loop {
            let page: P = self.get(route, &query).map_err(|failure| match &*failure.code {
                "route_unknown" => Error::Unsupported(format!(
                    "{} is too old for queries across runs; upgrade that server",
                    self.url()
                )),
                _ => failure.into(),
            })?;
            let unread = page.coverage().unread_streams;
            idle_rounds = if unread < least_unread { 0 } else { idle_rounds + 1 };
            if unread == 0 || asking.deadline.is_some() || idle_rounds == MAX_IDLE_ROUNDS {
                return Ok(page);
            }
            most_unread = most_unread.max(unread);
            least_unread = least_unread.min(unread);
            asking.progress.inspect(|progress| progress(most_unread - unread, most_unread));
        }
    }
}

fn filter(filter: &RunFilter) -> Parameters {
    let mut parameters = given([
        ("since", filter.since.map(rfc3339)),
        ("until", filter.until.map(rfc3339)),
        ("failed", filter.failed.then(|| "true".into())),
        ("file", filter.file.clone()),
        ("model", filter.model.clone()),
        ("repo", filter.repo.clone()),
        ("failure", filter.failure.clone()),
    ]);
    parameters.extend(filter.file_aliases.iter().map(|path| ("file", path.clone())));
    parameters.extend(filter.streams.iter().map(|glob| ("stream", glob.to_string())));
    parameters.extend(filter.labels.iter().map(|(key, value)| ("label", format!("{key}={value}"))));
    parameters.extend(filter.agents.iter().map(|agent| ("agent", agent.clone())));
    parameters.extend(filter.outcomes.iter().map(|outcome| ("outcome", outcome.clone())));
    parameters
}
