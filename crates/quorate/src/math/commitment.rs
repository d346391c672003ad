//! Hash commitments. `site` binds each to its run, sender and purpose.

use quorate_common::{Bytes, Transcript};
use rand_core::CryptoRng;
use serde::{Deserialize, Serialize};

use crate::{Check, Curve, Error, PartyId};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Commitment(Bytes);

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Opening<T> {
    value: T,
    salt: Bytes,
}

impl<T: Serialize> Opening<T> {
    pub(crate) fn commit(
        curve: Curve,
        site: &Transcript,
        value: T,
        rng: &mut dyn CryptoRng,
    ) -> (Commitment, Self) {
        let mut salt = vec![0; 2 * curve.security_len()];
        rng.fill_bytes(&mut salt);
        let opening = Self { value, salt: salt.into() };
        (Commitment(opening.digest(curve, site)), opening)
    }

    /// The value, if this is what `sender` committed to.
    pub(crate) fn open(
        &self,
        curve: Curve,
        site: &Transcript,
        commitment: &Commitment,
        sender: PartyId,
    ) -> Result<&T, Error> {
        Check::Opening.require_of(sender, self.digest(curve, site) == commitment.0)?;
        Ok(&self.value)
    }

    /// The value of a commitment that this party made.
    pub(crate) fn own_value(&self) -> &T {
        &self.value
    }

    fn digest(&self, curve: Curve, site: &Transcript) -> Bytes {
        let mut transcript = site.clone();
        transcript
            .append_value("opening", self)
            .bytes("commitment", 2 * curve.security_len())
            .into()
    }
}
