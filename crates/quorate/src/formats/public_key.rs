use pkcs8::{
    SubjectPublicKeyInfoRef,
    der::{Decode, Encode, asn1::BitStringRef},
};

use super::{asn1, check_len, pem, refusal, text};
use crate::{Error, PublicKey};

impl PublicKey {
    /// The most bytes that [`parse`](Self::parse) reads: 64 KiB.
    pub const MAX_FILE_LEN: usize = super::MAX_KEY_FILE_LEN;

    /// Reads a SubjectPublicKeyInfo in PEM, DER or base64. PEM may have any line endings, a
    /// byte-order mark, and other text or blocks around it.
    pub fn parse(file: &[u8]) -> Result<Self, Error> {
        check_len("public key", file, Self::MAX_FILE_LEN)?;
        let text = text::decode(file);
        match pem::find(&text, "public key")? {
            Some(block) if block.label == "RSA PUBLIC KEY" => Err(asn1::foreign("RSA")),
            Some(block) => from_spki(&block.der()?),
            None if let Some(der) = text::base64(&text) => from_spki(&der),
            None => from_spki(file),
        }
    }

    /// The SubjectPublicKeyInfo in PEM, as OpenSSL writes it.
    pub fn to_pem(&self) -> String {
        let point = self.to_uncompressed();
        let der = BitStringRef::from_bytes(&point).and_then(|subject_public_key| {
            let algorithm = asn1::algorithm(self.curve());
            SubjectPublicKeyInfoRef { algorithm, subject_public_key }.to_der()
        });
        pem::encode("PUBLIC KEY", &der.expect("a key is short enough for DER"))
    }
}

fn from_spki(der: &[u8]) -> Result<PublicKey, Error> {
    let malformed =
        || refusal("this is not a public key in PEM or DER: a SubjectPublicKeyInfo is needed");
    let info = SubjectPublicKeyInfoRef::from_der(der).map_err(|_| malformed())?;
    let point = info.subject_public_key.as_bytes().ok_or_else(malformed)?;
    PublicKey::from_bytes(asn1::curve_of(&info.algorithm)?, point)
}
