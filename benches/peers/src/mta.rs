//! The MtA alone, modulo the order of secp256k1.

use std::fmt::Write;

use quorate::Curve;
use quorate_arith::testing::without_ifma;
use quorate_mta::{
    Context, Input, Mta, Pairing, PairingKey, Progress, Scheme, pair_locally, rand_core::UnwrapErr,
    testing,
};

use crate::{
    Result,
    measure::{in_e, median},
};

/// Enough MtAs for every scheme's tables to reach their full size.
pub const WARM_UP: usize = 12;

pub fn single_and_batch() -> Result<String> {
    let mut table = String::from(
        "| MtA | one, E | without IFMA, E | bytes | each of a batch of 10, E | bytes |
\
         |---|---|---|---|---|---|
",
    );
    for &scheme in Scheme::ALL {
        let pair = testing::pairings(scheme, Curve::Secp256k1.order());
        let plain = without_ifma(|| Result::<_>::Ok((reloaded(&pair.0)?, reloaded(&pair.1)?)))?;
        // In turns, so that drift in the machine's speed falls on all alike.
        let turn = |turn| {
            let warm_up = if turn == 0 { WARM_UP } else { 0 };
            Ok([
                in_e(warm_up, 3, || multiply(&pair, 1, Inputs::Chosen))?,
                without_ifma(|| in_e(warm_up, 3, || multiply(&plain, 1, Inputs::Chosen)))?,
                in_e(0, 1, || multiply(&pair, 10, Inputs::Chosen))?,
            ])
        };
        let turns = (0..7).map(turn).collect::<Result<Vec<_>>>()?;
        let [one, plain, ten] = [0, 1, 2].map(|i| median(turns.iter().map(|t| t[i].1).collect()));
        let [bytes, _, ten_bytes] = turns[0].map(|(bytes, _)| bytes);
        writeln!(
            table,
            "| `{scheme}` | {one:.2} | {plain:.2} | {bytes} | {:.2} | {} |",
            ten / 10.0,
            ten_bytes / 10
        )?;
    }
    Ok(table)
}

/// A copy that shares no ring and no table.
fn reloaded(pairing: &Pairing) -> Result<Pairing> {
    let key = PairingKey::from_bytes(&pairing.key().to_bytes())?;
    Ok(Pairing::from_bytes(&key, &pairing.to_bytes())?)
}

/// The receiver's inputs.
#[derive(Clone, Copy)]
pub enum Inputs {
    Chosen,
    Random,
}

/// Runs a batch, and gives its bytes.
pub fn multiply(
    (receiver, sender): &(Pairing, Pairing),
    count: usize,
    inputs: Inputs,
) -> Result<usize> {
    let (q, rng) = (Curve::Secp256k1.order(), &mut UnwrapErr(getrandom::SysRng));
    let cx = Context::new(b"benchmark", b"1", b"2", q);
    let all_b: Vec<_> = (0..count).map(|_| q.random(rng)).collect();
    let all_a: Vec<_> = (0..count).map(|_| vec![Input::new(q.random(rng), None)]).collect();
    let (request, pending) = match inputs {
        Inputs::Chosen => receiver.request_batch(&cx, &all_b, rng)?,
        Inputs::Random => {
            let (request, pending, _) = receiver.request_random(&cx, count, rng)?;
            (request, pending)
        }
    };
    let request = request.to_bytes();
    let heard = quorate_mta::Request::from_bytes(&request)?;
    let reply = sender.respond_batch(&cx, &heard, &all_a, rng)?.0.to_bytes();
    let heard = quorate_mta::Reply::from_bytes(&reply)?;
    receiver.finish_batch(&cx, pending, &heard, &vec![vec![None]; count])?;
    Ok(request.len() + reply.len())
}

pub fn keys() -> Result<String> {
    let mut table =
        String::from("| MtA | one party's key, E | pairing two parties, E |\n|---|---|---|\n");
    let (q, rng, silent) =
        (Curve::Secp256k1.order(), &mut UnwrapErr(getrandom::SysRng), Progress::default());
    for (scheme, runs) in [
        (Scheme::Jl, 15),
        (Scheme::JlCommitted, 5),
        (Scheme::Paillier, 5),
        (Scheme::Ot, 3),
        (Scheme::Cl, 3),
    ] {
        let mut keys = Vec::new();
        let ((), key) = in_e(0, runs, || {
            keys.push(PairingKey::generate(scheme, q, rng, &silent));
            Ok(())
        })?;
        let (_, pairing) = in_e(0, 1, || Ok(pair_locally(&keys[0], &keys[1], rng, &silent)?))?;
        writeln!(table, "| `{scheme}` | {key:.0} | {pairing:.1} |")?;
    }
    Ok(table)
}
