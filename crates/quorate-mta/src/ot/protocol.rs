//! The three steps of the MtA: one OT extension for the batch, and a vector OLE for each request.

use quorate_common::{Bytes, Transcript, parallel};
use rand_core::CryptoRng;
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

use super::{
    Ot,
    extension::{Choices, Extension, Matrix},
    field::Field,
    params::{Kind, Params},
    vole::{RANGE, Vole},
};
use crate::{Anchor, Check, Context, Error, Input, Residue, mta::Shares};

pub(super) const CONSISTENCY: Check =
    Check::new("ot.reply", "the peer's OT reply failed its consistency check");
pub(super) const ANCHOR: Check =
    Check::new("ot.anchor", "the peer's MtA input is not the logarithm of its public point");

#[derive(Serialize, Deserialize)]
pub(crate) struct Request {
    pub(super) nonce: Bytes,
    pub(super) matrix: Matrix,
    /// δ for each request, or nothing if the inputs are random.
    pub(super) offsets: Bytes,
}

/// `z`, `eta` and `mu` have an equal part for each request.
#[derive(Serialize, Deserialize)]
pub(crate) struct Reply {
    pub(super) nonce: Bytes,
    pub(super) z: Bytes,
    pub(super) eta: Bytes,
    pub(super) mu: Bytes,
    /// A digest of the points that tie inputs to their anchors, or nothing if none has one.
    pub(super) points: Bytes,
}

pub(crate) struct Pending {
    /// Holds the context and the whole request.
    transcript: Transcript,
    /// The transcript before the request was in it, from which the gadgets come.
    opening: Transcript,
    kind: Kind,
    pub(super) choices: Choices,
}

impl Ot {
    /// Requests `count` products: with `chosen`, or else with the random inputs that it returns.
    pub(super) fn request_with<const N: usize>(
        &self,
        cx: &Context<'_>,
        count: usize,
        chosen: Option<&[Residue]>,
        rng: &mut dyn CryptoRng,
    ) -> (Request, Pending, Vec<Residue>) {
        let (params, q) = (self.params, cx.modulus());
        let kind = if chosen.is_some() { Kind::Chosen } else { Kind::Random };
        let xi = params.transfers(kind);
        let nonce = fresh_nonce(params, rng);
        let opening = open(cx, &nonce, count, xi);

        let mut transcript = opening.clone();
        let extension = Extension { params, transfers: count * xi };
        let (matrix, choices) = extension.receive(&self.receiver, &mut transcript, rng);

        // δ = b − Σ_j g_j·β_j
        let vole = Vole::<N>::new(params, q, xi);
        let beta = choices.beta.as_flattened().chunks_exact(xi / 8).take(count);
        let sums: Vec<_> = (beta.enumerate())
            .map(|(i, beta)| vole.weigh_bits(&vole.gadget(&part(&opening, i), "gadget"), beta))
            .collect();
        let pairs = chosen.unwrap_or_default().iter().zip(&sums);
        let offsets: Vec<u8> =
            pairs.flat_map(|(b, sum)| q.encode(&q.sub(b, sum)).to_vec()).collect();
        transcript.append("offsets", &offsets);

        let request = Request { nonce, matrix, offsets: offsets.into() };
        (request, Pending { transcript, opening, kind, choices }, sums)
    }

    pub(super) fn respond_with<const N: usize>(
        &self,
        cx: &Context<'_>,
        request: &Request,
        inputs: &[Vec<Input<'_>>],
        rng: &mut dyn CryptoRng,
    ) -> Result<(Reply, Shares), Error> {
        let (params, q, count) = (self.params, cx.modulus(), inputs.len());
        let width = inputs.first().map_or(0, Vec::len);
        Check::SHAPE.require(request.nonce.len() == params.digest_bytes())?;
        let (kind, offsets) = read_offsets(cx, &request.offsets, count)?;
        let xi = params.transfers(kind);
        let opening = open(cx, &request.nonce, count, xi);

        // Check 1.
        let mut transcript = opening.clone();
        let extension = Extension { params, transfers: count * xi };
        let rows = extension.send(cx, &self.sender, &request.matrix, &mut transcript)?;
        transcript.append("offsets", &request.offsets);
        let nonce = fresh_nonce(params, rng);
        answer(&mut transcript, &nonce, width);

        let vole = Vole::<N>::new(params, q, xi);
        let mut z = vec![0; count * vole.correction_bytes(width)];
        let mut eta = vec![0; count * Field::<N>::BYTES];
        let outputs = (z.chunks_exact_mut(vole.correction_bytes(width)))
            .zip(eta.chunks_exact_mut(Field::<N>::BYTES));
        let work = rows.chunks_exact(xi * params.row_bytes()).zip(outputs).enumerate();
        let parts = parallel::map_random(work, rng, |(i, (rows, outputs)), rng| {
            let (transcript, inputs) = (part(&transcript, i), &inputs[i]);
            let a: Vec<_> =
                inputs.iter().map(Input::value).cloned().chain([q.random(rng)]).collect();
            let (p, mu) = vole.send(&transcript, (rows, &self.sender.delta), &a, outputs);

            // The share of a_c·b is a_c·δ − Σ_j g_j·p_jc.
            let g = vole.gadget(&part(&opening, i), "gadget");
            let share = |c| q.sub(&q.mul(&a[c], &offsets[i]), &vole.weigh(&g, &p, c));

            // With check: its share of a_c·b', times G, where b' = Σ_j g'_j·β_j.
            let points = tie(inputs.iter().map(Input::anchor), |c, anchor| {
                let g = vole.gadget(&part(&opening, i), "anchor gadget");
                anchor.combine(&q.neg(&vole.weigh(&g, &p, c)), &Residue::from(0))
            });
            Part { shares: (0..width).map(share).collect(), mu, points }
        });

        let (shares, mu, points) = gather(params, &transcript, parts);
        Ok((Reply { nonce, z: z.into(), eta: eta.into(), mu, points }, shares))
    }

    pub(super) fn finish_with<const N: usize>(
        &self,
        cx: &Context<'_>,
        pending: Pending,
        reply: &Reply,
        anchors: &[Vec<Option<&dyn Anchor>>],
    ) -> Result<Shares, Error> {
        let Pending { mut transcript, opening, kind, choices } = pending;
        let (params, q, count) = (self.params, cx.modulus(), anchors.len());
        let (xi, width) = (params.transfers(kind), anchors.first().map_or(0, Vec::len));
        let vole = Vole::<N>::new(params, q, xi);
        let Reply { nonce, z, eta, mu, points } = reply;
        let (z_bytes, eta_bytes) = (vole.correction_bytes(width), Field::<N>::BYTES);
        let lengths = [params.digest_bytes(), count * z_bytes, count * eta_bytes];
        Check::SHAPE.require([nonce.len(), z.len(), eta.len()] == lengths)?;
        answer(&mut transcript, nonce, width);

        let beta = choices.beta.as_flattened().chunks_exact(xi / 8);
        let transfers = choices.rows.chunks_exact(xi * params.row_bytes()).zip(beta);
        let work = transfers.zip(z.chunks_exact(z_bytes).zip(eta.chunks_exact(eta_bytes)));
        let parts = parallel::map(work.enumerate(), |(i, ((rows, beta), received))| {
            let (d, mu) = vole.receive(&part(&transcript, i), (rows, beta), width, received)?;

            // The share of a_c·b is Σ_j g_j·d_jc.
            let g = vole.gadget(&part(&opening, i), "gadget");
            let shares = (0..width).map(|c| vole.weigh(&g, &d, c)).collect();

            // With check: the sender's point is b'·X less our own share times G. The sender may know
            // b, or b·G, and could then fit its point to a wrong input. It cannot know b'.
            let points = tie(anchors[i].iter().copied(), |c, anchor| {
                let g = vole.gadget(&part(&opening, i), "anchor gadget");
                anchor.combine(&q.neg(&vole.weigh(&g, &d, c)), &vole.weigh_bits(&g, beta))
            });
            Ok(Part { shares, mu, points })
        });
        let parts = parts.into_iter().collect::<Result<_, Error>>()?;

        // Check 2.
        let (shares, expected_mu, expected_points) = gather(params, &transcript, parts);
        cx.verdict(expected_mu.ct_eq(mu).into(), CONSISTENCY)?;
        cx.verdict(expected_points.ct_eq(points).into(), ANCHOR)?;
        Ok(shares)
    }
}

/// What either party gets from one request.
struct Part {
    shares: Vec<Residue>,
    mu: Vec<u8>,
    points: Vec<Option<Bytes>>,
}

/// The shares, every μ, and the digest of the points.
fn gather(params: Params, transcript: &Transcript, parts: Vec<Part>) -> (Shares, Bytes, Bytes) {
    let mu: Vec<u8> = parts.iter().flat_map(|part| &part.mu).copied().collect();
    let points: Vec<_> = parts.iter().flat_map(|part| &part.points).collect();
    let digest = points.iter().any(|point| point.is_some()).then(|| {
        transcript.clone().append_value("points", &points).bytes("points", params.digest_bytes())
    });
    let shares = parts.into_iter().map(|part| part.shares).collect();
    (shares, mu.into(), digest.unwrap_or_default().into())
}

/// `point` of each input that has an anchor.
fn tie<'a>(
    anchors: impl Iterator<Item = Option<&'a dyn Anchor>>,
    point: impl Fn(usize, &dyn Anchor) -> Vec<u8>,
) -> Vec<Option<Bytes>> {
    anchors.enumerate().map(|(c, anchor)| Some(point(c, anchor?).into())).collect()
}

/// The kind of request, and δ for each of its `count` inputs.
fn read_offsets(
    cx: &Context<'_>,
    bytes: &[u8],
    count: usize,
) -> Result<(Kind, Vec<Residue>), Error> {
    if bytes.is_empty() {
        return Ok((Kind::Random, vec![Residue::from(0); count]));
    }
    let q = cx.modulus();
    Check::SHAPE.require(bytes.len() == count * q.byte_len())?;
    let offsets = bytes.chunks_exact(q.byte_len()).map(|bytes| q.decode(bytes));
    Ok((Kind::Chosen, offsets.collect::<Option<_>>().ok_or(Error::Peer(RANGE))?))
}

fn fresh_nonce(params: Params, rng: &mut dyn CryptoRng) -> Bytes {
    let mut nonce = vec![0; params.digest_bytes()];
    rng.fill_bytes(&mut nonce);
    nonce.into()
}

/// The receiver's nonce keeps its columns fresh even if a context repeats.
fn open(cx: &Context<'_>, nonce: &[u8], count: usize, xi: usize) -> Transcript {
    let mut transcript = cx.transcript("ot mta");
    transcript
        .append("receiver's nonce", nonce)
        .append_number("requests", count as u64)
        .append_number("transfers", xi as u64);
    transcript
}

/// The sender's nonce keeps its pads fresh even if a request repeats.
fn answer(transcript: &mut Transcript, nonce: &[u8], width: usize) {
    transcript.append("sender's nonce", nonce).append_number("inputs", width as u64);
}

fn part(transcript: &Transcript, request: usize) -> Transcript {
    let mut transcript = transcript.clone();
    transcript.append_number("request", request as u64);
    transcript
}
