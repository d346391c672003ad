//! Public child-key derivation: BIP32 on secp256k1, and SLIP-10 on P-256.

use std::{fmt, str::FromStr};

use hmac::{Hmac, KeyInit, Mac};
use ripemd::Ripemd160;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256, Sha512};

use crate::{
    Curve, Error, PublicKey,
    math::{Ec, Point, Scalar, with_curve},
};

const FIRST_HARDENED: u32 = 1 << 31;

/// The steps from a key to one of its descendants: at most 255, none hardened. The default is the
/// key itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Path(Vec<u32>);

impl Path {
    /// A path of these child numbers.
    pub fn new(steps: &[u32]) -> Result<Self, Error> {
        if let Some(step) = steps.iter().find(|&&step| step >= FIRST_HARDENED) {
            return Err(hardened(step));
        }
        if steps.len() > u8::MAX.into() {
            return Err(too_deep());
        }
        Ok(Self(steps.to_vec()))
    }

    /// The child numbers, first step first.
    pub fn steps(&self) -> &[u32] {
        &self.0
    }
}

fn hardened(step: &dyn fmt::Display) -> Error {
    Error::Input(format!(
        "the path step {step} is hardened, which cannot be derived: hardening hashes the whole \
         private key, and no party has it"
    ))
}

fn too_deep() -> Error {
    Error::Input("a key can be at most 255 steps below its master key".into())
}

/// Reads `m/0/1`, `M/0/1` or `0/1`; `m` alone is the key itself.
impl FromStr for Path {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let mut parts = text.trim().split('/').map(str::trim).peekable();
        parts.next_if(|&root| root == "m" || root == "M");
        let is_number = |text: &str| !text.is_empty() && text.bytes().all(|b| b.is_ascii_digit());
        let step = |part: &str| {
            if part.strip_suffix(['\'', '’', '′', 'h', 'H']).is_some_and(is_number) {
                return Err(hardened(&part));
            }
            part.parse().ok().filter(|_| is_number(part)).ok_or_else(|| {
                let problem = "is not a number below 2147483648; a path looks like m/0/1";
                Error::Input(format!("the path step {part:?} {problem}"))
            })
        };
        Self::new(&parts.map(step).collect::<Result<Vec<_>, _>>()?)
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("m")?;
        self.0.iter().try_for_each(|step| write!(f, "/{step}"))
    }
}

/// A key's chain code, and its place below its master key.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Chain {
    pub(crate) code: [u8; 32],
    pub(crate) depth: u8,
    pub(crate) parent_fingerprint: [u8; 4],
    pub(crate) child_number: u32,
}

impl Chain {
    pub(crate) fn master(code: [u8; 32]) -> Self {
        Self { code, depth: 0, parent_fingerprint: [0; 4], child_number: 0 }
    }
}

/// A public key with what it takes to derive its children. Whoever has it can link them all.
#[derive(Clone, PartialEq, Eq)]
pub struct ExtendedPublicKey {
    pub(crate) key: PublicKey,
    pub(crate) chain: Chain,
}

impl ExtendedPublicKey {
    /// The key alone.
    pub fn public_key(&self) -> &PublicKey {
        &self.key
    }

    /// The chain code.
    pub fn chain_code(&self) -> &[u8; 32] {
        &self.chain.code
    }

    /// The descendant at `path`. No standard defines one on P-384 or P-521.
    pub fn derive(&self, path: &Path) -> Result<Self, Error> {
        with_curve!(self.key.curve(), C => Ok(self.derive_with_tweak::<C>(path)?.0))
    }

    /// The descendant, and how much its secret key exceeds this one's.
    pub(crate) fn derive_with_tweak<C: Ec>(&self, path: &Path) -> Result<(Self, Scalar<C>), Error> {
        if !path.0.is_empty() && !matches!(C::CURVE, Curve::Secp256k1 | Curve::P256) {
            let curve = C::CURVE;
            return Err(Error::Input(format!("no standard defines child keys on {curve}")));
        }
        path.0.iter().try_fold((self.clone(), Scalar::small(0)), |(parent, total), &step| {
            let (child, tweak) = parent.child::<C>(step)?;
            Ok((child, total + tweak))
        })
    }

    fn child<C: Ec>(&self, child_number: u32) -> Result<(Self, Scalar<C>), Error> {
        let depth = self.chain.depth.checked_add(1).ok_or_else(too_deep)?;
        let mut data = self.key.as_bytes().to_vec();
        loop {
            let mac = Hmac::<Sha512>::new_from_slice(&self.chain.code).expect("HMAC takes any key");
            let output =
                mac.chain_update(&data).chain_update(child_number.to_be_bytes()).finalize();
            let (left, &code) = output.as_bytes().split_last_chunk().expect("it has 64 bytes");
            if let Some(tweak) = Scalar::from_bytes(left)
                && let point = self.key.point::<C>() + Point::base(&tweak)
                && !point.is_identity()
            {
                let [a, b, c, d, ..] = hash160(self.key.as_bytes());
                let chain = Chain { code, depth, parent_fingerprint: [a, b, c, d], child_number };
                return Ok((Self { key: PublicKey::from_point(point), chain }, tweak));
            }
            // SLIP-10 tries again. That happens once in 2^32 on P-256, and never on secp256k1.
            data = [[1].as_slice(), &code].concat();
        }
    }
}

impl fmt::Debug for ExtendedPublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ExtendedPublicKey").field("key", &self.key).finish_non_exhaustive()
    }
}

/// Bitcoin's hash of a public key.
pub(crate) fn hash160(bytes: &[u8]) -> [u8; 20] {
    Ripemd160::digest(Sha256::digest(bytes)).into()
}
