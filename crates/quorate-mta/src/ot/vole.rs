//! The checked vector OLE of Doerner, Kondi, Lee and shelat, "Threshold ECDSA in Three Rounds", for
//! one request.
//!
//! In each of ξ transfers j, and for each of the sender's inputs a_c, the sender keeps a pad p_jc and
//! the receiver learns d_jc = p_jc + β_j·a_c. A last, random input masks the others in check 2.

use quorate_common::Transcript;
use zeroize::Zeroizing;

use super::{
    bits::{Secret, bit, secret, xor_if},
    field::{Element, Field, Sum, accumulate, times_bit},
    hash::Oracle,
    params::{Block, Params},
};
use crate::{Check, Error, Modulus, Residue};

pub(super) const RANGE: Check =
    Check::new("ot.range", "the peer's OT message holds a number that is not below the modulus");

/// The vector OLE of `transfers` OTs, modulo a prime of at most `N` words.
pub(super) struct Vole<const N: usize> {
    params: Params,
    field: Field<N>,
    transfers: usize,
}

/// One party's p_jc or d_jc, in a row for each transfer.
pub(super) struct Pads<const N: usize> {
    values: Secret<Element<N>>,
    /// The number of inputs, with the mask.
    width: usize,
}

impl<const N: usize> Vole<N> {
    pub(super) fn new(params: Params, modulus: &Modulus, transfers: usize) -> Self {
        Self { params, field: Field::new(modulus), transfers }
    }

    /// The length of Z for `inputs` inputs and the mask.
    pub(super) fn correction_bytes(&self, inputs: usize) -> usize {
        self.transfers * (inputs + 1) * Field::<N>::BYTES
    }

    /// The sender's side. Writes Z and η, and returns its pads and μ. The last of `inputs` is the mask.
    pub(super) fn send(
        &self,
        transcript: &Transcript,
        (rows, delta): (&[u8], &[u8]),
        inputs: &[Residue],
        (z, eta): (&mut [u8], &mut [u8]),
    ) -> (Pads<N>, Vec<u8>) {
        let (field, width) = (&self.field, inputs.len());
        let a = Zeroizing::new(inputs.iter().map(Field::element).collect::<Box<[_]>>());

        // p_jc = H(j, c, W_j), and Z_jc = p_jc − H(j, c, W_j ⊕ Δ) + a_c
        let p = self.pads(transcript, rows, width);
        let mut flipped: Secret<u8> = Zeroizing::new(rows.into());
        flipped.chunks_exact_mut(delta.len()).for_each(|row| xor_if(1, row, delta));
        let other = self.pads(transcript, &flipped, width);
        let terms = p.values.iter().zip(other.values.iter()).zip(a.iter().cycle());
        for (z, ((p, other), a)) in z.chunks_exact_mut(Field::<N>::BYTES).zip(terms) {
            Field::encode(&field.add(&field.sub(p, other), a), z);
        }

        // η = Σ_c θ_c·a_c, and μ = H(every Σ_c θ_c·p_jc)
        let theta = self.challenge(transcript, z, width);
        Field::encode(&self.combine(&theta, &a), eta);
        let mu = self.digest(transcript, p.rows().map(|p_j| self.combine(&theta, p_j)));
        (p, mu)
    }

    /// The receiver's side. Returns its pads, and the μ that check 2 expects.
    pub(super) fn receive(
        &self,
        transcript: &Transcript,
        (rows, beta): (&[u8], &[u8]),
        inputs: usize,
        (z, eta): (&[u8], &[u8]),
    ) -> Result<(Pads<N>, Vec<u8>), Error> {
        let (field, width) = (&self.field, inputs + 1);
        let decode = |bytes| field.decode_vartime(bytes).ok_or(Error::Peer(RANGE));

        // d_jc = H(j, c, V_j) + β_j·Z_jc
        let mut d = self.pads(transcript, rows, width);
        let z_rows = z.chunks_exact(width * Field::<N>::BYTES);
        for (j, (d_j, z_j)) in d.values.chunks_exact_mut(width).zip(z_rows).enumerate() {
            for (d, z) in d_j.iter_mut().zip(z_j.chunks_exact(Field::<N>::BYTES)) {
                *d = field.add(d, &times_bit(bit(beta, j), &decode(z)?));
            }
        }

        // μ = H(every Σ_c θ_c·d_jc − β_j·η)
        let (theta, eta) = (self.challenge(transcript, z, width), decode(eta)?);
        let expected = d
            .rows()
            .enumerate()
            .map(|(j, d_j)| field.sub(&self.combine(&theta, d_j), &times_bit(bit(beta, j), &eta)));
        let mu = self.digest(transcript, expected);
        Ok((d, mu))
    }

    /// A public random weight g_j for each transfer.
    pub(super) fn gadget(&self, transcript: &Transcript, purpose: &str) -> Vec<Element<N>> {
        self.coefficients(&Oracle::new(self.params, transcript, purpose), self.transfers)
    }

    /// Σ_j g_j·β_j.
    pub(super) fn weigh_bits(&self, gadget: &[Element<N>], beta: &[u8]) -> Residue {
        let mut sum = Zeroizing::new([[0; N]; 3]);
        for (j, g) in gadget.iter().enumerate() {
            sum[0] = self.field.add(&sum[0], &times_bit(bit(beta, j), g));
        }
        Field::residue(&self.field.reduce(&sum))
    }

    /// Σ_j g_j·(pad c of transfer j).
    pub(super) fn weigh(&self, gadget: &[Element<N>], pads: &Pads<N>, c: usize) -> Residue {
        let mut sum = Zeroizing::new([[0; N]; 3]);
        for (g, row) in gadget.iter().zip(pads.rows()) {
            accumulate(&mut sum, g, &row[c]);
        }
        Field::residue(&self.field.reduce(&sum))
    }

    /// θ_c for each input but the mask. The transcript holds every OT message: were θ drawn from Z
    /// alone, the sender could pick its pads afterwards.
    fn challenge(&self, transcript: &Transcript, z: &[u8], width: usize) -> Vec<Element<N>> {
        let mut transcript = transcript.clone();
        transcript.append("Z", &Oracle::new(self.params, &transcript, "Z").digest(z));
        self.coefficients(&Oracle::new(self.params, &transcript, "theta"), width - 1)
    }

    fn pads(&self, transcript: &Transcript, rows: &[u8], width: usize) -> Pads<N> {
        let oracle = Oracle::new(self.params, transcript, "pads");
        let mut values = secret([0; N], self.transfers * width);
        let mut random = secret(Block::default(), width * Field::<N>::SAMPLE_BLOCKS);
        let rows = rows.chunks_exact(self.params.row_bytes());
        for (j, (pads, row)) in values.chunks_exact_mut(width).zip(rows).enumerate() {
            oracle.expand(j, row, &mut random);
            for (pad, random) in pads.iter_mut().zip(random.chunks_exact(Field::<N>::SAMPLE_BLOCKS))
            {
                *pad = self.field.sample(random);
            }
        }
        Pads { values, width }
    }

    fn coefficients(&self, oracle: &Oracle, count: usize) -> Vec<Element<N>> {
        let mut random = vec![Block::default(); count * Field::<N>::SAMPLE_BLOCKS];
        oracle.expand(0, &[], &mut random);
        random
            .chunks_exact(Field::<N>::SAMPLE_BLOCKS)
            .map(|random| self.field.sample(random))
            .collect()
    }

    /// Σ_c θ_c·row_c, where the mask's θ is 1.
    #[inline(always)]
    fn combine(&self, theta: &[Element<N>], row: &[Element<N>]) -> Element<N> {
        let mut sum: Sum<N> = [[0; N]; 3];
        theta.iter().zip(row).for_each(|(theta, value)| accumulate(&mut sum, theta, value));
        self.field.add(&self.field.reduce(&sum), &row[theta.len()])
    }

    fn digest(&self, transcript: &Transcript, values: impl Iterator<Item = Element<N>>) -> Vec<u8> {
        let mut encoded = secret(0, self.transfers * Field::<N>::BYTES);
        for (slot, value) in encoded.chunks_exact_mut(Field::<N>::BYTES).zip(values) {
            Field::encode(&value, slot);
        }
        Oracle::new(self.params, transcript, "mu").digest(&encoded)
    }
}

impl<const N: usize> Pads<N> {
    fn rows(&self) -> impl Iterator<Item = &[Element<N>]> {
        self.values.chunks_exact(self.width)
    }
}

#[cfg(test)]
mod tests {
    use quorate_common::testing::seeded;
    use rand_core::Rng;

    use super::*;
    use crate::{Level, testing};

    const TRANSFERS: usize = 512;

    fn vole() -> Vole<4> {
        Vole::new(Params { level: Level::Bits128 }, &testing::modulus(Level::Bits128), TRANSFERS)
    }

    /// Whether check 2 passes when the sender adds `error(θ)` to its input and its mask in each of
    /// `bad` transfers. It knows the θ of its honest reply, and guesses that those choice bits are 0.
    fn passes(
        beta: &[u8],
        bad: &[usize],
        error: impl Fn(&[Element<4>]) -> [Element<4>; 2],
    ) -> bool {
        let (vole, transcript) = (vole(), Transcript::new("test"));
        let (delta, mut w) = ([0x5a; 16], vec![0; 16 * TRANSFERS]);
        seeded(1).fill_bytes(&mut w);
        let mut v = w.clone();
        v.chunks_mut(16).enumerate().for_each(|(j, row)| xor_if(bit(beta, j), row, &delta));

        let a = [Residue::from(3), Residue::from(4)];
        let (mut z, mut eta) = (vec![0; vole.correction_bytes(1)], [0; 32]);
        let (p, _) = vole.send(&transcript, (&w, &delta), &a, (&mut z, &mut eta));
        let error = error(&vole.challenge(&transcript, &z, 2));
        for j in bad {
            for (z, error) in z[64 * j..].chunks_mut(32).zip(&error) {
                Field::encode(&vole.field.add(&vole.field.decode_vartime(z).unwrap(), error), z);
            }
        }
        let theta = vole.challenge(&transcript, &z, 2);
        Field::encode(&vole.combine(&theta, &a.each_ref().map(Field::element)), &mut eta);
        let mu = vole.digest(&transcript, p.rows().map(|p_j| vole.combine(&theta, p_j)));
        vole.receive(&transcript, (&v, beta), 1, (&z, &eta)).unwrap().1 == mu
    }

    #[test]
    fn a_sender_that_varies_its_input_passes_only_by_guessing_the_choice_bits() {
        let (beta, one) = ([0b0110_1001; TRANSFERS / 8], |_: &[_]| [[1, 0, 0, 0], [0; 4]]);
        assert!(passes(&beta, &[], one));
        for j in (0..8).chain(TRANSFERS - 8..TRANSFERS) {
            assert_eq!(passes(&beta, &[j], one), bit(&beta, j) == 0);
        }
    }

    #[test]
    fn an_error_fitted_to_an_earlier_challenge_is_caught() {
        let cancelling = |theta: &[_]| {
            let (vole, one) = (vole(), [1, 0, 0, 0]);
            let error = [one, vole.field.sub(&[0; 4], &vole.combine(theta, &[one, [0; 4]]))];
            assert_eq!(vole.combine(theta, &error), [0; 4]);
            error
        };
        assert!(!passes(&[0xff; TRANSFERS / 8], &[7], cancelling));
    }

    #[test]
    fn the_challenge_depends_on_the_transcript_as_well_as_on_z() {
        let theta =
            |ots: &[u8]| vole().challenge(Transcript::new("test").append("U", ots), &[0; 64], 2);
        assert_ne!(theta(b"one"), theta(b"two"));
    }
}
