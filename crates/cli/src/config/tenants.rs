//! The config file's `[[tenants]]` tables.

use std::time::Duration;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use tailspool_journal::{Labels, Reach, Tenant, Tenants};

use super::values::{age_limit, size_limit};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct TenantConfig {
    /// Globs for the names of the tenant's streams.
    streams: Vec<String>,
    /// The labels that the tenant's streams must have.
    selector: Labels,
    /// The most disk space that each of the tenant's streams may use.
    #[serde(deserialize_with = "size_limit")]
    max_size: Option<u64>,
    /// How long each of the tenant's streams keeps its records.
    #[serde(deserialize_with = "age_limit")]
    max_age: Option<Duration>,
    /// The most disk space that the tenant's streams may use together. If it is set, they do not
    /// count towards `max_store_size`.
    #[serde(deserialize_with = "size_limit")]
    quota: Option<u64>,
}

pub fn deserialize<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Tenants>, D::Error> {
    let tenant = |TenantConfig { streams, selector, max_size, max_age, quota }| {
        if streams.is_empty() && selector.is_empty() {
            let advice = r#"use streams = ["*"] to match all remaining streams"#;
            return Err(format!("a tenant needs `streams` or a `selector`; {advice}"));
        }
        let globs = streams.iter().map(|glob: &String| glob.parse()).collect::<Result<_, _>>()?;
        Ok(Tenant { reach: Reach { globs, selector }, max_size, max_age, quota })
    };
    let tenants = Result::from_iter(Vec::deserialize(deserializer)?.into_iter().map(tenant));
    Ok(Some(Tenants(tenants.map_err(D::Error::custom)?)))
}
