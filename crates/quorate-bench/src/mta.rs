//! One multiplicative-to-additive conversion of chosen inputs.

use quorate::{
    Pairing, PairingKey, Progress, Scheme,
    mta::{self, Context, Input, Modulus, Mta, Reply, Request, rand_core::CryptoRng},
};

use crate::{Cost, Error, Result, timing::generator};

/// Both halves of a pairing between two new parties.
pub fn pair(scheme: Scheme, q: &Modulus, progress: &Progress) -> Result<(Pairing, Pairing)> {
    let rng = &mut generator()?;
    let [one, other] = [(); 2].map(|()| PairingKey::generate(scheme, q, rng, progress));
    Ok(mta::pair_locally(&one, &other, rng, progress)?)
}

/// The cost of each conversion in a request for `batch` of them.
pub fn measure(halves: &(Pairing, Pairing), q: &Modulus, batch: u32, runs: usize) -> Result<Cost> {
    let (rng, mut index) = (&mut generator()?, 0);
    let Cost { cpu, bytes } = Cost::when_warm(runs, || {
        index += 1;
        let cx = Context::new(b"bench", b"receiver", b"sender", q).with_index(index);
        convert(halves, &cx, batch as usize, rng)
    })?;
    Ok(Cost { cpu: cpu / batch, bytes: bytes.div_ceil(batch as usize) })
}

/// Multiplies `count` pairs of inputs through serialised messages, and returns their length.
pub(crate) fn convert(
    (receiver, sender): &(Pairing, Pairing),
    cx: &Context<'_>,
    count: usize,
    rng: &mut dyn CryptoRng,
) -> Result<usize> {
    let q = cx.modulus();
    let b: Vec<_> = (0..count).map(|_| q.random(rng)).collect();
    let a: Vec<_> = (0..count).map(|_| vec![Input::new(q.random(rng), None)]).collect();

    let (request, pending) = receiver.request_batch(cx, &b, rng)?;
    let request = request.to_bytes();
    let (reply, alpha) = sender.respond_batch(cx, &Request::from_bytes(&request)?, &a, rng)?;
    let reply = reply.to_bytes();
    let anchors = vec![vec![None]; count];
    let beta = receiver.finish_batch(cx, pending, &Reply::from_bytes(&reply)?, &anchors)?;

    if (0..count).any(|i| q.add(&alpha[i][0], &beta[i][0]) != q.mul(a[i][0].value(), &b[i])) {
        return Err(Error::Unsound("the MtA's shares do not add up to the product"));
    }
    Ok(request.len() + reply.len())
}
