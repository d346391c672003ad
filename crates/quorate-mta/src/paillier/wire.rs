//! Numbers as fixed-width big-endian bytes, with the checks on those that arrive.

use quorate_arith::{Element, Ring, Uint};
use quorate_common::Bytes;

use super::checks;
use crate::Error;

/// A public element that is coprime to its modulus.
pub(super) struct Unit {
    pub(super) value: Uint,
    pub(super) element: Element,
    pub(super) inverse: Uint,
}

pub(super) fn write(value: &Uint) -> Bytes {
    value.to_be_bytes().as_slice().into()
}

/// A number below `2^width`, in exactly the bytes that this takes. Every range check is this one.
pub(super) fn number(bytes: &[u8], width: usize) -> Result<Uint, Error> {
    checks::RANGE.require(bytes.len() == width.div_ceil(8))?;
    Uint::from_be_bytes(bytes).checked_resize(width).ok_or(Error::Peer(checks::RANGE))
}

/// A number below the ring's modulus.
pub(super) fn residue(bytes: &[u8], ring: &Ring) -> Result<Uint, Error> {
    let value = number(bytes, ring.modulus().width())?;
    checks::RANGE.require(value.ct_lt(ring.modulus()).into())?;
    Ok(value)
}

/// A unit of a ring whose modulus is public.
pub(super) fn unit(bytes: &[u8], ring: &Ring) -> Result<Unit, Error> {
    let value = residue(bytes, ring)?;
    let element = ring.element(&value);
    let inverse = ring.invert_vartime(&element).ok_or(Error::Peer(checks::UNIT))?;
    Ok(Unit { value, element, inverse: ring.value(&inverse) })
}

/// The ring of an odd modulus of exactly `bits` bits.
pub(super) fn modulus(bytes: &[u8], bits: usize) -> Result<Ring, Error> {
    let value = number(bytes, bits).ok().filter(|value| value.bit(bits - 1).into());
    let value = value.ok_or(Error::Peer(checks::MODULUS_LENGTH))?;
    Ring::new(&value).ok_or(Error::Peer(checks::MODULUS_EVEN))
}
