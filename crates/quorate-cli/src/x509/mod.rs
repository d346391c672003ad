//! X.509: signing requests (RFC 2986) and certificates (RFC 5280).

mod alt_name;
mod certificate;
#[cfg(fuzzing)]
pub mod fuzzing;
mod issuer;
mod keys;
mod request;
mod subject;

use std::path::Path;

pub use alt_name::AltName;
pub use certificate::{Draft, Role, Usage, validity};
pub use issuer::Issuer;
pub use keys::Signer;
pub use request::{Request, make_request};
pub use subject::{parse_subject, show_name};
use x509_cert::der::{self, Any, AnyRef, Decode, Encode, Tag};

use crate::{
    failure::{Failure, Result},
    input, text,
};

const MAX_FILE_LEN: usize = 128 << 10;

fn read_der(what: &str, path: &Path, labels: &[&str]) -> Result<Vec<Vec<u8>>> {
    let bytes = input::read(what, path, MAX_FILE_LEN)?;
    der_in(&bytes, labels)
        .ok_or_else(|| Failure::in_file(path, format!("this is not {what} in PEM or DER")))
}

/// The DER in a file: all of it, or else each PEM block with one of `labels`. There is at least one.
fn der_in(bytes: &[u8], labels: &[&str]) -> Option<Vec<Vec<u8>>> {
    if bytes.starts_with(&[0x30]) && AnyRef::from_der(bytes).is_ok() {
        return Some(vec![bytes.to_vec()]);
    }
    let text = text::decode(bytes);
    let blocks = text.split("-----BEGIN ").skip(1).filter_map(|block| block.split_once("-----"));
    let blocks = blocks.filter(|(label, _)| labels.contains(label));
    let blocks = blocks.map(|(_, rest)| text::from_base64(rest.split_once("-----END ")?.0));
    blocks.collect::<Option<Vec<_>>>().filter(|blocks| !blocks.is_empty())
}

/// A SEQUENCE of parts that are already encoded.
fn sequence(parts: &[Vec<u8>]) -> der::Result<Vec<u8>> {
    Any::new(Tag::Sequence, parts.concat())?.to_der()
}

impl From<der::Error> for Failure {
    fn from(cause: der::Error) -> Self {
        Self::new(format!("cannot encode the result: {cause}"))
    }
}
