//! The `tecdsa-core` crate: two signers, two rounds, and one Paillier multiplication.

use getrandom::SysRng;
use quorate_mta::rand_core::UnwrapErr;
use quorate_peers_report::Trace;
use tecdsa_core::{
    curve::encode_point,
    keygen::{ClientKeyShare, ClientKeygen0, Clock, ServerKeyShare, ServerKeygen0},
    params::PARAMS_128,
    setup::{ServerSetupSecret, VerifiedSetup, server_setup},
    sign::{ClientSign, ServerSign0},
};

use super::{Contender, network};
use crate::{Result, signing::message};

const SERVER: usize = 0;
const CLIENT: usize = 1;
const CLIENT_ID: &[u8] = b"client";

pub struct Key {
    setup: VerifiedSetup,
    secret: ServerSetupSecret,
    server: ServerKeyShare,
    client: ClientKeyShare,
}

/// Its key generation has a time limit, which a busy machine must not hit.
struct Stopped;

impl Clock for Stopped {
    fn now_ms(&self) -> u64 {
        0
    }
}

impl Key {
    /// It has no dealer, so this runs its own set-up and key generation.
    pub fn generate() -> Result<Self> {
        let rng = &mut UnwrapErr(SysRng);
        let (data, secret) = server_setup(rng, &PARAMS_128, rand::random(), b"server")?;
        let setup = data.assume_verified(&PARAMS_128)?.with_tables();
        let (server, first) = ServerKeygen0::start(rng, &PARAMS_128, &data, CLIENT_ID)?;
        let (client, second) = ClientKeygen0::on_msg1(rng, &Stopped, &setup, CLIENT_ID, &first)?;
        let (server, third) = server.on_msg2(rng, &second)?;
        Ok(Self { client: client.on_msg3(&Stopped, &third)?, server, setup, secret })
    }
}

impl Contender for Key {
    fn public_key(&self) -> Vec<u8> {
        encode_point(self.server.public_key()).to_vec()
    }

    fn sign(&self) -> Result<(Trace, Vec<Vec<u8>>)> {
        let Self { setup, secret, server, client } = self;
        let (rng, digest) = (&mut UnwrapErr(SysRng), message().digest().as_bytes().try_into()?);
        let (mut session, mut signatures) = (None, Vec::new());
        let len = |message: &Vec<u8>| Ok(message.len());
        let trace = network::run(2, len, |me, mut inbox| {
            Ok(match (me, inbox.pop()) {
                (SERVER, None) => {
                    let (started, sent) =
                        ServerSign0::start(rng, setup, server, CLIENT_ID, &digest, None)?;
                    session = Some(started);
                    vec![(CLIENT, sent)]
                }
                (SERVER, Some((_, heard))) => {
                    let session = session.take().ok_or("signed twice")?;
                    let (signature, sent) = session.finish(setup, secret.paillier_sk(), &heard)?;
                    signatures.push(signature.to_bytes().to_vec());
                    vec![(CLIENT, sent)]
                }
                (_, None) => Vec::new(),
                (_, Some((_, heard))) if signatures.is_empty() => {
                    let sent =
                        ClientSign::respond(rng, setup, client, CLIENT_ID, &digest, &heard, None)?;
                    vec![(SERVER, sent)]
                }
                (_, Some((_, heard))) => {
                    let signature =
                        ClientSign::verify_final(&PARAMS_128, client, &digest, &heard, None)?;
                    signatures.push(signature.to_bytes().to_vec());
                    Vec::new()
                }
            })
        })?;
        Ok((trace, signatures))
    }
}
