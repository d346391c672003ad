//! What the examples share: the command line, and two parties in one process.

use std::process::ExitCode;

use quorate_mta::{
    Error, Modulus, Pairing, PairingKey, Progress, Scheme, pair_locally,
    rand_core::{CryptoRng, UnwrapErr},
};

/// Runs `example` over the scheme named on the command line, or else over oblivious transfer.
pub fn main(example: fn(Scheme, &mut dyn CryptoRng) -> Result<(), Error>) -> ExitCode {
    let scheme = std::env::args().nth(1).map_or(Ok(Scheme::Ot), |name| name.parse());
    match scheme.and_then(|scheme| example(scheme, &mut UnwrapErr(getrandom::SysRng))) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

/// Both halves of a new pairing. Parties on two machines would each drive a `Setup` instead.
pub fn pair(scheme: Scheme, q: &Modulus, rng: &mut dyn CryptoRng) -> Result<[Pairing; 2], Error> {
    println!("Pairing over {scheme}.");
    let silent = Progress::default();
    let [first, second] = [(); 2].map(|()| PairingKey::generate(scheme, q, rng, &silent));
    pair_locally(&first, &second, rng, &silent).map(Into::into)
}

/// An identifier that never repeats. Parties on two machines would each contribute half.
pub fn fresh_run(rng: &mut dyn CryptoRng) -> [u8; 32] {
    let mut run = [0; 32];
    rng.fill_bytes(&mut run);
    run
}
