//! Everything that a peer's message can fail.

use crate::Check;

pub(super) const MODULUS_LENGTH: Check = Check::new(
    "paillier.modulus-length",
    "a modulus in the peer's Paillier key does not have this level's length",
);
pub(super) const MODULUS_EVEN: Check =
    Check::new("paillier.modulus-even", "a modulus in the peer's Paillier key is even");
pub(super) const MODULUS_PRIME: Check =
    Check::new("paillier.modulus-prime", "the peer's Paillier modulus is a prime or a pseudoprime");
pub(super) const SMALL_FACTOR: Check =
    Check::new("paillier.small-factor", "the peer's Paillier modulus has a factor below 65536");
pub(super) const NON_RESIDUE: Check = Check::new(
    "paillier.non-residue",
    "the peer's modulus proof does not start from a number with Jacobi symbol -1",
);
pub(super) const SQUARE_FREE: Check = Check::new(
    "paillier.square-free-proof",
    "the peer did not prove that its Paillier modulus is coprime to its totient",
);
pub(super) const TWO_PRIMES: Check = Check::new(
    "paillier.two-primes-proof",
    "the peer did not prove that its Paillier modulus is a product of two Blum primes",
);
pub(super) const FACTOR_PROOF: Check = Check::new(
    "paillier.factor-proof",
    "the peer did not prove that it knows two large factors of its Paillier modulus",
);
pub(super) const DEGENERATE_BASES: Check =
    Check::new("paillier.degenerate-bases", "the peer's commitment bases are equal, 1 or -1");
pub(super) const PARAMETER_PROOF: Check = Check::new(
    "paillier.parameter-proof",
    "the peer did not prove that commitments under its bases hide their contents",
);
pub(super) const REQUEST_PROOF: Check =
    Check::new("paillier.request-proof", "the peer did not prove that its input is in range");
pub(super) const REPLY_PROOF: Check = Check::new(
    "paillier.reply-proof",
    "the peer did not prove that its reply follows from the request and inputs in range",
);
pub(super) const RANGE: Check = Check::new(
    "paillier.range",
    "a number in the peer's message has the wrong length or is out of range",
);
pub(super) const UNIT: Check =
    Check::new("paillier.unit", "a number in the peer's message shares a factor with its modulus");
