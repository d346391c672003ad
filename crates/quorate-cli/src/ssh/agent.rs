//! Answering the agent's two requests: to list keys, and to sign.

use quorate::{Path, Signature};
use quorate_node::{Error, Payload};
use ssh_key::{
    HashAlg, Mpint, PublicKey,
    encoding::{Decode, Decoder, Encode},
};

use super::{purpose::purpose, string, strings};
use crate::{
    report::note,
    split_key::{KeySource, SplitKey},
};

const FAILURE: u8 = 5;
const REQUEST_IDENTITIES: u8 = 11;
const IDENTITIES_ANSWER: u8 = 12;
const SIGN_REQUEST: u8 = 13;
const SIGN_RESPONSE: u8 = 14;

pub struct Agent(pub KeySource);

/// A key that OpenSSH can use.
pub struct Identity {
    key: SplitKey,
    public: PublicKey,
    blob: Vec<u8>,
    comment: String,
}

impl Agent {
    /// This blocks while a cluster is asked.
    pub fn identities(&self) -> Result<Vec<Identity>, Error> {
        Ok(self.0.keys()?.into_iter().filter_map(Identity::new).collect())
    }

    /// This blocks. A refusal carries no reason, so that goes to standard error.
    pub fn answer(&self, request: &[u8]) -> Vec<u8> {
        let answer = match request {
            [REQUEST_IDENTITIES] => self.list(),
            [SIGN_REQUEST, fields @ ..] => self.sign(fields),
            // Every ssh tries an extension first, so these are not worth a line.
            _ => return vec![FAILURE],
        };
        answer.unwrap_or_else(|reason| {
            note(format_args!("Refused a request: {reason}"));
            vec![FAILURE]
        })
    }

    fn list(&self) -> Result<Vec<u8>, String> {
        let identities = self.identities().map_err(|cause| cause.to_string())?;
        let entries = identities.iter().flat_map(|own| [&own.blob, own.comment.as_bytes()]);
        let entries = strings(&entries.collect::<Vec<_>>()).ok_or("there are too many keys")?;
        Ok([&[IDENTITIES_ANSWER][..], &(identities.len() as u32).to_be_bytes(), &entries].concat())
    }

    fn sign(&self, fields: &[u8]) -> Result<Vec<u8>, String> {
        let (blob, data) = sign_request(fields).ok_or("it is malformed")?;
        let purpose = purpose(&data, &blob).ok_or("it is neither an SSH login nor an SSHSIG")?;
        let identities = self.identities().map_err(|cause| cause.to_string())?;
        let own = identities.iter().find(|own| own.blob == blob).ok_or("its key is not served")?;

        let item = (Payload::message(own.key.info().curve().hash(), &data), Path::default());
        let signature = own.key.sign(&[item]).map_err(|cause| cause.to_string())?.remove(0);
        let signature = own.encode(&signature).ok_or("the signature cannot be encoded")?;
        note(format_args!("Signed {purpose} with {}", own.public.fingerprint(HashAlg::Sha256)));
        Ok([vec![SIGN_RESPONSE], signature].concat())
    }
}

/// The key and the data. The flags choose among hashes for RSA, and mean nothing here.
pub fn sign_request(fields: &[u8]) -> Option<(Vec<u8>, Vec<u8>)> {
    let fields = &mut Decoder::from_bytes(fields).ok()?;
    let (blob, data, _flags) = (string(fields)?, string(fields)?, u32::decode(fields).ok()?);
    fields.is_finished().then_some((blob, data))
}

impl Identity {
    /// There is none on secp256k1.
    fn new(key: SplitKey) -> Option<Self> {
        let public = PublicKey::from_openssh(&key.info().public_key().to_openssh().ok()?).ok()?;
        let committee = key.info().committee();
        let comment = match &key {
            SplitKey::InCluster(_, key) => format!("quorate:{}", key.name()),
            SplitKey::Shares(_) => {
                format!("quorate:{}-of-{}", committee.quorum(), committee.parties())
            }
        };
        Some(Self { blob: public.to_bytes().ok()?, key, public, comment })
    }

    pub fn describe(&self) -> String {
        format!("{} {}", self.public.fingerprint(HashAlg::Sha256), self.comment)
    }

    fn encode(&self, signature: &Signature) -> Option<Vec<u8>> {
        let mut numbers = Vec::new();
        for number in [signature.r(), signature.s()] {
            Mpint::from_bytes(number).ok()?.encode(&mut numbers).ok()?;
        }
        strings(&[&strings(&[self.public.algorithm().as_str().as_bytes(), &numbers])?])
    }
}
