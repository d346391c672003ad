//! Cheating peers, and the published flaws that the design answers.

use std::{
    sync::{Barrier, Mutex},
    thread,
};

use quorate_common::{Bytes, Progress, Transcript, testing::seeded};
use rand_core::Rng;
use sha2::{Digest, Sha256};
use zeroize::Zeroizing;

use super::{
    Ot,
    base::{POINT, Points, base_ot},
    bits::{Secret, bit, xor_if},
    extension::{self, Extension, Matrix, ReceiverSeeds},
    params::{Block, Params},
    protocol::{self, Request},
    vole::RANGE,
};
use crate::{
    Anchor, Check, Context, Error, Input, Level, Modulus, Mta, Pairing, Residue, Scheme,
    backend::Backend, message::AnyRequest, testing,
};

const LEVELS: [Level; 3] = [Level::Bits128, Level::Bits192, Level::Bits256];

fn context(q: &Modulus) -> Context<'_> {
    Context::new(b"run", b"receiver", b"sender", q)
}

/// A receiver and a sender, outside any [`Pairing`], so that a failure does not retire them.
fn halves(level: Level) -> (Ot, Ot) {
    let (one, two) = testing::pairings(Scheme::Ot, &testing::modulus(level));
    let params = Params { level };
    let stored_bytes = params.row_bytes() * (1 + 3 * params.columns());
    let half =
        |bytes: &[u8]| Ot::load(&params.into(), &bytes[bytes.len() - stored_bytes..]).unwrap();
    (half(&one.to_bytes()), half(&two.to_bytes()))
}

fn edit(field: &mut Bytes, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = field.to_vec();
    change(&mut bytes);
    *field = bytes.into();
}

#[test]
fn the_chooser_learns_the_chosen_seed_of_each_base_ot() {
    for level in LEVELS {
        let (params, rng) = (Params { level }, &mut seeded(1));
        let base = base_ot(params, Transcript::new("test"), &Progress::default());
        let (choice, u) = base.choose(rng);
        let (offered, b) = base.offer(&u, rng).unwrap();
        let taken = base.take(choice, &b).unwrap();
        let size = params.row_bytes();
        for (i, seed) in taken.seeds.chunks(size).enumerate() {
            let c = usize::from(bit(&taken.delta, i));
            assert_eq!(seed, &offered.0[c][i * size..][..size]);
            assert_ne!(seed, &offered.0[1 - c][i * size..][..size]);
        }
    }
}

#[test]
fn a_bad_base_ot_is_refused_in_either_round() {
    let (params, rng) = (Params { level: Level::Bits128 }, &mut seeded(2));
    let base = base_ot(params, Transcript::new("test"), &Progress::default());
    let honest = base.choose(rng).1;
    let with = |point: Vec<u8>| {
        let mut points = honest.clone();
        points[127][1] = point.into();
        (points, POINT)
    };
    let x = &honest[127][1][1..];
    let cases: [(Points, Check); 7] = [
        with(vec![0; 33]),                      // the identity
        with([&[2][..], &[0; 32]].concat()),    // not on the curve
        with([&[2][..], &[0xff; 32]].concat()), // not in the field
        with([&[5], x].concat()),               // the compact form
        with([&[2], &x[1..]].concat()),         // cut short
        (honest[1..].to_vec(), Check::SHAPE),
        ([&honest, &honest[..1]].concat(), Check::SHAPE),
    ];
    for (points, check) in cases {
        assert_eq!(base.offer(&points, rng).err(), Some(Error::Peer(check)));
        assert_eq!(base.take(base.choose(rng).0, &points).err(), Some(Error::Peer(check)));
    }
}

/// The expected x, and SHA-256 of t, are from a Python model with bitwise field arithmetic and
/// OpenSSL's AES.
#[test]
fn the_extension_check_matches_its_vectors() {
    let vectors = [
        (
            "bb4dfe3aa7696fea95fa66a23de1a0fe",
            "8e98dec66f79638e5005dffbc297307e7bbaa745a70112794ae645249c1fef50",
        ),
        (
            "9869fb8836c1177b4393ba259f66d3ee5cfe084a5a0db9da4d485a6248921bcb",
            "0a9890fe47274004907551957fc3b0eb2dd9f63292f3698e608a2744058ab2f2",
        ),
        (
            "52511110c488b3527b9050ec163dca295e89e3ddfb15609a02dfbef197cf1a5e",
            "79c6cba7205c6ab6979daf716862298e0f9c9aefee35a71ab34aab5a954acee3",
        ),
    ];
    for (level, (x, t)) in LEVELS.into_iter().zip(vectors) {
        let (params, mut transcript) = (Params { level }, Transcript::new("vector"));
        let extension = Extension { params, transfers: 512 };
        let seeds = |label| transcript.bytes(label, params.columns() * params.row_bytes()).into();
        let seeds = ReceiverSeeds(["K0", "K1"].map(seeds).map(Zeroizing::new));
        let beta = transcript.bytes("beta", 16 * extension.height());
        let (columns, u) = extension.columns(&seeds, beta.as_chunks().0, &transcript);
        let matrix = extension.prove(u, &columns, beta.as_chunks().0, &mut transcript);
        assert_eq!(hex::encode(&matrix.x), x);
        assert_eq!(hex::encode(Sha256::digest(&matrix.t)), t);
    }
}

/// Check 1 on a receiver that flips its choice bit `row` in each of `columns`, and is otherwise honest.
fn cheat(level: Level, columns: &[usize], row: usize) -> Result<Secret<u8>, Error> {
    let ((receiver, sender), q) = (halves(level), testing::modulus(level));
    let extension = Extension { params: receiver.params, transfers: 512 };
    let mut beta = vec![Block::default(); extension.height()];
    seeded(3).fill_bytes(beta.as_flattened_mut());
    let transcript = Transcript::new("test");
    let (t, mut u) = extension.columns(&receiver.receiver, &beta, &transcript);
    for i in columns {
        u[16 * extension.height() * i + row / 8] ^= 1 << (row % 8);
    }
    let matrix = extension.prove(u, &t, &beta, &mut transcript.clone());
    extension.send(&context(&q), &sender.sender, &matrix, &mut transcript.clone())
}

#[test]
fn a_receiver_that_is_inconsistent_in_many_columns_is_refused() {
    for level in LEVELS {
        assert!(cheat(level, &[], 0).is_ok());
        let columns: Vec<_> = (0..level.bits() as usize).step_by(2).collect();
        for row in [0, 127, 128, 300, 511, 512] {
            assert_eq!(
                cheat(level, &columns, row).err(),
                Some(Error::Peer(extension::CONSISTENCY))
            );
        }
    }
}

/// Every column is checked. This is also why one failure must end the pairing.
#[test]
fn one_inconsistent_column_passes_exactly_when_its_bit_of_delta_is_zero() {
    for level in LEVELS {
        let delta = halves(level).1.sender.delta;
        for i in 0..level.bits() as usize {
            assert_eq!(cheat(level, &[i], i).is_ok(), bit(&delta, i) == 0);
        }
    }
}

/// A receiver that knew χ beforehand could hide an inconsistency in the kernel of the fold.
#[test]
fn an_inconsistency_fitted_to_an_earlier_challenge_is_refused() {
    let ((receiver, sender), q) = (halves(Level::Bits128), testing::modulus(Level::Bits128));
    let (extension, start) =
        (Extension { params: receiver.params, transfers: 512 }, Transcript::new("test"));
    let (mut matrix, _) = extension.receive(&receiver.receiver, &mut start.clone(), &mut seeded(4));
    let chi = extension.challenge(&matrix.u, &mut start.clone());
    let mut error = [[1; 16], [0; 16], [0; 16], [0; 16], [0; 16]];
    error[4] = extension.fold(&chi, &error)[0];
    assert_eq!(extension.fold(&chi, &error)[0], [0; 16]);
    edit(&mut matrix.u, |u| {
        u.chunks_mut(80).take(64).for_each(|u| xor_if(1, u, error.as_flattened()))
    });
    let outcome = extension.send(&context(&q), &sender.sender, &matrix, &mut start.clone());
    assert_eq!(outcome.err(), Some(Error::Peer(extension::CONSISTENCY)));
}

/// Were a second failure told apart from a pass, each run in flight would give a bit of Δ.
#[test]
fn of_many_failures_at_once_only_one_is_reported() {
    const RUNS: usize = 8;
    let q = testing::modulus(Level::Bits128);
    let (cx, (receiver, sender)) = (context(&q), testing::pairings(Scheme::Ot, &q));
    let (mut request, ..) = receiver.request_random(&cx, 256, &mut seeded(5)).unwrap();
    let AnyRequest::Ot(inner) = &mut request.0 else { unreachable!() };
    edit(&mut inner.matrix.t, |t| t[0] ^= 1);

    let (inputs, start) = (vec![vec![Input::new(Residue::from(1), None)]; 256], Barrier::new(RUNS));
    let run = || {
        start.wait();
        sender.respond_batch(&cx, &request, &inputs, &mut seeded(6)).unwrap_err()
    };
    let errors =
        thread::scope(|scope| [(); RUNS].map(|()| scope.spawn(run)).map(|run| run.join().unwrap()));
    let count = |wanted: Error| errors.iter().filter(|error| **error == wanted).count();
    assert_eq!([count(Error::Peer(extension::CONSISTENCY)), count(Error::Retired)], [1, RUNS - 1]);
    assert!(!receiver.is_retired() && sender.is_retired());
}

/// Retires a pairing in the middle of a call, as a failure on another thread would.
struct Interruption(Pairing);

impl Anchor for Interruption {
    fn combine(&self, _: &Residue, _: &Residue) -> Vec<u8> {
        self.0.retire();
        vec![1]
    }
}

#[test]
fn a_run_under_way_gives_no_result_and_no_verdict_once_the_pairing_is_retired() {
    let (q, rng) = (testing::modulus(Level::Bits128), &mut seeded(7));
    let (cx, a) = (context(&q), Residue::from(1));
    let (receiver, sender) = testing::pairings(Scheme::Ot, &q);
    let (request, pending, _) = receiver.request_random(&cx, 1, rng).unwrap();
    let (reply, _) = sender.respond(&cx, &request, std::slice::from_ref(&a), rng).unwrap();

    let interruption = Interruption(sender.clone());
    let outcome =
        sender.respond_batch(&cx, &request, &[vec![Input::new(a, Some(&interruption))]], rng);
    assert_eq!(outcome.err(), Some(Error::Retired));

    // This reply has no point, so its check fails.
    let interruption = Interruption(receiver.clone());
    let outcome = receiver.finish_batch(&cx, pending, &reply, &[vec![Some(&interruption)]]);
    assert_eq!(outcome.err(), Some(Error::Retired));
}

#[test]
fn each_kind_of_request_runs_its_own_number_of_transfers() {
    for (level, counts) in LEVELS.into_iter().zip([[512, 1792], [768, 2048], [1024, 2176]]) {
        let (q, (receiver, _), rng) = (testing::modulus(level), halves(level), &mut seeded(8));
        let random = receiver.request_random(&context(&q), 1, rng).unwrap().1;
        let chosen = receiver.request(&context(&q), &Residue::from(1), rng).unwrap().1;
        let transfers = [random, chosen]
            .map(|pending| pending.choices.rows.len() / receiver.params.row_bytes());
        assert_eq!(transfers, counts);
    }
}

/// Check 2's challenge comes from this transcript.
#[test]
fn altering_any_ot_message_alters_the_transcript() {
    let (receiver, _) = halves(Level::Bits128);
    let extension = Extension { params: receiver.params, transfers: 512 };
    let after = |changed: Option<usize>| {
        let (mut u, mut t, mut beta) = (vec![0; 128 * 80], [[0; 16]; 128 * 5], [[0; 16]; 5]);
        if let Some(part) = changed {
            [&mut u[..], &mut t[639], &mut beta[4]][part][0] = 1;
        }
        let mut transcript = Transcript::new("test");
        extension.prove(u, &t, &beta, &mut transcript);
        transcript.array::<32>("theta")
    };
    (0..3).for_each(|part| assert_ne!(after(Some(part)), after(None)));
}

/// Whether two matrices were padded alike, so that their XOR is that of their choice bits.
fn share_pads(one: &Matrix, two: &Matrix) -> bool {
    let difference: Vec<u8> = one.u.iter().zip(two.u.iter()).map(|(a, b)| a ^ b).collect();
    difference[..80] == difference[80..160]
}

#[test]
fn columns_are_fresh_if_either_the_context_or_the_generator_repeats() {
    let (q, (receiver, _)) = (testing::modulus(Level::Bits128), halves(Level::Bits128));
    let matrix = |cx, seed| receiver.request_random(&cx, 1, &mut seeded(seed)).unwrap().0.matrix;
    let first = matrix(context(&q), 1);
    assert!(share_pads(&first, &matrix(context(&q), 1)));
    assert!(!share_pads(&first, &matrix(context(&q), 2)));
    assert!(!share_pads(&first, &matrix(context(&q).with_index(1), 1)));
    assert!(!share_pads(&first, &matrix(Context::new(b"run", b"sender", b"receiver", &q), 1)));
}

/// With equal pads, the difference of two replies would be that of the sender's inputs.
#[test]
fn a_replayed_request_meets_fresh_pads() {
    let (q, (receiver, sender)) = (testing::modulus(Level::Bits128), halves(Level::Bits128));
    let (cx, rng, a) = (context(&q), &mut seeded(9), [Residue::from(1), Residue::from(1)]);
    let (request, ..) = receiver.request_random(&cx, 1, rng).unwrap();
    let replies = [(); 2].map(|()| sender.respond(&cx, &request, &a, rng).unwrap().0);
    let mut corrections: Vec<_> = replies.iter().flat_map(|reply| reply.z.chunks(32)).collect();
    corrections.sort_unstable();
    corrections.dedup();
    assert_eq!(corrections.len(), 2 * 512 * 3);
}

/// Unmasked, η would be θ·a for a public θ.
#[test]
fn eta_hides_the_senders_input() {
    let (q, (receiver, sender)) = (testing::modulus(Level::Bits128), halves(Level::Bits128));
    let (cx, rng, zero) = (context(&q), &mut seeded(12), [Residue::from(0)]);
    let (request, ..) = receiver.request_random(&cx, 1, rng).unwrap();
    let etas = [(); 2].map(|()| sender.respond(&cx, &request, &zero, rng).unwrap().0.eta.to_vec());
    assert_ne!(etas[0], etas[1]);
    assert!(!etas.contains(&vec![0; 32]));
}

/// Notes each multiple of its point that is asked for.
#[derive(Default)]
struct Multiples(Mutex<Vec<Residue>>);

impl Anchor for Multiples {
    fn combine(&self, _: &Residue, x: &Residue) -> Vec<u8> {
        self.0.lock().unwrap().push(x.clone());
        vec![1]
    }
}

/// A sender that knew the multiple, as it may know b, could fit its point to a wrong input.
#[test]
fn an_anchor_is_checked_at_another_multiple_than_the_receivers_input() {
    let (q, (receiver, sender)) = (testing::modulus(Level::Bits128), halves(Level::Bits128));
    let (cx, rng, anchors) = (context(&q), &mut seeded(13), <[Multiples; 2]>::default());
    let (request, pending, b) = receiver.request_random(&cx, 1, rng).unwrap();
    let inputs = [vec![Input::new(Residue::from(1), Some(&anchors[0]))]];
    let (reply, _) = sender.respond_batch(&cx, &request, &inputs, rng).unwrap();
    receiver.finish_batch(&cx, pending, &reply, &[vec![Some(&anchors[1])]]).unwrap();
    let multiples = anchors[1].0.lock().unwrap();
    assert!(matches!(&multiples[..], [x] if *x != b[0] && *x != Residue::from(0)));
}

#[test]
fn each_fault_in_a_request_is_named() {
    type Fault = (fn(&mut Request), Check);
    let faults: [Fault; 7] = [
        (|request| edit(&mut request.nonce, |nonce| nonce.push(0)), Check::SHAPE),
        (|request| edit(&mut request.matrix.u, |u| u.truncate(16)), Check::SHAPE),
        (|request| edit(&mut request.matrix.x, Vec::clear), Check::SHAPE),
        (|request| edit(&mut request.matrix.t, Vec::clear), Check::SHAPE),
        (|request| edit(&mut request.offsets, |delta| delta.push(0)), Check::SHAPE),
        (|request| edit(&mut request.offsets, Vec::clear), Check::SHAPE),
        (|request| edit(&mut request.offsets, |delta| delta.fill(0xff)), RANGE),
    ];
    let (q, (receiver, sender)) = (testing::modulus(Level::Bits128), halves(Level::Bits128));
    let (cx, rng, one) = (context(&q), &mut seeded(10), [Residue::from(1)]);
    for (fault, check) in faults {
        let (mut request, _) = receiver.request_batch(&cx, &one, rng).unwrap();
        fault(&mut request);
        assert_eq!(sender.respond(&cx, &request, &one, rng).err(), Some(Error::Peer(check)));
    }
}

#[test]
fn each_fault_in_a_reply_is_named() {
    type Fault = (fn(&mut protocol::Reply), Check);
    let faults: [Fault; 8] = [
        (|reply| edit(&mut reply.nonce, Vec::clear), Check::SHAPE),
        (|reply| edit(&mut reply.z, |z| z.truncate(64)), Check::SHAPE),
        (|reply| edit(&mut reply.eta, Vec::clear), Check::SHAPE),
        (|reply| edit(&mut reply.z, |z| z[32..64].fill(0xff)), RANGE),
        (|reply| edit(&mut reply.eta, |eta| eta.fill(0xff)), RANGE),
        (|reply| edit(&mut reply.mu, |mu| mu[31] ^= 1), protocol::CONSISTENCY),
        (|reply| edit(&mut reply.mu, Vec::clear), protocol::CONSISTENCY),
        (|reply| edit(&mut reply.points, |points| points.push(0)), protocol::ANCHOR),
    ];
    let (q, (receiver, sender)) = (testing::modulus(Level::Bits128), halves(Level::Bits128));
    let (cx, rng) = (context(&q), &mut seeded(11));
    for (fault, check) in faults {
        let (request, pending, _) = receiver.request_random(&cx, 1, rng).unwrap();
        let (mut reply, _) = sender.respond(&cx, &request, &[Residue::from(1)], rng).unwrap();
        fault(&mut reply);
        assert_eq!(receiver.finish(&cx, pending, &reply, 1).err(), Some(Error::Peer(check)));
    }
}
