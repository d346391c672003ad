//! What seeded runs put on the wire.

use std::collections::HashSet;

use quorate_common::Transcript;

use super::{
    harness::assert_caught,
    network::{Envelope, untouched},
    runs::*,
};
use crate::{Protocol, Scheme};

/// Honest parties would not notice a value that both leave out of a hash or a pad. This does, and so
/// would a party running an earlier release: a change here needs a new wire version.
#[test]
fn every_protocol_sends_the_pinned_bytes() {
    let digest = |name: &str, sent: Vec<Envelope>| {
        let mut transcript = Transcript::new("pin");
        transcript.append_list("messages", sent.iter().map(|message| &message.bytes));
        format!("{name} {}", hex::encode(transcript.bytes("digest", 8)))
    };
    let mut lines =
        vec![digest("keygen", untouched(keygen(0, |_, rng| polynomial(None, 2, rng))).sent)];
    for &protocol in &Protocol::ALL[1..] {
        lines.push(digest(
            protocol.name(),
            untouched(sign(1, protocol, signer_states(&SHARES, links(2, None)))).sent,
        ));
    }
    let three = sign(1, Protocol::Cascade, signer_states(&SHARES, links(3, None)));
    lines.push(digest("cascade of three", untouched(three).sent));
    assert_caught(
        &lines.join("\n"),
        "keygen 7059f8dd30781565
         xax21 4bad3e3ab7bd9961
         dkls23 86878dda7a2c9d93
         gg18 17cfa08ad1b85f6a
         ln18 d208952828beb173
         dkls18 9d04f91e79be8aef
         cascade 85b59dfbeae205e7
         cascade of three 069f9663539d21d2",
    );
}

#[test]
fn preparing_sends_none_of_the_points_that_reveal_the_nonce() {
    let points = |sent: &[Envelope]| -> HashSet<Vec<u8>> {
        let fields = sent
            .iter()
            .flat_map(|sent| sent.fields.iter().map(|field| sent.bytes[field.clone()].to_vec()));
        fields.filter(|field| field.len() == 33).collect()
    };
    // XAX+21 sends Q1' ahead, then R1 and R2. Each DKLs23 signer holds back R_i, X_i and two Γ,
    // and all then send R. In a cascade, both K_j, Γ, Y and R come late, with five for proofs.
    for (protocol, expected) in
        [(Protocol::Xax21, [1, 2]), (Protocol::Dkls23, [0, 9]), (Protocol::Cascade, [0, 10])]
    {
        let signers = numbered(signer_states(&SHARES, links(2, Some(Scheme::Ot))));
        let ahead = untouched(start(1, signers, |_, signer, rng| signer.prepare(protocol, 1, rng)));
        let early = points(&ahead.sent);
        let online = start(2, numbered(ahead.into_outputs()), |_, mut own, rng| {
            own.remove(0).resume(&request(), rng)
        });
        let late = points(&untouched(online).sent);
        assert!(early.is_disjoint(&late));
        assert_eq!([early.len(), late.len()], expected);
    }
}
