//! Requests that other programs than OpenSSL write, built here byte by byte.

use serde_json::{Value, json};

use super::{ISSUE, P256, issue, request, with_authority};
use crate::sandbox::{Run, Sandbox};

const PKCS9: &str = "2a864886f70d01090e";
const MICROSOFT: &str = "2b06010401823702010e";
const CN: &str = "550403";

fn der(tag: u8, parts: &[&[u8]]) -> Vec<u8> {
    let body = parts.concat();
    let [high, low] = u16::try_from(body.len()).unwrap().to_be_bytes();
    let header: &[u8] = match body.len() {
        ..128 => &[tag, low],
        128..256 => &[tag, 0x81, low],
        _ => &[tag, 0x82, high, low],
    };
    [header, &body].concat()
}

/// A SEQUENCE that starts with an identifier.
fn named(oid: &str, rest: &[u8]) -> Vec<u8> {
    der(0x30, &[&der(6, &[&hex::decode(oid).unwrap()]), rest])
}

fn subject(oid: &str, tag: u8, value: &[u8]) -> Vec<u8> {
    der(0x30, &[&der(0x31, &[&named(oid, &der(tag, &[value]))])])
}

fn attribute(oid: &str, extensions: &[u8]) -> Vec<u8> {
    named(oid, &der(0x31, &[&der(0x30, &[extensions])]))
}

/// The extension for one DNS name, with `critical` between its two parts.
fn dns(name: &str, critical: &[u8]) -> Vec<u8> {
    let value = der(4, &[&der(0x30, &[&der(0x82, &[name.as_bytes()])])]);
    named("551d11", &[critical, &value].concat())
}

/// A request's fields, and what signs it.
#[derive(Clone)]
struct Fields {
    version: u8,
    subject: Vec<u8>,
    key: Vec<u8>,
    attributes: Vec<u8>,
    algorithm: Vec<u8>,
}

impl Fields {
    /// For a new `leaf.key`, and without attributes.
    fn new(sandbox: &Sandbox, key: &str, algorithm: Vec<u8>) -> Self {
        request(sandbox, &format!("{key} -subj /CN=a"));
        sandbox.openssl("pkey -in leaf.key -pubout -outform DER -out public");
        let (subject, key) = (subject(CN, 12, b"a"), sandbox.read("public"));
        Self { version: 0, subject, key, attributes: Vec::new(), algorithm }
    }

    fn ecdsa(sandbox: &Sandbox) -> Self {
        Self::new(sandbox, P256, named("2a8648ce3d040302", &[]))
    }

    fn with_attributes(&self, attributes: &[&[u8]]) -> Self {
        Self { attributes: der(0xa0, attributes), ..self.clone() }
    }

    fn write(&self, sandbox: &Sandbox) {
        let body = der(0x30, &[&[2, 1, self.version], &self.subject, &self.key, &self.attributes]);
        sandbox.write("body", &body);
        sandbox.openssl("dgst -sha256 -sign leaf.key -out signature body");
        let signature = der(3, &[&[0], &sandbox.read("signature")]);
        sandbox.write("leaf.csr", der(0x30, &[&body, &self.algorithm, &signature]));
    }

    /// OpenSSL must accept the request too. Returns what Go reads in the certificate.
    #[track_caller]
    fn issue(&self, sandbox: &Sandbox, options: &str) -> Value {
        self.write(sandbox);
        let checked =
            sandbox.program("openssl", "req -inform DER -in leaf.csr -verify -noout").outcome();
        assert!(format!("{checked:?}").contains("verify OK"), "{checked:?}");
        issue(sandbox, options)
    }

    #[track_caller]
    fn is_refused(&self, sandbox: &Sandbox, cause: &str) {
        self.write(sandbox);
        sandbox.refuses(&format!("{ISSUE} leaf.csr"), 1, cause);
    }
}

#[test]
fn attributes_are_read_as_openssl_reads_them() {
    let sandbox = with_authority();
    let bare = Fields::ecdsa(&sandbox);
    assert_eq!(bare.issue(&sandbox, "--san a.test")["dns"], json!(["a.test"]));

    let names = dns("b.test", &[]);
    let uuid = "6983f09da7ebcfdee0c7a1a7b2c0948cc8f9d776";
    let (usual, old) = (attribute(PKCS9, &names), attribute(MICROSOFT, &names));
    let private = [named(uuid, &[4, 0]), names].concat();
    let valueless = named("2a864886f70d010907", &[0x31, 0]);
    for attributes in [
        &[&old[..]][..],
        &[&old, &usual],
        &[&usual, &valueless, &named(uuid, &[0x31, 2, 5, 0])],
        &[&attribute(PKCS9, &dns("b.test", &[1, 1, 0]))],
        &[&attribute(PKCS9, &dns("b.test", &[1, 1, 1]))],
        &[&attribute(PKCS9, &private)],
    ] {
        assert_eq!(bare.with_attributes(attributes).issue(&sandbox, "")["dns"], json!(["b.test"]));
    }
    let both = bare.with_attributes(&[&usual, &attribute(MICROSOFT, &dns("c.test", &[]))]);
    both.is_refused(&sandbox, "two lists of alternative names, which differ; --san");
}

#[test]
fn a_refusal_names_the_field_at_fault() {
    let sandbox = with_authority();
    let sound = Fields::ecdsa(&sandbox);
    let with_subject = |subject| Fields { subject, ..sound.clone() };
    let mut off_curve = sound.clone();
    *off_curve.key.last_mut().unwrap() ^= 1;
    for (fields, cause) in [
        (Fields { version: 2, ..sound.clone() }, "its version field is 2"),
        (with_subject(vec![5, 0]), "its subject is damaged"),
        (with_subject(subject(CN, 28, b"\0\0\0a")), "has a UniversalString; --subject"),
        (with_subject(subject("2a8880808000", 12, b"a")), "1.2.2147483648 has a number above"),
        (Fields { key: vec![0x30, 0], ..sound.clone() }, "its public key is damaged"),
        (off_curve, "its key is not a point on its curve"),
        (sound.with_attributes(&[&[5, 0]]), "its attributes are damaged"),
        (sound.with_attributes(&[&attribute(PKCS9, &[5, 0])]), "its list of extensions is damaged"),
        (
            sound.with_attributes(&[&attribute(PKCS9, &named("551d11", &[4, 0]))]),
            "its list of alternative names is damaged",
        ),
    ] {
        fields.is_refused(&sandbox, cause);
    }
    with_subject(subject(CN, 28, b"\0\0\0a")).issue(&sandbox, "--subject CN=a");
    sandbox.write("leaf.csr", &sandbox.read("leaf.csr")[..150]);
    sandbox.refuses(&format!("{ISSUE} leaf.csr"), 1, "not a whole signing request");
    sandbox.openssl("x509 -in ca.pem -outform DER -out leaf.csr");
    sandbox.refuses(&format!("{ISSUE} leaf.csr"), 1, "this is not a signing request");
}

#[test]
fn text_that_its_string_type_cannot_hold_gets_another_type() {
    let sandbox = with_authority();
    let sound = Fields::ecdsa(&sandbox);
    let typed_subject = || sandbox.openssl("x509 -in leaf.pem -noout -subject -nameopt show_type");
    for (oid, tag, value, kind) in [
        (CN, 19, &b"me@a.test"[..], "UTF8STRING"),
        (CN, 19, b"a_b", "UTF8STRING"),
        (CN, 18, b"12a", "UTF8STRING"),
        (CN, 30, b"\0a\xff\xfe", "UTF8STRING"),
        ("2a864886f70d010901", 19, b"me@a.test", "IA5STRING"),
        (CN, 19, b"a b", "PRINTABLESTRING"),
    ] {
        Fields { subject: subject(oid, tag, value), ..sound.clone() }.issue(&sandbox, "");
        assert!(typed_subject().contains(&format!("={kind}:")), "{}", typed_subject());
    }
    assert_eq!(issue(&sandbox, "--subject CN=#1303614062")["subject"], "CN=a@b");
    for name in ["dnQualifier", "2.5.4.46"] {
        issue(&sandbox, &format!("--subject {name}=abc"));
        assert_eq!(typed_subject(), "subject=dnQualifier=PRINTABLESTRING:abc");
    }
}

#[test]
fn a_key_is_certified_in_the_form_that_go_reads() {
    let sandbox = with_authority();
    let same_key = || {
        let certified = sandbox.openssl("x509 -in leaf.pem -noout -pubkey");
        assert_eq!(certified, sandbox.openssl("pkey -in leaf.key -pubout"));
    };
    let mut compressed = Fields::ecdsa(&sandbox);
    sandbox.openssl("ec -in leaf.key -pubout -conv_form compressed -outform DER -out public");
    compressed.key = sandbox.read("public");
    compressed.issue(&sandbox, "");
    same_key();

    let mut rsa = Fields::new(&sandbox, "-newkey rsa:2048", named("2a864886f70d01010b", &[5, 0]));
    // Past its header, and its algorithm with the NULL.
    rsa.key = der(0x30, &[&named("2a864886f70d010101", &[]), &rsa.key[4 + 15..]]);
    rsa.issue(&sandbox, "");
    same_key();
}

#[test]
fn pem_may_lack_its_padding_or_lie_beside_a_legacy_encrypted_key() {
    let sandbox = with_authority();
    // The signature is of one length, so one of these lengths needs padding.
    let padded = ["a", "ab"].into_iter().find_map(|name| {
        request(&sandbox, &format!("-newkey ed25519 -subj /CN={name}"));
        Some(sandbox.text("leaf.csr")).filter(|text| text.contains('='))
    });
    let padded = padded.unwrap();
    sandbox.openssl("ecparam -genkey -name prime256v1 -noout -out plain.key");
    sandbox.openssl("ec -in plain.key -aes128 -passout pass:sesame -out legacy.key");
    let (key, issuer) = (sandbox.text("legacy.key"), sandbox.text("ca.pem"));
    assert!(key.contains("Proc-Type"), "{key}");
    sandbox.write("ca.pem", format!("{key}{issuer}"));
    for text in [padded.replace('=', ""), format!("{key}{padded}"), format!("{padded}{key}")] {
        sandbox.write("leaf.csr", text);
        sandbox.ok(&format!("{ISSUE} leaf.csr --dry-run"));
    }
    // To pass over a damaged certificate would drop its limits.
    sandbox.write("ca.pem", format!("{issuer}{}", issuer.replacen("MII", "M*I", 1)));
    sandbox.refuses(&format!("{ISSUE} leaf.csr --dry-run"), 1, "base64 is damaged");
}
