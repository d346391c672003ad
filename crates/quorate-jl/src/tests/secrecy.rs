//! What keeps secrets hidden, and no verifier would miss.

use std::collections::HashSet;

use quorate_common::{parallel, testing::seeded};

use super::{KEYS, SMALL, VARTIME_PRODUCTS};
use crate::{
    Progress,
    proof::{Affine, AffineWidths, power},
};

const WIDTHS: AffineWidths = AffineWidths { factor: 40, offset: 80, randomness: SMALL.modulus };

fn vartime_products(work: impl FnOnce()) -> usize {
    let before = VARTIME_PRODUCTS.get();
    parallel::on_one_thread(work);
    VARTIME_PRODUCTS.get() - before
}

#[test]
fn only_a_stranger_verifies_in_variable_time() {
    let (key, rng) = (&KEYS[0], &mut seeded(1));
    let (input, _) = key.public().encrypt(&7.into(), rng).unwrap();
    let (public, owner) = (
        Affine::new(key.public(), &input, WIDTHS).unwrap(),
        Affine::new(key, &input, WIDTHS).unwrap(),
    );

    let mut made = None;
    assert_eq!(
        vartime_products(|| made = public.prove(&3.into(), &4.into(), None, b"", rng).ok()),
        0
    );
    let (result, proof) = made.unwrap();
    assert_eq!(vartime_products(|| owner.verify(&result, None, b"", &proof).unwrap()), 0);
    assert_ne!(vartime_products(|| public.verify(&result, None, b"", &proof).unwrap()), 0);
}

#[test]
fn an_affine_result_has_fresh_randomness() {
    let (public, rng) = (KEYS[0].public(), &mut seeded(2));
    let (input, _) = public.encrypt(&7.into(), rng).unwrap();
    let affine = Affine::new(public, &input, WIDTHS).unwrap();
    let results =
        (0..20).map(|_| affine.prove(&3.into(), &4.into(), None, b"", rng).unwrap().0.to_bytes());
    assert_eq!(results.collect::<HashSet<_>>().len(), 20);
}

#[test]
fn each_round_of_the_power_proof_has_a_fresh_mask() {
    let proof = power::prove(&KEYS[0], b"", &mut seeded(3), &Progress::default());
    assert_eq!(
        proof.responses.iter().map(|root| root.to_vec()).collect::<HashSet<_>>().len(),
        SMALL.t
    );
}
