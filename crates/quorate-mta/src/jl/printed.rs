//! The MtA with the sizes that the paper prints and no lift, for benchmarks. **It leaks the
//! sender's input**, so it runs on its own random inputs only.

use std::sync::{Arc, OnceLock};

use quorate_common::{Progress, codec, parallel, testing::seeded};
use quorate_jl::testing::printed_parameters;
use rand_core::CryptoRng;

use super::{JoyeLibert, OwnKey, PeerKey, Profile};
use crate::{Context, Error, Input, Level, MAX_BATCH, Modulus, Mta};

/// Runs a batch of MtAs between two parties in this process, with every proof, and returns the
/// bytes of the request and of the reply. The first call at a level also makes the keys.
///
/// Proofs travel as challenges and responses, so they are shorter than the paper counts them.
pub fn run(q: &Modulus, batch: usize, rng: &mut dyn CryptoRng) -> Result<[usize; 2], Error> {
    if !(1..=MAX_BATCH).contains(&batch) {
        return Err(Error::Usage("a batch must have between 1 and 256 requests"));
    }
    let [receiver, sender] = parties(q.level());
    let cx = Context::new(b"printed profile", b"receiver", b"sender", q);
    let b: Vec<_> = (0..batch).map(|_| q.random(rng)).collect();
    let a: Vec<_> = (0..batch).map(|_| vec![Input::new(q.random(rng), None)]).collect();

    let (request, pending) = receiver.request_batch(&cx, &b, rng)?;
    let (reply, alpha) = sender.respond_batch(&cx, &request, &a, rng)?;
    let beta = receiver.finish_batch(&cx, pending, &reply, &vec![vec![None]; batch])?;
    for i in 0..batch {
        assert_eq!(q.add(&alpha[i][0], &beta[i][0]), q.mul(a[i][0].value(), &b[i]));
    }
    Ok([codec::encode(&request).len(), codec::encode(&reply).len()])
}

pub(super) fn parties(level: Level) -> &'static [JoyeLibert; 2] {
    static PARTIES: [OnceLock<[JoyeLibert; 2]>; 3] = [const { OnceLock::new() }; 3];
    PARTIES[level as usize].get_or_init(|| {
        let profile = Profile {
            parameters: printed_parameters(level.bits() as usize),
            input_bits: level.modulus_bits() as usize,
            lift_bits: 0,
            compact: false,
            committed: true,
        };
        let rng = &mut seeded(0);
        let generate = |()| Arc::new(OwnKey::generate(profile, rng, &Progress::default()));
        let keys = parallel::on_one_thread(|| [(); 2].map(generate));
        [0, 1].map(|i| JoyeLibert {
            own: keys[i].clone(),
            peer: PeerKey::Proven(keys[1 - i].secret.commitment_key()),
        })
    })
}
