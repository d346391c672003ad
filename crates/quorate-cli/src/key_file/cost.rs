//! Limits on the work that a file can ask for. Each is several times the most that a tool's
//! defaults take.

use crate::failure::{Failure, Result};

/// Fuzzing has no time for real costs.
const SCALE: u64 = if cfg!(fuzzing) { 1 << 10 } else { 1 };

/// N·r·p. With p = 1, that takes 1 GiB.
const MAX_SCRYPT_WORK: u64 = (1 << 23) / SCALE;
/// r·p, which sets the size of scrypt's other buffer.
const MAX_SCRYPT_BLOCKS: u64 = 1 << 10;
const MAX_PBKDF2_ITERATIONS: u64 = 10_000_000 / SCALE;
const MAX_BCRYPT_ROUNDS: u64 = 2048 / SCALE;

pub fn scrypt(n: u64, r: u32, p: u32) -> Result<scrypt::Params> {
    let blocks = u64::from(r) * u64::from(p);
    check("scrypt's r·p", blocks, MAX_SCRYPT_BLOCKS)?;
    check("scrypt's N·r·p", n.saturating_mul(blocks), MAX_SCRYPT_WORK)?;
    let log_n = (n > 1 && n.is_power_of_two()).then(|| n.ilog2() as u8);
    log_n
        .and_then(|log_n| scrypt::Params::new(log_n, r, p).ok())
        .ok_or(Failure::new(format!("N = {n}, r = {r} and p = {p} are not parameters of scrypt")))
}

pub fn pbkdf2(iterations: u32) -> Result<()> {
    check("PBKDF2's iteration count", iterations.into(), MAX_PBKDF2_ITERATIONS)
}

pub fn bcrypt(rounds: u32) -> Result<()> {
    check("bcrypt's round count", rounds.into(), MAX_BCRYPT_ROUNDS)
}

fn check(what: &str, asked: u64, limit: u64) -> Result<()> {
    if asked <= limit {
        return Ok(());
    }
    Err(Failure::new(format!(
        "the file sets {what} to {asked}, and the limit is {limit}: decrypt the key with the \
         program that made it"
    )))
}
