//! What is issued must work for its purpose, under the authorities above it.

use serde_json::json;

use super::{CA, ISSUE, P256, go, issue, request, verify, with_authority};
use crate::sandbox::{Run, Sandbox};

const BELOW: &str = "x509 issue --share mid/1.share --share mid/2.share leaf.csr --issuer";

/// Has OpenSSL make `top.pem`, a root with these extensions, and put `ca.pem` below it.
fn put_below(sandbox: &Sandbox, top: &str, own: &str) {
    let authority = "basicConstraints=critical,CA:TRUE";
    let new = "x509 -new -key top.key -days 9 -extfile extensions";
    sandbox.openssl("genpkey -algorithm ed25519 -out top.key");
    sandbox.write("extensions", format!("{authority}{top}"));
    sandbox.openssl(&format!("{new} -subj /CN=Top -out top.pem"));
    sandbox.write("extensions", format!("{authority}{own}"));
    let new = new.replace("-key top.key", "-CA top.pem -CAkey top.key -force_pubkey ca/public.pem");
    sandbox.openssl(&format!("{new} -subj /O=Acme/CN=Own -out own.pem"));
    sandbox.write("ca.pem", sandbox.text("top.pem") + &sandbox.text("own.pem"));
}

#[test]
fn a_usage_that_the_issuer_lacks_is_refused() {
    let sandbox = with_authority();
    sandbox.keygen("mid", 2, 2, "p256");
    sandbox
        .ok("x509 request --share mid/1.share --share mid/2.share --subject CN=Mid --out mid.csr");
    sandbox.ok(&format!("{ISSUE} mid.csr --intermediate --usage client --out mid.pem"));
    request(&sandbox, &format!("{P256} -subj /CN=a -addext subjectAltName=DNS:a.test"));
    for options in ["", "--usage client --usage server"] {
        let cause = "usages are [client], so it cannot give server: see --usage";
        sandbox.refuses(&format!("{BELOW} mid.pem {options}"), 1, cause);
    }
    sandbox.ok(&format!("{BELOW} mid.pem --usage client --out leaf.pem"));
    verify(&sandbox, "-purpose sslclient -untrusted mid.pem", "leaf.pem mid.pem");
}

#[test]
fn the_limits_of_the_certificates_above_the_issuer_count_too() {
    let sandbox = with_authority();
    request(&sandbox, &format!("{P256} -subj /CN=a"));
    put_below(&sandbox, "\nextendedKeyUsage=clientAuth,codeSigning", "");
    sandbox.refuses(&format!("{ISSUE} leaf.csr"), 1, "cannot give server");
    let report = sandbox.json(&format!("{ISSUE} leaf.csr --intermediate --out leaf.pem"));
    assert_eq!(report["usages"], json!(["client", "code-signing"]));
    go::verify(&sandbox, "leaf.pem own.pem top.pem");

    put_below(&sandbox, ",pathlen:1", "");
    sandbox.refuses(&format!("{ISSUE} leaf.csr --intermediate"), 1, "path length is 0");
    put_below(&sandbox, ",pathlen:0", "");
    sandbox.refuses(&format!("{ISSUE} leaf.csr"), 1, "lets it issue none");
}

#[test]
fn an_issuer_with_no_usage_to_hand_down_makes_no_unlimited_authority() {
    let sandbox = with_authority();
    request(&sandbox, &format!("{P256} -subj /CN=a"));
    for (top, own) in [
        ("", "\nextendedKeyUsage=timeStamping"),
        ("\nextendedKeyUsage=clientAuth", "\nextendedKeyUsage=serverAuth"),
    ] {
        put_below(&sandbox, top, own);
        sandbox.refuses(&format!("{ISSUE} leaf.csr --intermediate"), 1, "would claim every usage");
    }
}

#[test]
fn name_constraints_are_kept() {
    let sandbox = with_authority();
    let permitted = ["DNS:a.test", "IP:10.0.0.0/255.0.0.0", "email:a.test", "URI:.a.test"];
    let permitted = permitted.map(|name| format!("permitted;{name}")).join(",");
    let own = "\nnameConstraints=excluded;DNS:no.x.a.test,excluded;email:no@a.test,permitted;dirName:acme\n[acme]\nO=Acme";
    put_below(&sandbox, &format!("\nnameConstraints=critical,{permitted}"), own);
    request(&sandbox, &format!("{P256} -subj /O=Acme/CN=Leaf"));
    let line = format!("{ISSUE} leaf.csr --usage client --out leaf.pem");

    let names = ["a.test", "B.A.test", "*.y.a.test", "10.1.2.3", "me@a.test", "https://b.a.test/"];
    sandbox.ok(&format!("{line} --san {}", names.join(" --san ")));
    go::verify(&sandbox, "leaf.pem own.pem top.pem");
    sandbox.openssl("verify -CAfile top.pem -untrusted own.pem leaf.pem");
    for name in [
        "aa.test",
        "no.x.a.test",
        "b.no.x.a.test",
        "*.x.a.test",
        "11.0.0.1",
        "a00::1",
        "no@a.test",
        "me@b.a.test",
        "https://a.test/",
        "URI:urn:a",
    ] {
        sandbox.refuses(&format!("{line} --san {name}"), 1, "name constraints do not allow");
    }
    for subject in ["/O=Other", "/O=Acme/CN=b.test", "/O=Acme/emailAddress=me@b.test"] {
        sandbox.refuses(&format!("{line} --subject {subject}"), 1, ": see --subject");
    }
}

#[test]
fn a_uri_or_an_address_is_issued_only_if_it_is_well_formed() {
    let sandbox = with_authority();
    let uris = [
        "https://u:p@a.example:8443/a%20b?c=d#e",
        "spiffe://example/a",
        "https://[::1]:80/",
        "https://10.0.0.1/",
        "file:///a",
        "urn:uuid:1",
    ];
    request(&sandbox, &format!("{P256} -subj /O=a"));
    let names = uris.map(|uri| format!("--san URI:{uri} ")).concat() + "--san a.b+c@a.test";
    assert_eq!(issue(&sandbox, &names)["uris"], json!(uris));
    for name in [
        "URI:https://a.example/%zz",
        "URI:https://a..example/",
        "URI:https://a.example:x/",
        "URI:https://a.example./",
        "URI:https://.example/",
        "URI:https://a%41.example/",
        "URI:https://a^b@a.example/",
        "URI:https://[zz]/",
        "URI:https://[v1.a]/",
        "URI:a:",
        "email:a..b@a.test",
        "email:a(b@a.test",
    ] {
        request(&sandbox, &format!("{P256} -subj /O=a -addext subjectAltName={name}"));
        sandbox.refuses(&format!("{ISSUE} leaf.csr"), 1, "is not a well-formed name");
        sandbox.refuses(&format!("x509 request {CA} --subject O=a --san {name}"), 2, "well-formed");
    }
}

#[test]
fn mail_can_be_encrypted_to_a_certificate_for_email() {
    let sandbox = with_authority();
    request(&sandbox, &format!("{P256} -subj /CN=Me/emailAddress=me@a.test"));
    assert_eq!(issue(&sandbox, "--usage client")["key_agreement"], false);
    for options in ["", "--san me@A.test"] {
        let read = issue(&sandbox, &format!("--usage email {options}"));
        assert_eq!(read["emails"].to_string().to_lowercase(), r#"["me@a.test"]"#);
        assert_eq!(read["key_agreement"], true);
    }
    verify(&sandbox, "-purpose smimesign -verify_email me@a.test", "leaf.pem");
    sandbox.openssl("cms -encrypt -binary -aes128 -in message -out mail leaf.pem");
    sandbox.openssl("cms -decrypt -binary -in mail -inkey leaf.key -out opened");
    assert_eq!(sandbox.read("opened"), sandbox.read("message"));

    let line = format!("{ISSUE} leaf.csr --usage email");
    sandbox.refuses(&format!("{line} --san you@a.test"), 1, "has email:me@a.test, and --san does");
    sandbox.refuses(&format!("{line} --subject email=me"), 1, "the subject's address");
    let warned = sandbox.command(&format!("{line} --subject CN=Me --dry-run")).outcome();
    assert!(warned.stderr.contains("without an email address"), "{warned:?}");
}
