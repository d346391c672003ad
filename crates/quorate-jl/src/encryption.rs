//! The modified Joye-Libert encryption `C = y^m·h^r` (section 2.2), and computing on ciphertexts.

use quorate_arith::Uint;
use rand_core::CryptoRng;

use crate::{
    Error, Key, PublicKey,
    group::{Form, Generator},
    public::Member,
};

/// An encryption of an integer modulo `2^k`. It remembers its key, and no other accepts it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ciphertext(pub(crate) Member);

/// The message and randomness behind a ciphertext. Wiped on drop and hidden from `Debug`.
#[derive(Clone, Debug)]
pub struct Opening {
    message: Uint,
    randomness: Uint,
}

impl Ciphertext {
    /// Reads a ciphertext from anyone. It must be exactly as long as the modulus, and in `(0, N)`
    /// with Jacobi symbol 1.
    pub fn from_bytes(key: &PublicKey, bytes: &[u8]) -> Result<Self, Error> {
        key.read_member(bytes).map(Self)
    }

    /// A big-endian number as long as the modulus.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.0.to_bytes()
    }
}

impl Opening {
    /// An opening with randomness of your choice. The paper's assumptions cover uniform randomness
    /// as long as the modulus. With less, secrecy also needs short powers of `h` to look like
    /// random ones, and at least twice the security level in bits.
    pub fn new(message: Uint, randomness: Uint) -> Self {
        Self { message, randomness }
    }

    /// The message `m`.
    pub fn message(&self) -> &Uint {
        &self.message
    }

    /// The randomness `r`.
    pub fn randomness(&self) -> &Uint {
        &self.randomness
    }

    /// `y^m·h^r`, which decrypts to `m` modulo `2^k`. Time depends on the two widths alone.
    pub fn encrypt<'a>(&self, key: impl Into<Key<'a>>) -> Ciphertext {
        let key = key.into();
        let terms = [(Generator::Y(0), &self.message), (Generator::H, &self.randomness)];
        Ciphertext(key.public.member(key.product(Form::Ciphertext, &terms)))
    }
}

impl PublicKey {
    /// Encrypts a message below `2^k` with fresh randomness. Keep the opening only to prove with.
    pub fn encrypt(
        &self,
        message: &Uint,
        rng: &mut dyn CryptoRng,
    ) -> Result<(Ciphertext, Opening), Error> {
        let message = message.checked_resize(message.width().min(self.parameters().k));
        let message = message.ok_or(Error::Usage("the message is longer than a plaintext"))?;
        let opening = Opening::new(message, Uint::random(self.parameters().modulus, rng));
        Ok((opening.encrypt(self), opening))
    }

    /// An encryption of the sum of two plaintexts.
    ///
    /// Like the other operations on ciphertexts it adds no randomness: call
    /// [`rerandomize`](Self::rerandomize) before showing a result to someone who saw the inputs.
    pub fn add(&self, a: &Ciphertext, b: &Ciphertext) -> Result<Ciphertext, Error> {
        self.times(a, Generator::Other(self.own(&b.0)?), &Uint::one())
    }

    /// An encryption of the plaintext plus `addend`.
    pub fn add_plain(&self, a: &Ciphertext, addend: &Uint) -> Result<Ciphertext, Error> {
        self.times(a, Generator::Y(0), addend)
    }

    /// An encryption of the plaintext times `factor`, in constant time.
    pub fn scale(&self, a: &Ciphertext, factor: &Uint) -> Result<Ciphertext, Error> {
        let terms = [(Generator::Other(self.own(&a.0)?), factor)];
        Ok(Ciphertext(self.member(Key::from(self).product(Form::Ciphertext, &terms))))
    }

    /// An encryption of minus the plaintext. Time depends on the ciphertext.
    pub fn negate_vartime(&self, a: &Ciphertext) -> Result<Ciphertext, Error> {
        let ring = self.ring();
        let inverse = ring.invert_vartime(&ring.element(self.own(&a.0)?)).ok_or(Error::Element)?;
        Ok(Ciphertext(self.member(ring.value(&inverse))))
    }

    /// A fresh encryption of the same plaintext. It hides how `a` was computed from the owner of an
    /// honestly made key, but a dishonest key can carry a whole factor through it.
    pub fn rerandomize(
        &self,
        a: &Ciphertext,
        rng: &mut dyn CryptoRng,
    ) -> Result<Ciphertext, Error> {
        self.times(a, Generator::H, &Uint::random(self.parameters().hiding_bits(), rng))
    }

    fn times(
        &self,
        a: &Ciphertext,
        base: Generator<'_>,
        power: &Uint,
    ) -> Result<Ciphertext, Error> {
        let terms = [(Generator::Other(self.own(&a.0)?), &Uint::one()), (base, power)];
        Ok(Ciphertext(self.member(Key::from(self).product(Form::Ciphertext, &terms))))
    }
}
