//! The fields of a certificate that rustls reads and does not hand out (RFC 5280, 4.1).

use der::asn1::{AnyRef, GeneralizedTime, UtcTime};
use der::{Reader, SliceReader, Tag, Tagged};
use rustls::pki_types::UnixTime;

/// The object identifiers 2.5.4.3, 2.5.29.15 and 2.5.29.19.
const COMMON_NAME: &[u8] = &[0x55, 4, 3];
const KEY_USAGE: &[u8] = &[0x55, 29, 15];
const BASIC_CONSTRAINTS: &[u8] = &[0x55, 29, 19];

/// The tags `[0]` and `[3]`.
const VERSION: u8 = 0xa0;
const EXTENSIONS: u8 = 0xa3;
/// In the first byte of a key's usage.
const KEY_CERT_SIGN: u8 = 0x04;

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
        // After the version, the serial number and the algorithm.
        let mut fields = signed_fields(certificate).skip(3);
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

/// Whether it may sign others, by OpenSSL's rule. rustls asks no such thing of what it trusts.
pub(crate) fn is_authority(certificate: &[u8]) -> bool {
    let field = |tag: u8| signed_fields(certificate).find(|field| u8::from(field.tag()) == tag);
    let extensions = field(EXTENSIONS).and_then(|field| first_element(field.value()));
    let extension = |id: &[u8]| {
        let is_wanted = |it: &AnyRef<'_>| first_element(it.value()).map(AnyRef::value) == Some(id);
        let extension = elements(extensions?.value()).find(is_wanted)?;
        first_element(elements(extension.value()).last()?.value())
    };
    // The byte before counts unused bits.
    let may_sign = extension(KEY_USAGE)
        .map(|usage| usage.value().get(1).is_some_and(|bits| bits & KEY_CERT_SIGN != 0));
    let is_ca = extension(BASIC_CONSTRAINTS).map(|constraints| {
        first_element(constraints.value())
            .is_some_and(|it| it.tag() == Tag::Boolean && it.value() != [0])
    });
    match (is_ca, may_sign) {
        // Version 1 has no way to say it.
        (None, None) => field(VERSION).is_none(),
        _ => is_ca != Some(false) && may_sign != Some(false),
    }
}

fn signed_fields(certificate: &[u8]) -> impl Iterator<Item = AnyRef<'_>> {
    let signed = first_element(certificate).and_then(|whole| first_element(whole.value()));
    elements(signed.map(AnyRef::value).unwrap_or_default())
}

fn first_element(bytes: &[u8]) -> Option<AnyRef<'_>> {
    elements(bytes).next()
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
