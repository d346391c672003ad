//! The MtA alone, modulo the order of secp256k1.

use std::fmt::Write;

use quorate::Curve;
use quorate_arith::testing::without_ifma;
use quorate_mta::{Context, Mta, Pairing, PairingKey, Scheme, rand_core::UnwrapErr, testing};

use crate::{
    Result,
    machine::has_ifma,
    measure::{in_e, median},
    scale::HEAP,
};

/// Enough MtAs for every scheme's tables to reach their full size.
pub const WARM_UP: usize = 18;

pub fn with_and_without_ifma() -> Result<String> {
    let mut table = String::from("| MtA | with IFMA, E | without, E |\n|---|---|---|\n");
    for &scheme in Scheme::ALL {
        let pair = testing::pairings(scheme, Curve::Secp256k1.order());
        let plain = without_ifma(|| fresh_pairing(scheme))?;
        // In turns, so that drift in the machine's speed falls on both alike.
        let turn = |turn| {
            let warm_up = if turn == 0 { WARM_UP } else { 0 };
            Ok([
                in_e(warm_up, 3, || multiply(&pair, Input::Chosen))?.1,
                without_ifma(|| in_e(warm_up, 3, || multiply(&plain, Input::Chosen)))?.1,
            ])
        };
        let turns = (0..7).map(turn).collect::<Result<Vec<_>>>()?;
        let [one, plain] = [0, 1].map(|i| median(turns.iter().map(|turn| turn[i]).collect()));
        let one = if has_ifma() { format!("{one:.2}") } else { "not measured".into() };
        writeln!(table, "| `{scheme}` | {one} | {plain:.2} |")?;
    }
    Ok(table)
}

/// What one party holds for a peer, and for its own key, once MtAs in both directions have brought
/// the tables to their full size.
pub fn table_memory() -> Result<String> {
    let mut table =
        String::from("| MtA | for each peer, MB | for its own key, MB |\n|---|---|---|\n");
    for scheme in [Scheme::Jl, Scheme::JlCompact, Scheme::JlCommitted] {
        let mut pair = fresh_pairing(scheme)?;
        for _ in 0..2 * WARM_UP {
            multiply(&pair, Input::Chosen)?;
            pair = (pair.1, pair.0);
        }
        let key = pair.0.key().clone();
        let (peer, own) = (megabytes(pair.0), megabytes(key));
        writeln!(table, "| `{scheme}` | {peer:.1} | {own:.1} |")?;
    }
    Ok(table)
}

/// The heap that dropping `value` gives back.
fn megabytes<T>(value: T) -> f64 {
    let before = HEAP.current_usage();
    drop(value);
    (before - HEAP.current_usage()) as f64 / 1e6
}

/// A copy of the scheme's test pairing that shares no ring and no table.
pub fn fresh_pairing(scheme: Scheme) -> Result<(Pairing, Pairing)> {
    let reloaded = |pairing: Pairing| {
        Pairing::from_bytes(
            &PairingKey::from_bytes(&pairing.key().to_bytes())?,
            &pairing.to_bytes(),
        )
    };
    let (one, other) = testing::pairings(scheme, Curve::Secp256k1.order());
    Ok((reloaded(one)?, reloaded(other)?))
}

/// The receiver's input.
#[derive(Clone, Copy)]
pub enum Input {
    Chosen,
    Random,
}

/// One MtA, with its messages encoded and decoded.
pub fn multiply((receiver, sender): &(Pairing, Pairing), input: Input) -> Result {
    let (q, rng) = (Curve::Secp256k1.order(), &mut UnwrapErr(getrandom::SysRng));
    let cx = Context::new(b"benchmark", b"1", b"2", q);
    let (request, pending) = match input {
        Input::Chosen => receiver.request(&cx, &q.random(rng), rng)?,
        Input::Random => {
            let (request, pending, _) = receiver.request_random(&cx, 1, rng)?;
            (request, pending)
        }
    };
    let heard = quorate_mta::Request::from_bytes(&request.to_bytes())?;
    let reply = sender.respond(&cx, &heard, &[q.random(rng)], rng)?.0;
    receiver.finish(&cx, pending, &quorate_mta::Reply::from_bytes(&reply.to_bytes())?, 1)?;
    Ok(())
}
