//! Quorate, by a protocol and an MtA. Encoding and decoding are timed with the rest.

use quorate::{Outgoing, Pairing, Protocol, Request, Scheme, ShareFile, Signer};
use quorate_arith::testing::without_ifma;
use quorate_peers_report::Trace;

use super::{Contender, network};
use crate::{
    Result,
    mta::{WARM_UP, fresh_pairing},
    signing::{files_over, message, sign},
};

/// A test pairing whose tables have reached their full size, in both directions.
pub struct WarmPairing {
    pub scheme: Scheme,
    pub uses_ifma: bool,
    halves: (Pairing, Pairing),
}

pub struct Key(Vec<ShareFile>, Protocol);

impl WarmPairing {
    pub fn new(scheme: Scheme, uses_ifma: bool) -> Result<Self> {
        // A ring keeps the kernel that it was made with.
        let warm = || {
            let halves = fresh_pairing(scheme)?;
            let files = files_over(2, &halves)?;
            (0..WARM_UP).try_for_each(|_| sign(&files, Protocol::Dkls23).map(drop))?;
            Ok(Self { scheme, uses_ifma, halves })
        };
        if uses_ifma { warm() } else { without_ifma(warm) }
    }

    pub fn deal(&self, signers: usize, protocol: Protocol) -> Result<Key> {
        Ok(Key(files_over(signers, &self.halves)?, protocol))
    }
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
