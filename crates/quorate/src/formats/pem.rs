//! Finds PEM blocks among other text, however their lines were wrapped, indented or ended.
//!
//! It is written by hand because a block may hold a private key. The lenient PEM crates neither wipe
//! their buffers nor decode in constant time, and the one that does takes only a lone, tidy block.

use base64ct::{Base64, Encoding};
use pkcs8::{LineEnding, der::pem};
use zeroize::Zeroizing;

use super::{asn1, refusal, text};
use crate::Error;

const BEGIN: &str = "-----BEGIN ";

/// What lies between a BEGIN line and its END line.
pub struct Block<'a> {
    /// The words after BEGIN.
    pub label: &'a str,
    pub(super) body: &'a str,
}

impl Block<'_> {
    /// The bytes that it encodes.
    pub fn der(&self) -> Result<Zeroizing<Vec<u8>>, Error> {
        if self.body.contains("\\n") {
            return Err(refusal(
                "the PEM block has `\\n` where its line breaks were: put them back",
            ));
        }
        let base64 = text::visible(self.body);
        let mut der = Zeroizing::new(vec![0; base64.len()]);
        let len = Base64::decode(base64.as_bytes(), &mut der).map(<[u8]>::len);
        der.truncate(len.map_err(|_| refusal("the PEM block is damaged: it is not base64"))?);
        Ok(der)
    }
}

/// The one block that holds a `kind`, "private key" or "public key". `None` if this is not PEM.
pub fn find<'a>(text: &'a str, kind: &str) -> Result<Option<Block<'a>>, Error> {
    let blocks: Option<Vec<_>> = text.split(BEGIN).skip(1).map(block).collect();
    let blocks =
        blocks.ok_or(refusal("the PEM block is cut short: it has no matching END line"))?;
    if blocks.is_empty() {
        return Ok(None);
    }
    let holds = |block: &Block, kind: &str| block.label.ends_with(&kind.to_uppercase());
    let (mut wanted, others): (Vec<_>, Vec<_>) = blocks.into_iter().partition(|b| holds(b, kind));
    let mut known = ["private key", "public key", "certificate"].into_iter();
    match (wanted.len(), known.find(|kind| others.iter().any(|block| holds(block, kind)))) {
        (1, _) => Ok(wanted.pop()),
        (0, _) if others.iter().any(|block| block.label.starts_with("PGP ")) => Err(refusal(
            "this is in OpenPGP's format, which is not read: convert the key to PEM first",
        )),
        (0, _) if others.iter().any(|block| block.label == "PKCS12") => Err(asn1::pkcs12()),
        (0, Some(other)) => Err(refusal(format!("the PEM holds a {other}, not a {kind}"))),
        (0, None) => Err(refusal(format!("the PEM holds no {kind}"))),
        (count, _) => Err(refusal(format!("the PEM holds {count} {kind}s: keep only one"))),
    }
}

/// Reads what follows [`BEGIN`].
fn block(text: &str) -> Option<Block<'_>> {
    let (label, rest) = text.split_once("-----")?;
    let (body, end) = rest.split_once("-----END ")?;
    end.starts_with(label).then_some(Block { label, body })
}

pub(super) fn encode(label: &str, der: &[u8]) -> String {
    pem::encode_string(label, LineEnding::LF, der).expect("the label is valid and the key is short")
}
