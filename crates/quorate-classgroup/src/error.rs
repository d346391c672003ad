//! Why a group or a form was refused.

/// Why two primes do not define a [`ClassGroup`](crate::ClassGroup).
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum GroupError {
    /// The discriminant is longer than [`ClassGroup::MAX_BITS`](crate::ClassGroup::MAX_BITS).
    #[error("the discriminant is too long")]
    TooLong,
    /// `q` is below 3, or `p` is not above `4q`.
    #[error("q must be at least 3 and p must exceed 4q")]
    TooSmall,
    /// `-p·q` is not a discriminant.
    #[error("p·q must be 3 modulo 4")]
    NotThreeModFour,
    /// The squares of the class group would have even order.
    #[error("p must be a quadratic non-residue modulo q")]
    QuadraticResidue,
}

/// Why bytes are not an element of a [`ClassGroup`](crate::ClassGroup).
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FormError {
    /// All forms of one group have the same length.
    #[error("a form takes {expected} bytes, not {found}")]
    Length {
        /// The length of this group's forms.
        expected: usize,
        /// The length given.
        found: usize,
    },
    /// The bytes are not the one encoding of any form.
    #[error("the form is not canonically encoded")]
    Encoding,
    /// No form of the group's discriminant has these coefficients.
    #[error("the form does not have the group's discriminant")]
    Discriminant,
    /// The form is not the reduced one of its class.
    #[error("the form is not reduced")]
    NotReduced,
    /// The coefficients share a factor, so the form has no inverse.
    #[error("the form is not primitive")]
    NotPrimitive,
    /// The form has even order.
    #[error("the form is not a square")]
    NotSquare,
}
