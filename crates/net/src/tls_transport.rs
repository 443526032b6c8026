//! TLS for ureq on our own settings, since its connector takes no verifier.

use std::fmt;
use std::io::{self, Read, Write};
use std::sync::Arc;

use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection, StreamOwned};
use ureq::Error;
use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, Connector, LazyBuffers, NextTimeout, Transport, TransportAdapter,
};

use crate::TlsFiles;

#[derive(Debug)]
pub(crate) struct TlsConnector {
    /// None for a server that speaks plaintext.
    pub server: Option<Arc<ClientConfig>>,
    pub is_proxied: bool,
}

impl<In: Transport> Connector<In> for TlsConnector {
    type Out = Box<dyn Transport>;

    fn connect(
        &self,
        details: &ConnectionDetails,
        chained: Option<In>,
    ) -> Result<Option<Self::Out>, Error> {
        let transport: Self::Out = Box::new(chained.ok_or(Error::ConnectionFailed)?);
        if !details.needs_tls() {
            return Ok(Some(transport));
        }
        // ureq reaches a proxy through the same connectors, with settings that name none. The
        // server's authority and our identity are not for it.
        let is_to_proxy = self.is_proxied && details.config.proxy().is_none();
        let config = match self.server.as_ref().filter(|_| !is_to_proxy) {
            Some(config) => config.clone(),
            None => TlsFiles::default().client_config().map_err(io::Error::other)?.into(),
        };
        let host = details.uri.host().unwrap_or_default().trim_matches(['[', ']']);
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        let mut conn = ClientConnection::new(config, name).map_err(io::Error::other)?;
        let mut sock = TransportAdapter::new(transport, details.current_time.clone());
        sock.set_timeout(details.timeout);
        conn.complete_io(&mut sock)?;
        let config = details.config;
        let buffers = LazyBuffers::new(config.input_buffer_size(), config.output_buffer_size());
        Ok(Some(Box::new(TlsTransport { buffers, stream: StreamOwned { conn, sock } })))
    }
}

struct TlsTransport {
    buffers: LazyBuffers,
    stream: StreamOwned<ClientConnection, TransportAdapter>,
}

impl Transport for TlsTransport {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    /// Not through the stream's own `write`, which keeps an error for the next call.
    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), Error> {
        let StreamOwned { conn, sock } = &mut self.stream;
        sock.set_timeout(timeout);
        let mut rest = &self.buffers.output()[..amount];
        while !rest.is_empty() {
            let taken = conn.writer().write(rest)?;
            if taken == 0 && !conn.wants_write() {
                return Err(Error::Io(io::ErrorKind::WriteZero.into()));
            }
            rest = &rest[taken..];
            while conn.wants_write() {
                conn.write_tls(sock)?;
            }
        }
        Ok(())
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, Error> {
        self.stream.sock.set_timeout(timeout);
        let amount = self.stream.read(self.buffers.input_append_buf())?;
        self.buffers.input_appended(amount);
        Ok(amount > 0)
    }

    fn is_open(&mut self) -> bool {
        self.stream.sock.get_mut().is_open()
    }

    fn is_tls(&self) -> bool {
        true
    }
}

impl fmt::Debug for TlsTransport {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("TlsTransport")
    }
}
