//! Quorate, by a protocol and an MtA. Encoding and decoding are timed with the rest.

use quorate::{Outgoing, Protocol, Request, Scheme, ShareFile, Signer};
use quorate_peers_report::Trace;

use super::{Contender, network};
use crate::{
    Result,
    signing::{files, message, sign},
};

pub struct Key(Vec<ShareFile>, Protocol);

impl Key {
    pub fn deal(signers: usize, protocol: Protocol, scheme: Scheme) -> Result<Self> {
        Ok(Self(files(signers, scheme)?, protocol))
    }
}

/// Brings the tables of the scheme's test pairing to their full size, in both directions.
pub fn warm_up(scheme: Scheme, runs: usize) -> Result {
    let files = files(2, scheme)?;
    (0..runs).try_for_each(|_| sign(&files, Protocol::Dkls23).map(drop))
}

impl Contender for Key {
    fn public_key(&self) -> Vec<u8> {
        self.0[0].share().key().public_key().as_bytes().to_vec()
    }

    fn sign(&self) -> Result<(Trace, Vec<Vec<u8>>)> {
        let ids: Vec<_> = self.0.iter().map(|file| file.share().party()).collect();
        let mut sessions = Vec::new();
        let len = |message: &Outgoing| Ok(message.bytes().len());
        let trace = network::run(ids.len(), len, |me, inbox| {
            if inbox.is_empty() {
                let signer = Signer::new(self.0[me].share(), self.0[me].pairings(), &ids)?;
                sessions.push(signer.sign(self.1, &[Request::new(&message())])?);
            }
            for (from, message) in inbox {
                sessions[me].receive(ids[from], message.bytes())?;
            }
            Ok(sessions[me]
                .outgoing()
                .into_iter()
                .map(|sent| (sent.to().number() - 1, sent))
                .collect())
        })?;
        let signatures = sessions.into_iter().map(|session| Ok(session.finish()?[0].to_raw()));
        Ok((trace, signatures.collect::<Result<_>>()?))
    }
}
