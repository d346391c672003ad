//! Castagnos-Laguillaumie encryption: `Enc(v; ρ) = (h^ρ, f^v·pk^ρ)` with `pk = h^sk`.
//!
//! The order of `h` is unknown, so no exponent but that of `f` is ever reduced.

use std::sync::Arc;

use quorate_arith::Uint;
use quorate_classgroup::{Comb, Form, Ladder};
use quorate_common::{Bytes, Transcript, parallel};
use rand_core::CryptoRng;

use super::{checks, group::Group};
use crate::{Error, Residue};

pub(crate) struct SecretKey {
    pub(super) exponent: Uint,
    pub(super) public: PublicKey,
}

pub(super) struct PublicKey {
    pub(super) group: Arc<Group>,
    pub(super) powers: Comb,
    pub(super) bytes: Bytes,
}

pub(super) struct Ciphertext(pub(super) [Form; 2]);

/// A ciphertext as it travels.
pub(super) type Encoded = [Bytes; 2];

/// A ciphertext's repeated squares, which all its powers share.
pub(super) struct Squares([Ladder; 2]);

impl SecretKey {
    pub(super) fn generate(group: Arc<Group>, rng: &mut dyn CryptoRng) -> Self {
        let exponent = Uint::random(group.sizes.exponent(), rng);
        Self::new(group, exponent)
    }

    pub(super) fn new(group: Arc<Group>, exponent: Uint) -> Self {
        // One power does not pay for the tables of h, and a loaded key may never be used.
        let form = Ladder::new_vartime(group.h.base(), exponent.width()).pow_vartime(&exponent);
        Self { exponent, public: PublicKey::new(group, form) }
    }

    /// `squares` are those of `ciphertext`, with room for the key in their first half.
    pub(super) fn decrypt(&self, ciphertext: &Ciphertext, squares: &Squares) -> Option<Residue> {
        let group = &self.public.group;
        let pad = squares.0[0].pow_vartime(&self.exponent);
        let message = ciphertext.0[1].compose_vartime(&pad.inverse_vartime());
        group.forms.extract_vartime(&message).map(|value| group.reduce(&value))
    }
}

impl PublicKey {
    /// A peer's key. Whether it is a power of `h` is for the key proof to show.
    pub(super) fn decode(group: &Arc<Group>, bytes: &[u8]) -> Result<Self, Error> {
        let form = group.decode(bytes)?;
        checks::DEGENERATE_KEY.require(group.forms.extract_vartime(&form).is_none())?;
        Ok(Self::new(group.clone(), form))
    }

    pub(super) fn new(group: Arc<Group>, form: Form) -> Self {
        let bytes = group.encode(&form);
        Self { powers: Comb::new(form, group.sizes.widest_exponent()), group, bytes }
    }

    /// `transcript`, with the group and this key added.
    pub(super) fn bind(&self, mut transcript: Transcript) -> Transcript {
        self.group.bind(&mut transcript);
        transcript.append("key", &self.bytes);
        transcript
    }

    pub(super) fn encrypt(&self, message: &Residue, randomness: &Uint) -> Ciphertext {
        let group = &self.group;
        let [first, pad] = both([&group.h, &self.powers], |base| base.pow_vartime(randomness));
        Ciphertext([first, group.forms.embed_vartime(&group.lift(message)).compose_vartime(&pad)])
    }
}

impl Ciphertext {
    pub(super) fn decode(group: &Group, [first, second]: &Encoded) -> Result<Self, Error> {
        Ok(Self([group.decode(first)?, group.decode(second)?]))
    }

    pub(super) fn encode(&self, group: &Group) -> Encoded {
        self.0.each_ref().map(|form| group.encode(form))
    }

    pub(super) fn times(&self, other: &Self) -> Self {
        Self([0, 1].map(|half| self.0[half].compose_vartime(&other.0[half])))
    }

    pub(super) fn over(&self, other: &Self) -> Self {
        self.times(&Self(other.0.each_ref().map(Form::inverse_vartime)))
    }

    /// Prepares each half for exponents up to its width.
    pub(super) fn squares(&self, widths: [usize; 2]) -> Squares {
        Squares(both([0, 1], |half| Ladder::new_vartime(&self.0[half], widths[half])))
    }
}

impl Squares {
    pub(super) fn pow(&self, exponent: &Uint) -> Ciphertext {
        Ciphertext(both(self.0.each_ref(), |half| half.pow_vartime(exponent)))
    }
}

/// Works on the two halves of a ciphertext at once.
fn both<T: Send, R: Send>(halves: [T; 2], work: impl Fn(T) -> R + Send + Sync) -> [R; 2] {
    parallel::map(halves, work).try_into().ok().expect("two halves give two results")
}
