//! Recovers a key as `docs/reference/formats.md` says, with no Quorate code.

use k256::{
    FieldBytes, Scalar, SecretKey,
    elliptic_curve::PrimeField,
    pkcs8::{DecodePublicKey, EncodePrivateKey},
};
use sha2::{Digest, Sha256};

use super::Reader;
use crate::sandbox::{Sandbox, fixture};

struct Share {
    party: u64,
    secret: Scalar,
    key: Key,
    scheme: usize,
}

struct Key {
    parties: usize,
    quorum: usize,
    public_key: Vec<u8>,
    chain_code: Vec<u8>,
}

fn read_share(file: &[u8]) -> Share {
    let (body, checksum) = file.split_at(file.len() - 32);
    assert_eq!(Sha256::digest(body)[..], *checksum);
    let body = body.strip_prefix(b"QUORATE\0").unwrap();
    let [share, seeds, pairings] = Reader::object(body, |file| [(); 3].map(|()| file.bytes()));

    let (party, secret, key) =
        Reader::object(share, |share| (share.byte(), share.bytes(), read_key(share.bytes())));
    let seeds = Reader::object(seeds, |seeds| seeds.list(|seed| seed.bytes().len()));
    assert_eq!(seeds, vec![32; key.parties - 1]);
    let secret = Scalar::from_repr(FieldBytes::try_from(secret).unwrap()).unwrap();
    Share { party: party.into(), secret, key, scheme: read_scheme(pairings) }
}

fn read_key(bytes: &[u8]) -> Key {
    Reader::object(bytes, |key| {
        assert_eq!(key.varint(), 0, "secp256k1");
        let (parties, points, chain_code) = (key.byte(), key.list(Reader::bytes), key.fixed(32));
        let _place = (key.byte(), key.fixed(4), key.varint());
        let _epoch = (key.varint(), key.fixed(32));
        let (public_key, chain_code) = (points[0].to_vec(), chain_code.to_vec());
        Key { parties: parties.into(), quorum: points.len(), public_key, chain_code }
    })
}

/// Recovery does not need the pairings: this checks their description.
fn read_scheme(bytes: &[u8]) -> usize {
    Reader::object(bytes, |section| {
        let keys = section.list(|keys| {
            Reader::object(keys.bytes(), |key| {
                (key.fixed(16), key.varint(), key.bytes(), key.bytes())
            })
        });
        section.list(|entry| {
            let (_peer, position) = (entry.byte(), usize::from(entry.byte()));
            let (key_id, ..) = Reader::object(entry.bytes(), |half| {
                (half.fixed(16), half.fixed(32), half.bytes())
            });
            assert_eq!(key_id, keys[position].0);
        });
        keys[0].1
    })
}

fn interpolate(shares: &[Share]) -> SecretKey {
    assert!(shares.len() >= shares[0].key.quorum);
    let term = |share: &Share| {
        let others = shares.iter().map(|other| other.party).filter(|&j| j != share.party);
        let i = Scalar::from(share.party);
        others.map(Scalar::from).fold(share.secret, |term, j| term * j * (j - i).invert().unwrap())
    };
    let key = SecretKey::from_bytes(&shares.iter().map(term).sum::<Scalar>().to_repr()).unwrap();
    assert_eq!(
        key.public_key(),
        k256::PublicKey::from_sec1_bytes(&shares[0].key.public_key).unwrap()
    );
    key
}

#[test]
fn the_key_of_every_fixture_is_recovered() {
    let sandbox = Sandbox::new();
    let schemes = ["jl", "jl-compact", "jl-committed", "paillier", "ot", "cl"];
    for (number, scheme) in schemes.into_iter().enumerate() {
        let read = |name: &str| std::fs::read(fixture(scheme).join(name)).unwrap();
        let shares = ["1.share", "2.share"].map(|name| read_share(&read(name)));
        assert_eq!(shares[0].scheme, number);
        sandbox.write("recovered", interpolate(&shares).to_pkcs8_der().unwrap().as_bytes());
        sandbox.write("public.pem", read("public.pem"));
        sandbox.openssl("dgst -sha256 -keyform DER -sign recovered -out signature message");
        sandbox.openssl("dgst -sha256 -verify public.pem -signature signature message");
    }
}

#[test]
fn a_three_of_five_key_is_recovered_with_its_chain_code() {
    let sandbox = Sandbox::new();
    sandbox.keygen("wide", 3, 5, "secp256k1");
    let shares = [5, 2, 4].map(|party| read_share(&sandbox.read(&format!("wide/{party}.share"))));
    let public = k256::PublicKey::from_public_key_pem(&sandbox.text("wide/public.pem")).unwrap();
    assert_eq!(interpolate(&shares).public_key(), public);
    let xpub: bip32::XPub =
        sandbox.ok("pubkey --share wide/1.share --format xpub").parse().unwrap();
    assert_eq!(shares[0].key.chain_code, xpub.attrs().chain_code);
}
