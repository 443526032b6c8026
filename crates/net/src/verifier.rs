//! Checks a server's certificate. It must be signed by a trusted authority, or be trusted itself,
//! byte for byte.
//!
//! The second is for what plain `openssl req -x509` makes, which calls itself an authority and may
//! have its host only as its common name. Its dates, its name and the server's key are checked too.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

use crate::certificate::{Fields, is_authority};
use crate::tls::{PROVIDER, read_certificates};

type Certificates = Vec<CertificateDer<'static>>;

/// Read at the first handshake, so that no start waits for them.
static SYSTEM: LazyLock<Certificates> =
    LazyLock::new(|| rustls_native_certs::load_native_certs().certs);

#[derive(Debug)]
pub struct Verifier(Trusted);

#[derive(Debug)]
enum Trusted {
    System,
    File(PathBuf),
    Given(Certificates),
}

impl Verifier {
    /// It trusts the file's certificates. With no file, those in `SSL_CERT_FILE` and
    /// `SSL_CERT_DIR`, or else the system's.
    pub fn new(file: Option<&Path>) -> Result<Arc<Self>, String> {
        file.map(read_certificates).transpose()?;
        Ok(Arc::new(Self(file.map_or(Trusted::System, |file| Trusted::File(file.into())))))
    }

    /// It trusts these, which are in DER.
    pub fn of(certificates: Vec<Vec<u8>>) -> Arc<Self> {
        Arc::new(Self(Trusted::Given(certificates.into_iter().map(Into::into).collect())))
    }

    fn trusted(&self) -> Result<Certificates, String> {
        let is_set = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        match (&self.0, is_set("SSL_CERT_FILE")) {
            (Trusted::File(path), _) => read_certificates(path),
            (Trusted::Given(certificates), _) => Ok(certificates.clone()),
            (Trusted::System, None) => Ok(SYSTEM.clone()),
            (Trusted::System, Some(path)) => {
                let mut found = read_certificates(path.as_ref())
                    .map_err(|cause| format!("cannot use SSL_CERT_FILE: {cause}"))?;
                if is_set("SSL_CERT_DIR").is_some() {
                    found.extend_from_slice(&SYSTEM);
                }
                Ok(found)
            }
        }
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let trusted = self.trusted().map_err(Error::General)?;
        let parsed = ParsedCertificate::try_from(certificate)?;
        let fields = Fields::parse(certificate);
        if trusted.iter().any(|it| **it == **certificate) {
            verify_alone(&parsed, &fields.ok_or(CertificateError::BadEncoding)?, name, now)?;
            return Ok(ServerCertVerified::assertion());
        }
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(trusted.into_iter().filter(|it| is_authority(it)));
        let algorithms = PROVIDER.signature_verification_algorithms.all;
        verify_server_cert_signed_by_trust_anchor(&parsed, &roots, intermediates, now, algorithms)
            .map_err(|error| match fields {
                // That it calls itself an authority is not what the user has to mend.
                Some(fields) if fields.is_self_issued => CertificateError::UnknownIssuer.into(),
                _ => error,
            })?;
        verify_server_name(&parsed, name)?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = &PROVIDER.signature_verification_algorithms;
        verify_tls12_signature(message, certificate, signature, algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = &PROVIDER.signature_verification_algorithms;
        verify_tls13_signature(message, certificate, signature, algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        PROVIDER.signature_verification_algorithms.supported_schemes()
    }
}

/// For a certificate that is trusted itself.
fn verify_alone(
    parsed: &ParsedCertificate<'_>,
    fields: &Fields<'_>,
    name: &ServerName<'_>,
    time: UnixTime,
) -> Result<(), Error> {
    let &Fields { not_before, not_after, .. } = fields;
    if time < not_before {
        return Err(CertificateError::NotValidYetContext { time, not_before }.into());
    }
    if time > not_after {
        return Err(CertificateError::ExpiredContext { time, not_after }.into());
    }
    match (verify_server_name(parsed, name), fields.common_name) {
        // As in curl, the common name counts only where there is no other.
        (
            Err(Error::InvalidCertificate(CertificateError::NotValidForNameContext {
                expected,
                presented,
            })),
            Some(common_name),
        ) if presented.is_empty() => {
            if is_named(common_name, name) {
                return Ok(());
            }
            let presented = vec![format!("{common_name:?}")];
            Err(CertificateError::NotValidForNameContext { expected, presented }.into())
        }
        (verdict, _) => verdict,
    }
}

fn is_named(pattern: &str, name: &ServerName<'_>) -> bool {
    let host = name.to_str();
    let host = host.trim_end_matches('.');
    match (pattern.strip_prefix("*."), name) {
        (Some(domain), ServerName::DnsName(_)) if domain.contains('.') => {
            host.split_once('.').is_some_and(|(_, parent)| parent.eq_ignore_ascii_case(domain))
        }
        _ => pattern.eq_ignore_ascii_case(host),
    }
}
