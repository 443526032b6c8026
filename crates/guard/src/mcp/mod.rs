//! A proxy that guards an MCP server, on stdio with plain threads.
//!
//! `proxy` decides what passes and what is cut, and knows who is still waiting. `child` and `http`
//! are the guarded server, on stdio or on streamable HTTP.

mod child;
mod http;
pub(crate) mod proxy;

use tailspool_mcp::workers::spawn;

pub use self::http::Endpoint;
pub use self::proxy::{Budgets, Proxy, ProxyError, Server, proxy};
