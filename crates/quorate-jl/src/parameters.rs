/// The sizes of a key and its proofs, all in bits. Each party chooses them locally: they are never
/// read from a peer.
///
/// | | modulus | k | t | s | σ |
/// |---|---|---|---|---|---|
/// | [`BITS_128`](Self::BITS_128) | 4608 | 1024 | 128 | 48 | 15 |
/// | [`BITS_192`](Self::BITS_192) | 7680 | 1536 | 192 | 80 | 15 |
/// | [`BITS_256`](Self::BITS_256) | 15360 | 2112 | 256 | 128 | 15 |
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parameters {
    pub(crate) lambda: usize,
    pub(crate) modulus: usize,
    pub(crate) k: usize,
    pub(crate) t: usize,
    pub(crate) s: usize,
    pub(crate) sigma: usize,
}

/// The most bases in a key, and the most ciphertexts in one proof.
pub const MAX_BATCH: usize = 256;

impl Parameters {
    /// 128-bit security.
    pub const BITS_128: Self =
        Self { lambda: 128, modulus: 4608, k: 1024, t: 128, s: 48, sigma: 15 }.checked();
    /// 192-bit security.
    pub const BITS_192: Self =
        Self { lambda: 192, modulus: 7680, k: 1536, t: 192, s: 80, sigma: 15 }.checked();
    /// 256-bit security.
    pub const BITS_256: Self =
        Self { lambda: 256, modulus: 15360, k: 2112, t: 256, s: 128, sigma: 15 }.checked();

    pub(crate) const fn checked(self) -> Self {
        // The low k bits of p are public, and a quarter of the modulus's length would factor it.
        assert!(self.k + self.lambda <= self.modulus / 4);
        assert!(self.modulus.is_multiple_of(8) && self.k.is_multiple_of(8));
        assert!(self.t.is_multiple_of(8));
        self
    }

    /// The length of the modulus `N`.
    pub const fn modulus_bits(&self) -> usize {
        self.modulus
    }

    /// `k`: plaintexts are integers modulo `2^k`.
    pub const fn plaintext_bits(&self) -> usize {
        self.k
    }

    /// `t`: the length of a challenge, and the number of repetitions in a proof about a key.
    pub const fn challenge_bits(&self) -> usize {
        self.t
    }

    /// `s`: a mask hides its secret to within `2^-s`.
    pub const fn statistical_bits(&self) -> usize {
        self.s
    }

    /// The bound `n + t + σ` on a proof's response for a message of `n` bits. A proof shows that
    /// the message's absolute value is below this many bits, and not that it is below `n`.
    pub const fn proven_message_bits(&self, n: usize) -> usize {
        n + self.t + self.sigma
    }

    /// The bound `n + t + s + ⌈log2 count⌉` on a proof's response for randomness of `n` bits, when
    /// the proof folds `count` ciphertexts into one equation.
    pub const fn proven_randomness_bits(&self, n: usize, count: usize) -> usize {
        n + self.t + self.s + ceil_log2(count)
    }

    /// Randomness of this length is uniform modulo the order of any element, whoever made the key.
    pub const fn hiding_bits(&self) -> usize {
        self.modulus + self.s
    }
}

pub(crate) const fn ceil_log2(n: usize) -> usize {
    n.next_power_of_two().ilog2() as usize
}
