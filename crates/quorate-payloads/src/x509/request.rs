//! Certificate signing requests: ours, and other people's.
//!
//! Devices and libraries bend the format, and OpenSSL lets them. So a request is read one field at a
//! time, and only as deep as it is used. That also lets a refusal name its field.

use der::{
    Any, Decode, Encode, Reader, SliceReader, Tag, Tagged,
    asn1::{ObjectIdentifier, OctetString},
    oid::AssociatedOid,
};
use x509_cert::{
    SubjectPublicKeyInfo,
    ext::{ToExtension, pkix::SubjectAltName},
    name::Name,
    request::{CertReqInfo, ExtensionReq, Version},
};

use super::{AltName, SigningKey, Unsigned, cannot_encode, keys, signing::Signed, subject};
use crate::Error;

/// The attributes that ask for extensions: PKCS #9's, and Microsoft's older one.
const EXTENSION_REQUESTS: [ObjectIdentifier; 2] =
    [ExtensionReq::OID, ObjectIdentifier::new_unwrap("1.3.6.1.4.1.311.2.1.14")];

/// A request whose signature has been checked.
pub struct Request {
    /// The key to certify.
    pub key: SubjectPublicKeyInfo,
    subject: Any,
    extensions: Vec<Asked>,
}

/// An extension that a request asks for.
#[derive(PartialEq)]
struct Asked {
    /// None if its numbers are too large for the type.
    id: Option<ObjectIdentifier>,
    value: OctetString,
}

/// A request for a certificate on `key`.
pub fn new_request(key: &SigningKey, subject: Name, names: &[AltName]) -> Result<Unsigned, Error> {
    let body = || {
        let mut attributes = Vec::new();
        if !names.is_empty() {
            let extension = AltName::extension(names)?.to_extension(&subject, &[])?;
            attributes.push(ExtensionReq(vec![extension]).try_into()?);
        }
        let (public_key, attributes) = (key.info.clone(), attributes.try_into()?);
        CertReqInfo { version: Version::V1, subject, public_key, attributes }.to_der()
    };
    Ok(key.will_sign(body().map_err(cannot_encode)?))
}

impl Request {
    /// Reads a request, and checks its signature.
    pub fn from_der(der: &[u8]) -> Result<Self, Error> {
        let Signed { body, algorithm, signature } = Signed::from_der(der).map_err(|_| {
            "this is not a whole signing request, with a body, a signature algorithm and a signature"
        })?;
        let body = body.to_der().map_err(cannot_encode)?;
        let request = Self::from_body(&body)?;
        keys::verify(&request.key, &algorithm, &body, signature.as_bytes().unwrap_or_default())?;
        Ok(request)
    }

    /// Its subject, in string types that every verifier reads.
    pub fn subject(&self) -> Result<Name, Error> {
        let unread = "its subject is damaged, or has a UniversalString";
        Ok(subject::checked(&self.subject.decode_as().map_err(|_| unread)?)?)
    }

    /// Its alternative names.
    pub fn names(&self) -> Result<Vec<AltName>, Error> {
        let mut lists = self.extensions.iter().filter(|it| it.id == Some(SubjectAltName::OID));
        let Some(list) = lists.next() else { return Ok(Vec::new()) };
        if lists.any(|other| other != list) {
            return Err("it has two lists of alternative names, which differ".into());
        }
        let list = SubjectAltName::from_der(list.value.as_bytes());
        let list = list.map_err(|_| "its list of alternative names is damaged")?;
        Ok(list.0.iter().map(AltName::from_request).collect::<Result<_, _>>()?)
    }

    /// The extensions that it asks for and does not get: all but its names, or those too.
    pub fn ignored(&self, drops_names: bool) -> Vec<String> {
        let others = self.extensions.iter().filter(|asked| asked.id != Some(SubjectAltName::OID));
        let name = |asked: &Asked| asked.id.map_or("a private extension".into(), keys::name_of);
        let mut ignored: Vec<_> = others.map(name).collect();
        match drops_names.then(|| self.names()) {
            Some(Ok(names)) => ignored.extend(names.iter().map(AltName::to_string)),
            Some(Err(_)) => ignored.push(keys::name_of(SubjectAltName::OID)),
            None => {}
        }
        ignored
    }

    /// Skips the signature, which no mutation would get past.
    #[cfg(fuzzing)]
    pub fn from_unsigned_body(body: &[u8]) -> Result<Self, Error> {
        Self::from_body(body)
    }

    fn from_body(body: &[u8]) -> Result<Self, Error> {
        let fields = Vec::<Any>::from_der(body).unwrap_or_default();
        let [version, subject, key, attributes @ ..] = fields.as_slice() else {
            return Err("it lacks a version, a subject or a public key".into());
        };
        match (version.decode_as::<u8>(), attributes.len()) {
            (Ok(0), 0 | 1) => {}
            (Ok(other), 0 | 1) => {
                return Err(format!("its version field is {other}, and must be 0").into());
            }
            _ => return Err("this is not a signing request: it has other fields".into()),
        }
        let key = key.decode_as().and_then(keys::canonical);
        Ok(Self {
            key: key.map_err(|_| "its public key is damaged")?,
            subject: subject.clone(),
            extensions: attributes.first().map_or(Ok(Vec::new()), extensions)?,
        })
    }
}

fn extensions(attributes: &Any) -> Result<Vec<Asked>, &'static str> {
    let (damaged, mut asked) = ("its attributes are damaged", Vec::new());
    let attributes = items(attributes).filter(|_| attributes.tag().is_context_specific());
    for attribute in attributes.ok_or(damaged)? {
        let [id, values] = items(&attribute).and_then(|it| it.try_into().ok()).ok_or(damaged)?;
        if Any::decode_as(&id).is_ok_and(|id| EXTENSION_REQUESTS.contains(&id)) {
            for list in items(&values).ok_or(damaged)? {
                let list = items(&list).and_then(|list| list.iter().map(extension).collect());
                asked.append(&mut list.ok_or("its list of extensions is damaged")?);
            }
        }
    }
    Ok(asked)
}

/// Whether it is critical does not matter, since none is copied as it stands.
fn extension(extension: &Any) -> Option<Asked> {
    match items(extension)?.as_slice() {
        [id, value] | [id, _, value] if id.tag() == Tag::ObjectIdentifier => {
            Some(Asked { id: id.decode_as().ok(), value: value.decode_as().ok()? })
        }
        _ => None,
    }
}

/// What a SEQUENCE or a SET holds, in any order and with any repeats.
fn items(container: &Any) -> Option<Vec<Any>> {
    let (mut reader, mut items) = (SliceReader::new(container.value()).ok()?, Vec::new());
    while !reader.is_finished() {
        items.push(reader.decode().ok()?);
    }
    container.tag().is_constructed().then_some(items)
}
