//! `tailspool serve`.

use std::io::IsTerminal;
use std::net::{SocketAddr, TcpListener, ToSocketAddrs};
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context as _, Result};
use clap::ValueHint;
use tailspool_journal::{Limits, Role};
use tailspool_server::{Server, Settings, Tls, Tokens};

use super::collect::Collecting;
use super::token::{create_admin, create_link};
use crate::config::key_pair::key_pair;
use crate::config::serve::{DEFAULT_ADDRESS, browsable};
use crate::context::Context;
use crate::exit::success_if;
use crate::masking::MaskArgs;
use crate::output::{Stdout, Usage, notice, print_line};
use crate::recording::StreamArgs;
use crate::served::{Announcement, announce};
use crate::shared_store::StoreArgs;
use crate::signals::StopSignals;

const DEFAULT_RATE_LIMIT: u32 = 2000;
const DEFAULT_MAX_CONCURRENT: usize = 2048;
const DEFAULT_MAX_CONNECTIONS: usize = 8192;
const DEFAULT_SHIPPER_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(clap::Args)]
pub struct Args {
    /// The address to listen on; port 0 picks a free port [default: 127.0.0.1:7420]
    #[arg(long, value_name = "HOST:PORT")]
    listen: Option<String>,

    /// Serve HTTPS with this PEM certificate chain
    #[arg(long, value_name = "FILE", requires = "tls_key", value_hint = ValueHint::FilePath)]
    tls_cert: Option<PathBuf>,

    /// The PEM private key for --tls-cert
    #[arg(long, value_name = "FILE", requires = "tls_cert", value_hint = ValueHint::FilePath)]
    tls_key: Option<PathBuf>,

    /// Allow a non-loopback address without TLS, for example behind a proxy that terminates TLS
    #[arg(long, conflicts_with = "tls_cert")]
    allow_plaintext: bool,

    /// The maximum requests per second for each subject (a token's user); 0 means no limit
    /// [default: 2000]
    #[arg(long, value_name = "N")]
    rate_limit: Option<u32>,

    #[command(flatten)]
    store: StoreArgs,

    #[command(flatten)]
    stream: StreamArgs,

    #[command(flatten)]
    mask: MaskArgs,
}

impl Args {
    pub fn execute(self, context: &Context) -> Result<ExitCode> {
        let config = &context.config.serve;
        let pair = key_pair(
            self.tls_cert.as_ref().or(config.tls_cert.as_ref()),
            self.tls_key.as_ref().or(config.tls_key.as_ref()),
            "the config file needs both serve.tls_cert and serve.tls_key",
        )?;
        let tls = pair.map(|(cert, key)| Tls::load(cert, key)).transpose().map_err(Usage)?;
        let is_safe = tls.is_some() || self.allow_plaintext || config.allow_plaintext;
        let address = self.listen.as_deref().or(config.listen.as_deref());
        let listener = listen(address.unwrap_or(DEFAULT_ADDRESS), is_safe)?;
        let (scheme, rules) =
            (if tls.is_some() { "https" } else { "http" }, self.mask.rules(&context.config)?);
        let store = self.store.open(context)?;
        let signals = StopSignals::catch()?;
        crate::descriptors::raise_limit();

        context.config.tenants.clone().unwrap_or_default().publish(&*store)?;
        if let Some(limit) = context.config.max_store_size {
            tailspool_journal::store_limit::publish(&*store, limit)?;
        }
        let settings = Settings {
            store: store.clone(),
            rules: rules.clone(),
            prices: context.config.prices.clone(),
            catalog_dir: self.store.catalog_dir(context),
            writer: self.stream.writer_options(Role::Guest, &context.config),
            audit_limits: Limits {
                max_size: config.audit_max_size.unwrap_or(Limits::default().max_size),
                max_age: config.audit_max_age.unwrap_or(Limits::NO_MAX_AGE),
            },
            rate_limit: self.rate_limit.or(config.rate_limit).unwrap_or(DEFAULT_RATE_LIMIT),
            max_concurrent: config.max_concurrent.map_or(DEFAULT_MAX_CONCURRENT, Into::into),
            max_connections: config.max_connections.map_or(DEFAULT_MAX_CONNECTIONS, Into::into),
            shipper_timeout: config.shipper_timeout.unwrap_or(DEFAULT_SHIPPER_TIMEOUT),
            notice: Box::new(|message| notice(message)),
        };
        let address = listener.local_addr()?.to_string();
        let server = Server::new(listener, tls, settings)?;
        let collecting = Collecting {
            store: store.clone(),
            rules,
            stream: &self.stream,
            plain_logs: Default::default(),
            once: false,
        };
        let collectors = collecting.start(context, &context.config.collect)?.0;
        let url = browsable(scheme, &address);
        let announcement = announce(&self.store, context, &url)?;
        let welcome = welcome(&Tokens::new(store), &url, &announcement)?;
        // Nobody need be listening to a server.
        let _ = print_line(&format!("listening on {scheme}://{address}"));
        welcome.into_iter().for_each(notice);

        let served = server.run(signals.as_fd().try_clone_to_owned()?);
        // Each has told of its own failure.
        let collected = collectors.stop();
        served?;
        Ok(success_if(collected.is_ok()))
    }
}

fn listen(address: &str, may_be_public: bool) -> Result<TcpListener> {
    let addresses = address.to_socket_addrs().map(Vec::from_iter);
    let addresses = addresses.map_err(|error| {
        Usage(format!("cannot listen on {address:?}: {error}; write it like {DEFAULT_ADDRESS}"))
    })?;
    let is_loopback = |address: &SocketAddr| address.ip().to_canonical().is_loopback();
    if !may_be_public && !addresses.iter().all(is_loopback) {
        return Err(Usage(format!(
            "{address} is not a loopback address, so tokens and logs would be sent unencrypted; \
             give --tls-cert and --tls-key, or --allow-plaintext if something else encrypts the \
             traffic"
        ))
        .into());
    }
    TcpListener::bind(&addresses[..])
        .with_context(|| format!("cannot listen on {address} (--listen chooses another address)"))
}

/// How to get in. A secret is shown on a terminal alone, never to a log.
fn welcome(tokens: &Tokens, url: &str, announcement: &Announcement) -> Result<Vec<String>> {
    let Announcement { store_flag, url_flag, .. } = announcement;
    let is_first = tokens.list()?.is_empty();
    if !(std::io::stderr().is_terminal() && Stdout::is_terminal()) {
        let advice = format!(
            "there is no token yet, so no client can connect; create one with `tailspool token \
             create admin --scope read,content,write,admin{store_flag}`"
        );
        return Ok(Vec::from_iter(is_first.then_some(advice)));
    }
    let mut welcome = Vec::new();
    if is_first {
        let secret = create_admin(tokens)?;
        welcome.push(format!(
            "created the token `admin`, with every scope. Save it, because it will not be shown \
             again:\n\n  export TAILSPOOL_TOKEN={secret}\n "
        ));
    }
    // A full store can still be read.
    welcome.push(match create_link(tokens, url) {
        Ok(link) => format!(
            "this link opens the console. It works once, within ten minutes; `tailspool token \
             link{store_flag}{url_flag}` creates another:\n\n  {link}\n "
        ),
        Err(error) => format!("cannot create a link to the console: {error:#}"),
    });
    Ok(welcome)
}
