//! The name under which pairings are stored.

use quorate::{Curve, Scheme};
use quorate_api::{Epoch, Identity};

/// The keys that one pairing serves: an MtA at one level, or for class groups on one curve.
///
/// The text is a primary key and is bound into sealed rows, so it can never change.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Suite(pub(crate) String);

impl Suite {
    /// The suite for keys on `curve` that sign over `mta`.
    pub fn new(mta: Scheme, curve: Curve) -> Self {
        Self(match mta {
            Scheme::Cl => format!("{mta} {curve}"),
            _ => format!("{mta} {}", curve.order().bits()),
        })
    }

    /// The suite for `epoch`'s key.
    pub fn of(epoch: &Epoch) -> Self {
        Self::new(epoch.mta, epoch.info.curve())
    }

    pub(crate) fn key_row(&self) -> [&[u8]; 2] {
        [b"pairing key", self.0.as_bytes()]
    }

    pub(crate) fn row<'a>(&'a self, peer: &'a Identity) -> [&'a [u8]; 3] {
        [b"pairing", self.0.as_bytes(), &peer.0.0]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suites_keep_their_stored_names() {
        let curves = [Curve::Secp256k1, Curve::P256, Curve::P384, Curve::P521];
        let names = |mta| curves.map(|curve| Suite::new(mta, curve).0);
        for (mta, name) in [
            (Scheme::Jl, "jl"),
            (Scheme::JlCompact, "jl-compact"),
            (Scheme::JlCommitted, "jl-committed"),
            (Scheme::Paillier, "paillier"),
            (Scheme::Ot, "ot"),
        ] {
            assert_eq!(names(mta), [256, 256, 384, 521].map(|bits| format!("{name} {bits}")));
        }
        assert_eq!(names(Scheme::Cl), ["cl secp256k1", "cl p256", "cl p384", "cl p521"]);
    }
}
