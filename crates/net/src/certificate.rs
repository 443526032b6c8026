//! The fields of a certificate that rustls reads and does not hand out (RFC 5280, 4.1).

use der::asn1::{AnyRef, GeneralizedTime, UtcTime};
use der::{Reader, SliceReader};
use rustls::pki_types::UnixTime;

/// The object identifier 2.5.4.3.
const COMMON_NAME: &[u8] = &[0x55, 4, 3];

pub(crate) struct Fields<'a> {
    pub not_before: UnixTime,
    pub not_after: UnixTime,
    /// The last, which is the most specific.
    pub common_name: Option<&'a str>,
    pub is_self_issued: bool,
}

impl<'a> Fields<'a> {
    /// Of a certificate of version 3, the only one that rustls takes.
    pub fn parse(certificate: &'a [u8]) -> Option<Self> {
        let signed = elements(elements(certificate).next()?.value()).next()?;
        // After the version, the serial number and the algorithm.
        let mut fields = elements(signed.value()).skip(3);
        let (issuer, validity, subject) = (fields.next()?, fields.next()?, fields.next()?);
        let mut times = elements(validity.value()).map(time);
        let attributes = elements(subject.value()).flat_map(|set| elements(set.value()));
        Some(Self {
            not_before: times.next()??,
            not_after: times.next()??,
            common_name: attributes.filter_map(common_name).last(),
            is_self_issued: issuer == subject,
        })
    }
}

fn elements(bytes: &[u8]) -> impl Iterator<Item = AnyRef<'_>> {
    let mut reader = SliceReader::new(bytes).ok();
    std::iter::from_fn(move || reader.as_mut()?.decode().ok())
}

fn time(element: AnyRef<'_>) -> Option<UnixTime> {
    let short = element.decode_as::<UtcTime>().map(|time| time.to_unix_duration());
    let long = |_| element.decode_as::<GeneralizedTime>().map(|time| time.to_unix_duration());
    short.or_else(long).ok().map(UnixTime::since_unix_epoch)
}

fn common_name(attribute: AnyRef<'_>) -> Option<&str> {
    let mut parts = elements(attribute.value());
    parts.next().filter(|kind| kind.value() == COMMON_NAME)?;
    str::from_utf8(parts.next()?.value()).ok()
}
