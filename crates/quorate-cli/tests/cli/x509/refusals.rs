//! Requests, issuers and arguments that must not lead to a certificate.

use super::{BMP, CA, ISSUE, P256, UTF8, go, request, request_as, with_authority};

#[test]
fn unsound_requests_are_refused() {
    let sandbox = with_authority();
    let named = |name: &str| format!("{P256} -subj /CN=a -addext subjectAltName={name}");
    let pss = "-newkey rsa:2048 -subj /CN=a -sigopt rsa_padding_mode:pss";
    for (options, cause) in [
        ("-newkey rsa:1024 -subj /CN=a".into(), "2048 to 8192 bits"),
        (format!("{P256} -sha1 -subj /CN=a"), "needs SHA-256"),
        ("-newkey ec -pkeyopt ec_paramgen_curve:secp256k1 -subj /CN=a".into(), "its curve is"),
        (format!("{P256} -pkeyopt ec_param_enc:explicit -subj /CN=a"), "its curve has no name"),
        ("-newkey ed448 -subj /CN=a".into(), "it is id-Ed448"),
        (format!("{pss} -sha1"), "RSA-PSS, needs SHA-256"),
        (format!("{pss} -sigopt rsa_mgf1_md:sha1"), "the same hash in MGF1"),
        (format!("{P256} -subj /CN=a\x1b[2J"), "CN=a\\1b[2J is empty or not plain text"),
        (format!("{P256} -subj /"), "its subject is empty"),
        (format!("{P256} -subj /CN=root"), "the issuer's own name"),
        (named("DNS:a\x1b.test"), "a\\u{1b}.test\" is not a well-formed name"),
        (named("DNS:*.com"), "well-formed"),
        (named("DNS:a.*.test"), "well-formed"),
        (named("RID:1.2.3.4"), "not DNS, IP, email or URI, but a registeredID"),
    ] {
        request(&sandbox, &options);
        sandbox.refuses(&format!("{ISSUE} leaf.csr --out leaf.pem"), 1, cause);
    }
    sandbox.refuses(&format!("{ISSUE} ca.pem"), 1, "not a signing request");
}

#[test]
fn an_issuer_must_be_able_to_issue() {
    let sandbox = with_authority();
    request(&sandbox, &format!("{P256} -subj /CN=a"));
    sandbox.refuses(&format!("{ISSUE} leaf.csr --days 31"), 1, "outlive its issuer");
    sandbox.refuses(&format!("{ISSUE} leaf.csr --intermediate --path-len 1"), 1, "must be less");
    sandbox.refuses(&format!("{ISSUE} leaf.csr --out ca.pem"), 1, "is an input");

    let authority = "basicConstraints=CA:TRUE";
    for (key, days, extensions, cause) in [
        ("", 9, authority, "for another key"),
        ("-force_pubkey ca/public.pem", 9, "basicConstraints=CA:FALSE", "lacks CA:TRUE"),
        (
            "-force_pubkey ca/public.pem",
            9,
            &format!("{authority}\nkeyUsage=cRLSign"),
            "keyCertSign",
        ),
        ("-force_pubkey ca/public.pem", 0, authority, "is valid only from"),
    ] {
        sandbox.write("extensions", extensions);
        let options = format!("{key} -days {days} -extfile extensions -out ca.pem");
        sandbox.openssl(&format!("x509 -new -subj /CN=Other -key leaf.key {options}"));
        sandbox.refuses(&format!("{ISSUE} leaf.csr"), 1, cause);
    }
}

#[test]
fn unfit_names_and_curves_are_bad_usage() {
    let sandbox = with_authority();
    for (options, cause) in [
        ("example.com", "is not NAME=VALUE"),
        ("/", "cannot be empty"),
        ("CN=", "empty"),
        ("XY=a", "not an attribute"),
        ("C=D", "not a possible value"),
        ("dnQualifier=a@b", "not a possible value"),
        ("CN=a\\00b", "not plain text"),
        (&format!("CN={}", "a".repeat(65)), "at most 64"),
        ("CN=a --san bücher.test", "xn--"),
    ] {
        sandbox.refuses(&format!("x509 request {CA} --subject {options}"), 2, cause);
    }
    sandbox.keygen("key", 2, 3, "secp256k1");
    let line = "x509 ca --share key/1.share --share key/2.share --subject CN=a";
    sandbox.refuses(line, 2, "not on secp256k1");
}

#[test]
fn a_root_is_not_overwritten() {
    let line = format!("x509 ca {CA} --subject CN=Root --out ca.pem");
    with_authority().refuses(&line, 1, "ca.pem already exists");
}

#[test]
fn the_issuers_name_is_refused_in_any_spelling() {
    let sandbox = with_authority();
    sandbox.write("ca.pem", sandbox.ok(&format!("x509 ca {CA} --subject CN=Example\\20Root")));
    go::verify(&sandbox, "ca.pem");
    for (mask, name) in
        [(UTF8, "Example  Root"), (UTF8, "\" example root \""), (BMP, "Example Root")]
    {
        request_as(&sandbox, mask, &format!("CN={name}"));
        sandbox.refuses(&format!("{ISSUE} leaf.csr"), 1, "the issuer's own name");
    }
    request_as(&sandbox, UTF8, "CN=ExampleRoot");
    sandbox.ok(&format!("{ISSUE} leaf.csr --dry-run"));
}

#[test]
fn an_issuers_name_that_copying_would_reorder_is_refused() {
    let sandbox = with_authority();
    sandbox.ok(&format!("x509 ca {CA} --subject CN=a+OU=b --der --out ca.der"));
    go::verify(&sandbox, "ca.der");
    let [first, second] = ["300806035504030c0161", "3008060355040b0c0162"];
    let sorted = hex::encode(sandbox.read("ca.der"));
    let unsorted = sorted.replace(&format!("{first}{second}"), &format!("{second}{first}"));
    sandbox.write("ca.pem", hex::decode(unsorted).unwrap());
    request(&sandbox, &format!("{P256} -subj /CN=a"));
    sandbox.refuses(&format!("{ISSUE} leaf.csr"), 1, "subject is not in DER");
}
