//! `tailspool token`.

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;
use strum::VariantArray;
use tailspool_client::Client;
use tailspool_common::units::parse_pair;
use tailspool_common::{HttpUrl, to_the_second};
use tailspool_journal::StreamName;
use tailspool_parse::terminal::inert;
use tailspool_server::{Grant, Problem, Scope, TokenRequest, Tokens};

use crate::context::Context;
use crate::output::{Usage, notice, print_line};
use crate::remote::{ServerArgs, failed};
use crate::served;
use crate::shared_store::StoreArgs;
use crate::table::print_table;

const SIGN_IN_LASTS: &str = "12h";
const HEADINGS: [&str; 6] = ["NAME", "SCOPES", "EXPIRES", "STREAMS", "SUBJECT", "SELECTOR"];

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,

    #[command(flatten)]
    store: StoreArgs,
}

#[derive(Subcommand)]
enum Action {
    /// Create a token and print its secret, which cannot be shown again
    Create {
        /// The token's name. It appears in the audit trail, and as `via` on records that the token
        /// appends
        name: String,

        /// What the token may do, separated by commas: read (list and read streams), content (with
        /// read, see conversations and tool output), write (append), admin (delete streams and
        /// manage tokens). No scope includes another
        #[arg(long = "scope", value_name = "SCOPES", required = true, value_delimiter = ',', value_parser = parse_scope)]
        scopes: Vec<Scope>,

        #[command(flatten)]
        holder: HolderArgs,

        /// When the token expires: a duration from now, such as 30d, or a time [default: never]
        #[arg(long, value_name = "WHEN")]
        expires: Option<String>,

        #[command(flatten)]
        server: ServerArgs,
    },
    /// Print a one-time link that signs a browser in to the console. It is valid for ten minutes
    Link {
        /// The console's URL as the browser reaches it [default: --server, or the address that
        /// `serve` listens on]
        #[arg(long, value_name = "URL")]
        url: Option<String>,

        /// What the browser may do, separated by commas: read, content, write or admin. No scope
        /// includes another
        #[arg(long = "scope", value_name = "SCOPES", default_value = "read,content", value_delimiter = ',', value_parser = parse_scope)]
        scopes: Vec<Scope>,

        #[command(flatten)]
        holder: HolderArgs,

        /// When the browser is signed out: a duration from now, or a time
        #[arg(long, value_name = "WHEN", default_value = SIGN_IN_LASTS)]
        expires: String,

        #[command(flatten)]
        server: ServerArgs,
    },
    /// List the tokens, without their secrets
    List {
        /// Print one JSON object per line
        #[arg(long)]
        json: bool,

        #[command(flatten)]
        server: ServerArgs,
    },
    /// Revoke a token. Its open watches end within a second
    Revoke {
        /// The token's name, as `token list` shows it
        name: StreamName,

        #[command(flatten)]
        server: ServerArgs,
    },
}

// Whose a token is, and what it reaches.
#[derive(clap::Args, Default)]
struct HolderArgs {
    /// Restrict the token to streams whose names match this glob (`*` and `?` are wildcards); can
    /// be repeated
    #[arg(long, value_name = "GLOB", value_delimiter = ',')]
    streams: Vec<String>,

    /// Restrict the token to streams with this label, and add the label to streams that it creates;
    /// can be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_pair)]
    selector: Vec<(String, String)>,

    /// The user that the token acts for. Audit entries, rate limits and cursors belong to the
    /// subject [default: the token's name]
    #[arg(long)]
    subject: Option<String>,
}

impl HolderArgs {
    /// Also for a server, so that a local time is this machine's.
    fn grant(self, name: String, scopes: Vec<Scope>, expires: Option<String>) -> Result<Grant> {
        let Self { streams, selector, subject } = self;
        let selector = selector.into_iter().collect();
        Grant::try_from(TokenRequest { name, scopes, streams, selector, subject, expires })
            .map_err(refused)
    }
}

/// Makes the token `admin`, with every scope, and returns its secret.
pub fn create_admin(tokens: &Tokens) -> Result<String> {
    let grant = HolderArgs::default().grant("admin".into(), Scope::VARIANTS.into(), None)?;
    Ok(tokens.mint(&grant, false)?)
}

/// As `token link` makes it by default.
pub fn create_link(tokens: &Tokens, url: &str) -> Result<String> {
    let (scopes, expires) = (vec![Scope::Read, Scope::Content], Some(SIGN_IN_LASTS.into()));
    let grant = HolderArgs::default().grant(console_name(), scopes, expires)?;
    Ok(link(url, &tokens.mint(&grant, true)?))
}

fn console_name() -> String {
    format!("console-{:08x}", fastrand::u32(..))
}

/// A browser sends no fragment, so the code reaches no proxy's log.
fn link(url: &str, code: &str) -> String {
    format!("{}/#link={code}", url.trim_end_matches('/'))
}

fn parse_scope(text: &str) -> Result<Scope, &'static str> {
    text.trim().parse().map_err(|_| "a scope must be read, content, write or admin")
}

fn refused(problem: Problem) -> anyhow::Error {
    if problem.is_usage() { Usage(problem.to_string()).into() } else { problem.into() }
}

impl Args {
    pub fn execute(self, context: &Context) -> Result<ExitCode> {
        let local = || self.store.open(context).map(Tokens::new);
        // A flag beats the environment.
        let client = |server: ServerArgs| match (self.store.is_given(), server.is_given()) {
            (true, true) => Err(Usage("give --store or --server, not both".into()).into()),
            (true, false) => Ok(None),
            _ => server.client(context),
        };
        let mint_at = |client: &Client, grant: &Grant, as_link| {
            client.persist(|| client.mint(grant, as_link)).map_err(failed)
        };
        match self.action {
            Action::Create { name, scopes, holder, expires, server } => {
                let grant = holder.grant(name, scopes, expires)?;
                let secret = match client(server)? {
                    Some(client) => mint_at(&client, &grant, false)?,
                    None => local()?.mint(&grant, false).map_err(refused)?,
                };
                print_line(&inert(&secret))?;
            }
            Action::Link { url, scopes, holder, expires, server } => {
                if let Some(url) = &url {
                    HttpUrl::parse(url).and_then(HttpUrl::without_query).map_err(|cause| {
                        let advice = "write it like https://logs.example.com";
                        Usage(format!("the link's URL is not valid: {cause}; {advice}"))
                    })?;
                }
                if !scopes.contains(&Scope::Read) {
                    notice(
                        "the console refuses a link without the `read` scope; add it to --scope",
                    );
                }
                let grant = holder.grant(console_name(), scopes, Some(expires))?;
                let (code, usual_url) = match client(server)? {
                    Some(client) => (mint_at(&client, &grant, true)?, client.url().into()),
                    None => {
                        let (store, live_url) = served::find(&self.store, context)?;
                        let code = Tokens::new(store).mint(&grant, true).map_err(refused)?;
                        (code, live_url.unwrap_or_else(|| context.config.serve.url()))
                    }
                };
                print_line(&inert(&link(&url.unwrap_or(usual_url), &code)))?;
            }
            Action::List { json, server } => {
                let tokens: Vec<TokenRequest> = match client(server)? {
                    Some(client) => client.tokens().map_err(failed)?,
                    None => local()?.list()?.into_iter().map(Into::into).collect(),
                };
                if json {
                    for token in tokens {
                        print_line(&serde_json::to_string(&token)?)?;
                    }
                } else {
                    print_table(HEADINGS, tokens.into_iter().map(row).collect())?;
                }
            }
            Action::Revoke { name, server } => match client(server)? {
                Some(client) => client.persist(|| client.revoke(&name)).map_err(failed)?,
                None => local()?.revoke(name.as_str(), |_| true)?,
            },
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn row(token: TokenRequest) -> [String; HEADINGS.len()] {
    let scopes: Vec<_> = token.scopes.iter().map(Scope::to_string).collect();
    let selector: Vec<_> =
        token.selector.iter().map(|(key, value)| format!("{key}={value}")).collect();
    [
        token.name,
        scopes.join(","),
        token.expires.as_deref().map_or("never".into(), to_the_second),
        if token.streams.is_empty() { "*".into() } else { token.streams.join(",") },
        token.subject.unwrap_or_default(),
        selector.join(","),
    ]
}
