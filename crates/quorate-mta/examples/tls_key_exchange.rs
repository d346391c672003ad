//! The key exchange of three-party TLS: a prover and a verifier act as one client, and end with
//! additive shares of the secret that they have in common with the server.
//!
//!     cargo run --release -p quorate-mta --example tls_key_exchange [SCHEME]
//!
//! Each holds a P-256 point, and the secret is the x-coordinate of their sum. So these MtAs are modulo
//! the curve's *field* prime. They keep each point private, but nothing here makes a party use its
//! true point: a full protocol checks that later in the handshake.

mod common;

use std::process::ExitCode;

use p256::{
    ProjectivePoint, Scalar,
    elliptic_curve::{Field, point::AffineCoordinates},
};
use quorate_mta::{Context, Error, Modulus, Mta, Pairing, Residue, Scheme, rand_core::CryptoRng};

const FIELD_PRIME: &str = "ffffffff00000001000000000000000000000000ffffffffffffffffffffffff";
const NAMES: [&[u8]; 2] = [b"prover", b"verifier"];

fn main() -> ExitCode {
    common::main(run)
}

fn run(scheme: Scheme, rng: &mut dyn CryptoRng) -> Result<(), Error> {
    let p = Modulus::new(&hex::decode(FIELD_PRIME).expect("the constant is hex"))?;
    let parties = common::pair(scheme, &p, rng)?;

    // The client's public key is the sum of the two parties', so the server sees ordinary ECDH.
    let [prover, verifier, server] = [(); 3].map(|()| Scalar::random(&mut *rng));
    let public = |secret| ProjectivePoint::GENERATOR * secret;
    let servers_secret = ((public(prover) + public(verifier)) * server).to_affine().x();

    let points = [prover, verifier].map(|secret| public(server) * secret);
    let shares = share_x_of_sum(&parties, &p, points, rng)?;
    assert_eq!(p.add(&shares[0], &shares[1]), p.reduce(&servers_secret));
    for (name, share) in ["prover's share", "verifier's share"].iter().zip(&shares) {
        println!("{name:>16}: {}", hex::encode(p.encode(share)));
    }
    println!("{:>16}: {}", "server's secret", hex::encode(servers_secret));
    Ok(())
}

/// x = λ² − x_0 − x_1, for the slope λ = (y_1 − y_0)/(x_1 − x_0). Party `i` touches only index `i`.
fn share_x_of_sum(
    parties: &[Pairing; 2],
    p: &Modulus,
    points: [ProjectivePoint; 2],
    rng: &mut dyn CryptoRng,
) -> Result<[Residue; 2], Error> {
    let id = common::fresh_run(rng);
    let context = |receiver: usize| Context::new(&id, NAMES[receiver], NAMES[1 - receiver], p);
    let [[x_0, y_0], [x_1, y_1]] = points
        .map(|point| point.to_affine())
        .map(|point| [point.x(), point.y()].map(|c| p.reduce(&c)));

    // 1. Shares of ρ·(x_1 − x_0) and ρ·(y_1 − y_0), for a random ρ = ρ_0 + ρ_1. One request for ρ_i
    //    is answered for both of the other's coordinates.
    let differences = [[p.neg(&x_0), p.neg(&y_0)], [x_1.clone(), y_1]];
    let mut masked = [(); 2].map(|()| [Residue::from(0), Residue::from(0)]);
    for (receiver, sender) in [(0, 1), (1, 0)] {
        let cx = context(receiver);
        let (request, pending, rho) = parties[receiver].request_random(&cx, 1, rng)?;
        let (reply, alpha) = parties[sender].respond(&cx, &request, &differences[sender], rng)?;
        let beta = parties[receiver].finish(&cx, pending, &reply, 2)?;
        for k in 0..2 {
            let own = p.add(&p.mul(&rho[0], &differences[receiver][k]), &beta[k]);
            masked[receiver][k] = p.add(&masked[receiver][k], &own);
            masked[sender][k] = p.add(&masked[sender][k], &alpha[k]);
        }
    }

    // 2. Open the first, which ρ hides. Dividing the second by it gives shares of λ.
    let inverse = p.invert(&p.add(&masked[0][0], &masked[1][0]));
    let inverse = inverse.ok_or(Error::Usage("the two points have the same x-coordinate"))?;
    let slope = masked.map(|[_, rise]| p.mul(&rise, &inverse));

    // 3. λ² = λ_0² + 2·λ_0·λ_1 + λ_1².
    let cx = context(0).with_index(1);
    let (request, pending) = parties[0].request(&cx, &slope[0], rng)?;
    let (reply, alpha) = parties[1].respond(&cx, &request, &[p.add(&slope[1], &slope[1])], rng)?;
    let beta = parties[0].finish(&cx, pending, &reply, 1)?;
    let share = |slope, cross, x| p.sub(&p.add(&p.mul(slope, slope), cross), x);
    Ok([share(&slope[0], &beta[0], &x_0), share(&slope[1], &alpha[0], &x_1)])
}

#[test]
fn the_shares_add_up_to_the_servers_secret() {
    run(Scheme::Ot, &mut quorate_common::testing::seeded(1)).unwrap();
}
