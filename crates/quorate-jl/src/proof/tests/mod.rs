mod keys;
mod openings;
mod sigma;

use quorate_common::Bytes;

use super::Proof;
use crate::Error;

/// Checks that `proof` verifies in the context `b"here"` alone, and that no field of it can be
/// altered, resized, dropped or added.
fn assert_rigid(proof: &Proof, verify: impl Fn(&[u8], &Proof) -> Result<(), Error>) {
    assert_eq!(verify(b"here", proof), Ok(()));
    assert_eq!(verify(b"there", proof), Err(Error::Proof));

    let lists: [fn(&mut Proof) -> &mut Vec<Bytes>; 2] =
        [|p| &mut p.challenges, |p| &mut p.responses];
    for list in lists {
        let edited = |edit: &dyn Fn(&mut Vec<Bytes>)| {
            let mut proof = proof.clone();
            edit(list(&mut proof));
            verify(b"here", &proof)
        };
        assert_eq!(edited(&|fields| _ = fields.pop()), Err(Error::ProofShape));
        assert_eq!(edited(&|fields| fields.push(fields[0].clone())), Err(Error::ProofShape));
        for i in 0..list(&mut proof.clone()).len() {
            let padded = edited(&|fields| fields[i] = [&[0], &fields[i][..]].concat().into());
            assert!(matches!(padded, Err(Error::ProofShape | Error::Element)), "field {i}");
            let flipped = edited(&|fields| {
                let mut bytes = fields[i].to_vec();
                *bytes.last_mut().unwrap() ^= 1;
                fields[i] = bytes.into();
            });
            assert!(matches!(flipped, Err(Error::Proof | Error::Element)), "field {i}");
        }
    }
}
