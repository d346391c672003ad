//! Certificate signing requests: ours, and other people's.

use std::path::Path;

use x509_cert::{
    SubjectPublicKeyInfo,
    der::{
        self, AnyRef, Decode, Encode,
        oid::{AssociatedOid, db::DB},
    },
    ext::{Extension, ToExtension, pkix::SubjectAltName},
    name::Name,
    request::{CertReq, CertReqInfo, ExtensionReq, Version},
};

use super::{AltName, Signer, keys, read_der, subject::check_subject};
use crate::failure::{Failure, Result};

/// A request whose signature has been checked.
pub struct Request {
    pub key: SubjectPublicKeyInfo,
    subject: Name,
    extensions: Vec<Extension>,
}

/// Returns the request in DER.
pub fn make_request(signer: &Signer, subject: Name, names: &[AltName]) -> Result<Vec<u8>> {
    let mut attributes = Vec::new();
    if !names.is_empty() {
        let extension = AltName::extension(names)?.to_extension(&subject, &[])?;
        attributes.push(ExtensionReq(vec![extension]).try_into()?);
    }
    let (public_key, attributes) = (signer.public.clone(), attributes.try_into()?);
    signer.seal(CertReqInfo { version: Version::V1, subject, public_key, attributes }.to_der()?)
}

impl Request {
    pub fn read(path: &Path) -> Result<Self> {
        let labels = ["CERTIFICATE REQUEST", "NEW CERTIFICATE REQUEST"];
        match read_der("a signing request", path, &labels)?.as_slice() {
            [der] => Self::parse(der),
            _ => Err("there is more than one request here".into()),
        }
        .map_err(|cause| Failure::in_file(path, cause))
    }

    pub(super) fn parse(der: &[u8]) -> Result<Self, String> {
        let damaged = |cause: der::Error| format!("this is not a sound signing request: {cause}");
        let CertReq { info, algorithm, signature } = CertReq::from_der(der).map_err(damaged)?;
        // The signature is on the bytes as they came, and parsing has sorted their sets.
        let parts = Vec::<AnyRef>::from_der(der).map_err(damaged)?;
        keys::verify(
            &info.public_key,
            &algorithm,
            &parts[0].to_der().map_err(damaged)?,
            &signature,
        )?;

        let asked = info.attributes.iter().filter(|attribute| attribute.oid == ExtensionReq::OID);
        let mut extensions = Vec::new();
        for list in asked.flat_map(|attribute| attribute.values.iter()) {
            extensions.extend(list.decode_as::<Vec<Extension>>().map_err(damaged)?);
        }
        Ok(Self { key: info.public_key, subject: info.subject, extensions })
    }

    pub fn subject(&self) -> Result<Name, String> {
        check_subject(&self.subject).map(|()| self.subject.clone())
    }

    pub fn names(&self) -> Result<Vec<AltName>, String> {
        let mut lists = self.extensions.iter().filter(|asked| asked.extn_id == SubjectAltName::OID);
        let Some(list) = lists.next() else { return Ok(Vec::new()) };
        let list = SubjectAltName::from_der(list.extn_value.as_bytes()).ok();
        let list = list.filter(|_| lists.next().is_none());
        let list = list.ok_or("its list of alternative names is damaged or repeated")?;
        list.0.iter().map(AltName::from_request).collect()
    }

    /// The extensions that it asks for and does not get: all but its names, or those too.
    pub fn ignored(&self, drops_names: bool) -> Vec<String> {
        let ids = self.extensions.iter().map(|asked| asked.extn_id);
        let name = |id| DB.by_oid(&id).map_or(id.to_string(), |name| name.replace("id-ce-", ""));
        let mut ignored: Vec<_> = ids.filter(|&id| id != SubjectAltName::OID).map(name).collect();
        match drops_names.then(|| self.names()) {
            Some(Ok(names)) => ignored.extend(names.iter().map(AltName::to_string)),
            Some(Err(_)) => ignored.push(name(SubjectAltName::OID)),
            None => {}
        }
        ignored
    }
}
