//! Public keys, and the checks on everything that arrives under one.

use std::{fmt, sync::Arc};

use quorate_arith::{Ring, Uint};
use quorate_common::{Bytes, Transcript, codec};
use serde::{Deserialize, Serialize};

use crate::{
    Error, MAX_BATCH, Parameters,
    group::Group,
    stored::{self, field},
};

/// A modulus `N`, a base `h` for randomness, and bases `y_1, .., y_l` for messages. Encryption uses
/// `y = y_1` alone; the others serve vector commitments.
///
/// Only the key's shape is checked. Nothing shows that `N` has the form that the scheme asks for,
/// so each proof says what it means under a dishonest key. Clones share one set of tables, which
/// is built on first use.
#[derive(Clone)]
pub struct PublicKey(Arc<Inner>);

struct Inner {
    parameters: Parameters,
    h: Uint,
    bases: Vec<Uint>,
    fingerprint: [u8; 64],
    group: Group,
}

/// A number in `(0, N)` with Jacobi symbol 1, and the key whose `N` that is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Member {
    value: Uint,
    key: [u8; 16],
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Fields {
    pub(crate) modulus: Bytes,
    pub(crate) h: Bytes,
    pub(crate) bases: Vec<Bytes>,
}

const KIND: &str = "public key";

impl PublicKey {
    /// Reads what [`to_bytes`](Self::to_bytes) wrote, from anyone. The key is refused unless `N` is
    /// odd and exactly as long as `parameters` say, and it has 1 to [`MAX_BATCH`] message bases,
    /// and every base is in `(0, N)` with Jacobi symbol 1.
    pub fn from_bytes(parameters: &Parameters, bytes: &[u8]) -> Result<Self, Error> {
        Self::from_fields(parameters, &stored::open(KIND, bytes)?)
    }

    /// The key, between a format version and a checksum.
    pub fn to_bytes(&self) -> Vec<u8> {
        stored::seal(KIND, &self.fields()).to_vec()
    }

    /// The sizes that this key was made or read with.
    pub fn parameters(&self) -> &Parameters {
        &self.0.parameters
    }

    /// The number of message bases, which is the longest vector that one commitment holds.
    pub fn base_count(&self) -> usize {
        self.0.bases.len()
    }

    /// A hash of the parameters and the whole key.
    pub fn fingerprint(&self) -> &[u8] {
        &self.0.fingerprint
    }

    pub(crate) fn from_fields(parameters: &Parameters, fields: &Fields) -> Result<Self, Error> {
        Error::Modulus.unless(fields.modulus.len() == parameters.modulus / 8)?;
        let modulus = Uint::from_be_bytes(&fields.modulus);
        Error::Modulus.unless(modulus.bit_length_vartime() == parameters.modulus)?;
        let ring = Ring::new(&modulus).ok_or(Error::Modulus)?;
        Error::Corrupt.unless((1..=MAX_BATCH).contains(&fields.bases.len()))?;
        let h = read_member(&ring, &fields.h)?;
        let bases: Vec<Uint> =
            fields.bases.iter().map(|y| read_member(&ring, y)).collect::<Result<_, _>>()?;

        let Parameters { lambda, modulus, k, t, s, sigma } = *parameters;
        let fingerprint = Transcript::new("jl public key")
            .append_value("parameters", &[lambda, modulus, k, t, s, sigma])
            .append("key", &codec::encode(fields))
            .array("fingerprint");
        let group = Group::public(parameters, ring, &bases[0], &h);
        Ok(Self(Arc::new(Inner { parameters: *parameters, h, bases, fingerprint, group })))
    }

    pub(crate) fn fields(&self) -> Fields {
        let bases = self.bases().iter().map(field).collect();
        Fields { modulus: field(self.ring().modulus()), h: field(self.h()), bases }
    }

    pub(crate) fn group(&self) -> &Group {
        &self.0.group
    }

    pub(crate) fn ring(&self) -> &Ring {
        self.0.group.ring()
    }

    pub(crate) fn h(&self) -> &Uint {
        &self.0.h
    }

    pub(crate) fn bases(&self) -> &[Uint] {
        &self.0.bases
    }

    /// Checks a group element from outside.
    pub(crate) fn read_member(&self, bytes: &[u8]) -> Result<Member, Error> {
        read_member(self.ring(), bytes).map(|value| self.member(value))
    }

    /// Labels a product of powers of this key's members.
    pub(crate) fn member(&self, value: Uint) -> Member {
        Member { value, key: self.label() }
    }

    /// The value of a member, if it was checked under this key.
    pub(crate) fn own<'a>(&self, member: &'a Member) -> Result<&'a Uint, Error> {
        Error::ForeignKey.unless(member.key == self.label()).map(|()| &member.value)
    }

    fn label(&self) -> [u8; 16] {
        std::array::from_fn(|i| self.0.fingerprint[i])
    }
}

fn read_member(ring: &Ring, bytes: &[u8]) -> Result<Uint, Error> {
    Error::Element.unless(bytes.len() == ring.modulus().width() / 8)?;
    let value = Uint::from_be_bytes(bytes);
    Error::Element.unless(value.ct_lt(ring.modulus()).into())?;
    // This also refuses zero and every other non-unit.
    Error::Element.unless(ring.jacobi_vartime(&value) == 1)?;
    Ok(value)
}

impl Member {
    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        self.value.to_be_bytes().to_vec()
    }
}

impl PartialEq for PublicKey {
    fn eq(&self, other: &Self) -> bool {
        self.fingerprint() == other.fingerprint()
    }
}

impl Eq for PublicKey {}

impl fmt::Debug for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PublicKey")
            .field("modulus_bits", &self.parameters().modulus)
            .field("bases", &self.base_count())
            .finish_non_exhaustive()
    }
}
