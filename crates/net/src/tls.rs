//! A client's TLS settings. Files are checked at the start and read again for each handshake, so
//! a renewed certificate needs no restart.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use rustls::client::ResolvesClientCert;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use rustls::{ClientConfig, SignatureScheme};

use crate::Verifier;

#[allow(deprecated, reason = "the other provider needs more build tools than a C compiler")]
pub(crate) static PROVIDER: LazyLock<Arc<CryptoProvider>> =
    LazyLock::new(|| Arc::new(rustls::crypto::ring::default_provider()));

/// By default the system's certificates are trusted, or those in `SSL_CERT_FILE`.
#[derive(Clone, Default)]
pub struct TlsFiles {
    /// Certificates to trust instead.
    pub authority: Option<PathBuf>,
    /// Our own certificate and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
}

impl TlsFiles {
    /// The error names the file that is wrong.
    pub fn client_config(&self) -> Result<ClientConfig, String> {
        let builder = ClientConfig::builder_with_provider(PROVIDER.clone())
            .with_safe_default_protocol_versions()
            .map_err(|error| error.to_string())?
            .dangerous()
            .with_custom_certificate_verifier(Verifier::new(self.authority.as_deref())?);
        let Some((certificate, key)) = self.identity.clone() else {
            return Ok(builder.with_no_client_auth());
        };
        let identity = Identity { certificate, key };
        identity.read()?;
        Ok(builder.with_client_cert_resolver(Arc::new(identity)))
    }
}

#[derive(Debug)]
struct Identity {
    certificate: PathBuf,
    key: PathBuf,
}

impl Identity {
    fn read(&self) -> Result<CertifiedKey, String> {
        let (chain, path) = (read_certificates(&self.certificate)?, self.key.display());
        let key = PrivateKeyDer::from_pem_slice(&read_pem(&self.key)?)
            .map_err(|_| format!("{path} holds no unencrypted private key in PEM"))?;
        CertifiedKey::from_der(chain, key, &PROVIDER).map_err(|error| {
            format!("cannot use {path} as the key of {}: {error}", self.certificate.display())
        })
    }
}

impl ResolvesClientCert for Identity {
    fn resolve(&self, _: &[&[u8]], _: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        let warn = |cause: &String| tracing::warn!(cause, "connecting with no client certificate");
        self.read().inspect_err(warn).ok().map(Arc::new)
    }

    fn has_certs(&self) -> bool {
        true
    }
}

pub(crate) fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let found: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&read_pem(path)?).collect();
    let found = found.ok().filter(|certificates| !certificates.is_empty());
    found.ok_or_else(|| format!("{} holds no certificate in PEM", path.display()))
}

fn read_pem(path: &Path) -> Result<Vec<u8>, String> {
    let bytes =
        std::fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    Ok(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).to_vec())
}
