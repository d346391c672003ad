//! What is broadcast for one signature.

use serde::{Deserialize, Serialize};

use crate::math::{Ec, FullProof, Opening, Point, PointOrIdentity, Proof, Scalar};

/// `K_j`, with a proof of its logarithm. Step 1 commits to it.
#[derive(Clone, Serialize, Deserialize)]
#[serde(bound = "")]
pub(super) struct NonceShare<C: Ec> {
    /// The identity decodes, and a check of its own refuses it.
    pub(super) point: PointOrIdentity<C>,
    pub(super) proof: FullProof<C>,
}

/// Step 2.
#[derive(Clone, Serialize, Deserialize)]
#[serde(bound = "")]
pub(super) struct Reveal<C: Ec> {
    pub(super) nonce: Opening<NonceShare<C>>,
    /// `Γ_ij` for each lower signer `i`, in order.
    pub(super) gammas: Vec<Point<C>>,
}

/// Step 3.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub(super) struct Resharing<C: Ec> {
    /// For each higher signer `j`, in order.
    pub(super) shares: Vec<NewShare<C>>,
    /// P_2 alone has it.
    pub(super) up: Option<Up<C>>,
}

/// How P_i trades its share `a_ij` at level `j` for `χ_ij`, one level down.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub(super) struct NewShare<C: Ec> {
    /// `Y_ij = χ_ij·G`.
    pub(super) y: Point<C>,
    pub(super) proof: FullProof<C>,
    /// `e_ij = d_ij − a_ij`.
    pub(super) e: Scalar<C>,
}

/// Step 5: `R_j`, with a proof that `k_j` gives it from `R_(j−1)`.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub(super) struct Up<C: Ec> {
    pub(super) point: Point<C>,
    /// In the short form, since its round has no other equation to be checked with.
    pub(super) proof: Proof<C>,
}

/// Step 6: `s_j`, with a proof that `k_j` gives `B_j − Z_j` from `B_(j−1)`. P_1 has no such proof.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub(super) struct Down<C: Ec> {
    pub(super) s: Scalar<C>,
    pub(super) key_proof: Option<FullProof<C>>,
}

/// P_n's two steps, which it sends together from three signers on.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub(super) struct Top<C: Ec> {
    pub(super) up: Up<C>,
    pub(super) down: Down<C>,
}
