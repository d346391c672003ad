//! Set-up and storage.

use std::sync::Arc;

use quorate_arith::Uint;
use quorate_classgroup::ClassGroup;
use quorate_common::{Bytes, Progress, codec, testing::seeded};

use super::{PARTIES, Q, failed_check, flipped, group, malformed_forms, order, out_of_range};
use crate::{
    Modulus, Scheme,
    backend::{Backend, SetupContext, Spec},
    cl::{
        Cl,
        cipher::{PublicKey, SecretKey},
        group::Group,
        setup::{Announcement, StoredKey},
        sizes::Sizes,
    },
};

fn spec() -> Spec {
    Spec { scheme: Scheme::Cl, modulus: Q.clone() }
}

fn context(run: &[u8], me: &[u8], peer: &[u8]) -> SetupContext {
    let (run, me, peer) = (run.into(), me.into(), peer.into());
    SetupContext { spec: spec(), run, me, peer, progress: Progress::default() }
}

fn announce(key: &Arc<SecretKey>) -> Announcement {
    Cl::start(key, &context(b"run", b"2", b"1"), &mut seeded(1)).1
}

fn verdict_in(cx: &SetupContext, message: &Announcement) -> &'static str {
    failed_check(Cl::advance(PARTIES[0].key.clone(), cx, message, &mut seeded(2)))
}

fn verdict(message: &Announcement) -> &'static str {
    verdict_in(&context(b"run", b"1", b"2"), message)
}

/// A later offset that gives a group too, and so is not the one that a search finds.
fn later_group(modulus: &Modulus, first: u32) -> Arc<Group> {
    (first + 1..).find_map(|offset| Group::restore(modulus, offset)).unwrap()
}

#[test]
fn a_malformed_key_is_refused_by_name_at_set_up_and_on_loading() {
    let honest = announce(&PARTIES[1].key);
    assert_eq!(verdict(&honest), "none");
    assert!(Cl::load(&PARTIES[0].key, &PARTIES[0].store()).is_some());
    for (key, check) in malformed_forms() {
        assert!(Cl::load(&PARTIES[0].key, &key).is_none());
        assert_eq!(verdict(&Announcement { key, ..honest.clone() }), check);
    }
}

#[test]
fn the_identity_is_refused_although_its_proof_is_sound() {
    let key = SecretKey::new(group(), Uint::zero(group().sizes.exponent()));
    assert_eq!(verdict(&announce(&Arc::new(key))), "cl.degenerate-key");
}

/// Under `pk·f`, a ciphertext's second half would depend on the sender's randomness modulo `q`.
#[test]
fn a_key_outside_the_powers_of_h_is_refused() {
    let honest = &PARTIES[1].key;
    let form = honest.public.powers.base().compose_vartime(&group().forms.embed_vartime(&1.into()));
    let key =
        SecretKey { exponent: honest.exponent.clone(), public: PublicKey::new(group(), form) };
    assert_eq!(verdict(&announce(&Arc::new(key))), "cl.key-proof");
}

#[test]
fn a_key_in_a_group_of_the_peers_choice_is_refused() {
    let key = SecretKey::generate(later_group(&Q, group().offset), &mut seeded(3));
    assert_eq!(verdict(&announce(&Arc::new(key))), "cl.form-discriminant");
}

#[test]
fn each_number_of_the_key_proof_is_bounded_and_checked() {
    type Field = fn(&mut Announcement) -> &mut Bytes;
    let (honest, sizes) = (announce(&PARTIES[1].key), group().sizes);
    let fields: [(Field, usize); 2] = [
        (|message| &mut message.proof.e, sizes.challenge),
        (|message| &mut message.proof.z, sizes.response(sizes.exponent())),
    ];
    for (field, width) in fields {
        let mut message = honest.clone();
        let value = field(&mut message).clone();
        *field(&mut message) = flipped(&value);
        assert_eq!(verdict(&message), "cl.key-proof");
        for value in out_of_range(&value, width) {
            *field(&mut message) = value;
            assert_eq!(verdict(&message), "cl.range");
        }
    }
}

/// Unmasked, `z` would be `e·sk`.
#[test]
fn the_mask_of_the_key_proof_is_fresh_and_reaches_its_full_width() {
    let (key, sizes, rng) = (&PARTIES[1].key, group().sizes, &mut seeded(1));
    let masks = [(); 8].map(|()| {
        let proof = Cl::start(key, &context(b"run", b"2", b"1"), rng).1.proof;
        let [z, e] = [&proof.z, &proof.e].map(|field| Uint::from_be_bytes(field));
        z.wrapping_sub(&e.mul(&key.exponent))
    });
    assert_ne!(masks[0], masks[1]);
    let longest = masks.iter().map(Uint::bit_length_vartime).max();
    assert_eq!(longest, Some(sizes.mask(sizes.exponent())));
}

#[test]
fn a_key_proof_serves_one_run_and_one_pair() {
    let message = announce(&PARTIES[1].key);
    let others: [[&[u8]; 3]; 4] =
        [[b"other", b"1", b"2"], [b"run", b"3", b"2"], [b"run", b"1", b"3"], [b"run", b"2", b"1"]];
    for [run, me, peer] in others {
        assert_eq!(verdict_in(&context(run, me, peer), &message), "cl.key-proof");
    }
}

/// `pk·h` and `z + e` give the same `T`, so only hashing the key stops this.
#[test]
fn a_key_proof_cannot_be_moved_to_a_related_key() {
    let (mut message, group) = (announce(&PARTIES[1].key), group());
    message.key =
        group.encode(&PARTIES[1].key.public.powers.base().compose_vartime(group.h.base()));
    message.proof.z = super::plus(&message.proof.z, &message.proof.e);
    assert_eq!(verdict(&message), "cl.key-proof");
}

#[test]
fn a_stored_key_loads_unless_it_is_damaged() {
    let bytes = Cl::store_key(&PARTIES[0].key);
    assert_eq!(Cl::load_key(&spec(), &bytes).unwrap().exponent, PARTIES[0].key.exponent);

    let damages: [fn(&mut StoredKey); 5] = [
        |key| key.offset += 1,
        |key| key.offset = u32::MAX,
        |key| key.secret = flipped(&key.secret),
        |key| key.secret = [&[0], &key.secret[..]].concat().into(),
        |key| key.public = flipped(&key.public),
    ];
    for damage in damages {
        let mut stored = codec::decode(&bytes).unwrap();
        damage(&mut stored);
        assert!(Cl::load_key(&spec(), &codec::encode(&stored)).is_none());
    }
    assert!((0..bytes.len()).all(|end| Cl::load_key(&spec(), &bytes[..end]).is_none()));
}

#[test]
fn an_offset_that_gives_a_composite_is_refused() {
    let (group, q) = (group(), Uint::from_be_bytes(&Q.to_bytes()));
    let fits_but_for_a_factor_3 = |step: &u32| {
        let p = group.p.add(&u64::from(*step).into());
        p.rem(&3.into()) == 0.into() && ClassGroup::new(&p, &q).is_ok()
    };
    let step = (1..).find(fits_but_for_a_factor_3).unwrap();
    assert!(Group::restore(&Q, group.offset + step).is_none());
}

#[test]
fn a_stored_offset_never_decides_the_group_of_a_new_key() {
    let first = group();
    later_group(&Q, first.offset);
    assert_eq!(group().offset, first.offset);
    assert!(Arc::ptr_eq(&Group::restore(&Q, first.offset).unwrap(), &first));
}

#[test]
fn the_sizes_of_each_level() {
    let orders = [Q.clone(), order::<p384::NistP384>(), order::<p521::NistP521>()];
    let sizes = orders.each_ref().map(Sizes::of).map(|sizes| {
        let masks = [sizes.exponent(), sizes.residue].map(|witness| sizes.mask(witness));
        (sizes.discriminant, sizes.challenge, sizes.exponent(), masks)
    });
    let expected = [
        (1827, 128, 971, [1147, 432]),
        (3598, 192, 1889, [2161, 656]),
        (5971, 256, 3125, [3509, 905]),
    ];
    assert_eq!(sizes, expected);
}
