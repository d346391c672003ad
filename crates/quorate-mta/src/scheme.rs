use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::Error;

/// A way to do the MtA.
// Stored objects hold a variant's position: add new ones at the end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Scheme {
    /// Joye-Libert, under the k-QR and strong RSA assumptions.
    #[default]
    Jl,
    /// Joye-Libert with short randomness: smaller and faster, under one more assumption.
    JlCompact,
    /// Joye-Libert with the paper's commitment and set-up proofs as well.
    JlCommitted,
    /// Paillier with range proofs in both directions.
    Paillier,
    /// Oblivious transfer: the least CPU and the most bytes.
    Ot,
    /// Castagnos-Laguillaumie class groups: the fewest bytes. **Not constant-time.**
    Cl,
}

impl Scheme {
    /// Every scheme.
    pub const ALL: &[Self] =
        &[Self::Jl, Self::JlCompact, Self::JlCommitted, Self::Paillier, Self::Ot, Self::Cl];

    /// The name that [`FromStr`] accepts.
    pub fn name(self) -> &'static str {
        match self {
            Self::Jl => "jl",
            Self::JlCompact => "jl-compact",
            Self::JlCommitted => "jl-committed",
            Self::Paillier => "paillier",
            Self::Ot => "ot",
            Self::Cl => "cl",
        }
    }
}

impl fmt::Display for Scheme {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Scheme {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let found = Self::ALL.iter().find(|scheme| scheme.name() == name);
        found
            .copied()
            .ok_or(Error::Usage("the MtA must be jl, jl-compact, jl-committed, paillier, ot or cl"))
    }
}
