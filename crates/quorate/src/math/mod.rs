//! What the protocols compute with, generic over the curve.

mod comb;
mod commitment;
mod equations;
mod point;
mod polynomial;
mod scalar;
mod sigma;

pub(crate) use comb::Comb;
pub(crate) use commitment::{Commitment, Opening};
use ecdsa::EcdsaCurve;
use elliptic_curve::{
    CurveArithmetic,
    sec1::{FromSec1Point, ModulusSize, ToSec1Point},
};
pub(crate) use equations::Equations;
pub(crate) use point::{Point, PointOrIdentity};
pub(crate) use polynomial::{Polynomial, evaluate_in_exponent, lagrange};
pub(crate) use scalar::Scalar;
pub(crate) use sigma::{FullProof, Proof, Relation};

use crate::Curve;

/// The arithmetic of one [`Curve`].
pub(crate) trait Ec:
    EcdsaCurve<FieldBytesSize: ModulusSize>
    + CurveArithmetic<AffinePoint: FromSec1Point<Self> + ToSec1Point<Self>>
{
    const CURVE: Curve;
}

impl Ec for k256::Secp256k1 {
    const CURVE: Curve = Curve::Secp256k1;
}

impl Ec for p256::NistP256 {
    const CURVE: Curve = Curve::P256;
}

impl Ec for p384::NistP384 {
    const CURVE: Curve = Curve::P384;
}

impl Ec for p521::NistP521 {
    const CURVE: Curve = Curve::P521;
}

/// Evaluates `$body` with `$C` as the arithmetic of `$curve`.
macro_rules! with_curve {
    ($curve:expr, $C:ident => $body:expr) => {
        match $curve {
            $crate::Curve::Secp256k1 => {
                type $C = k256::Secp256k1;
                $body
            }
            $crate::Curve::P256 => {
                type $C = p256::NistP256;
                $body
            }
            $crate::Curve::P384 => {
                type $C = p384::NistP384;
                $body
            }
            $crate::Curve::P521 => {
                type $C = p521::NistP521;
                $body
            }
        }
    };
}

pub(crate) use with_curve;
