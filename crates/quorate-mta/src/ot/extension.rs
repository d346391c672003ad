//! OT extension: Roy's SoftSpokenOT with k = 1, which checks each column on its own.
//!
//! The receiver ends with choice bits β_j and rows V_j, and the sender with rows W_j = V_j ⊕ β_j·Δ.

use polyval::{Polyval, universal_hash::UniversalHash};
use quorate_common::{Bytes, Transcript};
use rand_core::CryptoRng;
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

use super::{
    bits::{Secret, bit, secret, transpose, xor_if},
    hash::Oracle,
    params::{BLOCK_BITS, Block, Params},
};
use crate::{Check, Context, Error};

pub(super) const CONSISTENCY: Check =
    Check::new("ot.extension", "the peer's OT extension failed its consistency check");

/// Every K_i^0, and every K_i^1.
pub(crate) struct ReceiverSeeds(pub(super) [Secret<u8>; 2]);

/// Δ, and every K_i^{Δ_i}.
pub(super) struct SenderSeeds {
    pub(super) delta: Secret<u8>,
    pub(super) seeds: Secret<u8>,
}

/// The receiver's message.
#[derive(Serialize, Deserialize)]
pub(super) struct Matrix {
    /// Every U_i = T_i ⊕ PRG(K_i^1) ⊕ β.
    pub(super) u: Bytes,
    /// fold(β).
    pub(super) x: Bytes,
    /// Every fold(T_i).
    pub(super) t: Bytes,
}

/// What the receiver keeps.
pub(super) struct Choices {
    pub(super) beta: Secret<Block>,
    pub(super) rows: Secret<u8>,
}

/// One extension to `transfers` OTs. Both sides leave the whole [`Matrix`] in their transcripts.
#[derive(Clone, Copy)]
pub(super) struct Extension {
    pub(super) params: Params,
    pub(super) transfers: usize,
}

impl Extension {
    pub(super) fn receive(
        self,
        seeds: &ReceiverSeeds,
        transcript: &mut Transcript,
        rng: &mut dyn CryptoRng,
    ) -> (Matrix, Choices) {
        let mut beta = secret(Block::default(), self.height());
        rng.fill_bytes(beta.as_flattened_mut());
        let (t, u) = self.columns(seeds, &beta, transcript);
        let matrix = self.prove(u, &t, &beta, transcript);
        (matrix, Choices { beta, rows: transpose(&t, self.height(), self.transfers) })
    }

    /// Check 1, and then the rows W_j.
    pub(super) fn send(
        self,
        cx: &Context<'_>,
        sender: &SenderSeeds,
        matrix: &Matrix,
        transcript: &mut Transcript,
    ) -> Result<Secret<u8>, Error> {
        let Matrix { u, x, t } = matrix;
        let (columns, block) = (self.params.columns(), size_of::<Block>());
        let (column_bytes, fold_bytes) = (self.height() * block, self.params.folds() * block);
        let lengths = [columns * column_bytes, fold_bytes, columns * fold_bytes];
        Check::SHAPE.require([u.len(), x.len(), t.len()] == lengths)?;

        // Q_i = PRG(K_i^{Δ_i}) ⊕ Δ_i·U_i
        let mut q = self.expand(&sender.seeds, transcript);
        let q_columns = q.as_flattened_mut().chunks_exact_mut(column_bytes);
        for (i, (q_i, u_i)) in q_columns.zip(u.chunks_exact(column_bytes)).enumerate() {
            xor_if(bit(&sender.delta, i), q_i, u_i);
        }

        // fold(Q_i) ⊕ Δ_i·x = t_i. Which columns fail would give Δ away, so there is one verdict.
        let mut folded = self.fold(&self.challenge(u, transcript), &q);
        for (i, fold) in folded.as_flattened_mut().chunks_exact_mut(fold_bytes).enumerate() {
            xor_if(bit(&sender.delta, i), fold, x);
        }
        let pairs = folded.iter().zip(t.as_chunks().0);
        let difference =
            pairs.fold(0, |sum, (a, b)| sum | (u128::from_le_bytes(*a) ^ u128::from_le_bytes(*b)));
        cx.verdict(difference.ct_eq(&0).into(), CONSISTENCY)?;

        self.record_folds(matrix, transcript);
        Ok(transpose(&q, self.height(), self.transfers))
    }

    /// The blocks in a column. One more for each fold hides β in the check, and gives no OTs.
    pub(super) fn height(self) -> usize {
        self.transfers / BLOCK_BITS + self.params.folds()
    }

    /// Every T_i = PRG(K_i^0), and every U_i.
    pub(super) fn columns(
        self,
        seeds: &ReceiverSeeds,
        beta: &[Block],
        transcript: &Transcript,
    ) -> (Secret<Block>, Vec<u8>) {
        let [t, other] = seeds.0.each_ref().map(|seeds| self.expand(seeds, transcript));
        let mut u = Vec::with_capacity(size_of_val::<[Block]>(&t));
        for ((t, other), beta) in t.iter().zip(other.iter()).zip(beta.iter().cycle()) {
            u.extend_from_slice(&xor(&xor(t, other), beta));
        }
        (t, u)
    }

    /// Adds the folds that check 1 compares.
    pub(super) fn prove(
        self,
        u: Vec<u8>,
        t: &[Block],
        beta: &[Block],
        transcript: &mut Transcript,
    ) -> Matrix {
        let chi = self.challenge(&u, transcript);
        let [x, t] = [beta, t].map(|columns| self.fold(&chi, columns).as_flattened().into());
        let matrix = Matrix { u: u.into(), x, t };
        self.record_folds(&matrix, transcript);
        matrix
    }

    /// A χ for each fold and each block of OTs, drawn once the columns are fixed.
    pub(super) fn challenge(self, u: &[u8], transcript: &mut Transcript) -> Vec<Block> {
        transcript.append("U", &Oracle::new(self.params, transcript, "U").digest(u));
        let mut chi = vec![Block::default(); self.transfers / BLOCK_BITS * self.params.folds()];
        transcript.stream("chi").fill(chi.as_flattened_mut());
        chi
    }

    /// For each column, and each fold f: (spare block f) + Σ_k χ_fk·(block k), with POLYVAL's product.
    pub(super) fn fold(self, chi: &[Block], columns: &[Block]) -> Secret<Block> {
        let (folds, blocks) = (self.params.folds(), self.transfers / BLOCK_BITS);
        let columns = columns.chunks_exact(self.height());
        let mut sums = secret(Block::default(), columns.len() * folds);
        for (sums, column) in sums.chunks_exact_mut(folds).zip(columns.clone()) {
            sums.copy_from_slice(&column[blocks..]);
        }
        for (index, chi) in chi.iter().enumerate() {
            let (f, k) = (index / blocks, index % blocks);
            let mut multiplier = Polyval::new(chi.into());
            for (sums, column) in sums.chunks_exact_mut(folds).zip(columns.clone()) {
                multiplier.update(&[column[k].into()]);
                sums[f] = xor(&sums[f], &multiplier.finalize_reset().into());
            }
        }
        sums
    }

    fn expand(self, seeds: &[u8], transcript: &Transcript) -> Secret<Block> {
        let prg = Oracle::new(self.params, transcript, "columns");
        let mut columns = secret(Block::default(), self.params.columns() * self.height());
        let seeds = seeds.chunks_exact(self.params.row_bytes());
        for (i, (column, seed)) in columns.chunks_exact_mut(self.height()).zip(seeds).enumerate() {
            prg.expand(i, seed, column);
        }
        columns
    }

    fn record_folds(self, matrix: &Matrix, transcript: &mut Transcript) {
        let t = Oracle::new(self.params, transcript, "t").digest(&matrix.t);
        transcript.append("x", &matrix.x).append("t", &t);
    }
}

fn xor(a: &Block, b: &Block) -> Block {
    (u128::from_le_bytes(*a) ^ u128::from_le_bytes(*b)).to_le_bytes()
}
