//! Each mistake gets one sentence that names it, the right exit status, and changes no file.

use std::{fs::File, os::unix::fs::symlink};

use crate::sandbox::{QUICK, Sandbox, shares};

#[test]
fn damaged_and_foreign_share_files_are_named() {
    let sandbox = Sandbox::with_key();
    let good = sandbox.read("key/2.share");
    let with = |at: usize, byte: u8| [&good[..at], &[byte], &good[at + 1..]].concat();
    let middle = good.len() / 2;
    for (bytes, cause) in [
        (vec![], "cut short"),
        (good[..5].to_vec(), "cut short"),
        (good[..middle].to_vec(), "cut short"),
        (good[..good.len() - 1].to_vec(), "cut short"),
        (with(20, !good[20]), "corrupt"),
        (with(middle, !good[middle]), "corrupt"),
        ([&good[..], b"\n"].concat(), "malformed"),
        (with(8, 2), "format version 2"),
        (sandbox.read("key/public.pem"), "not a Quorate share file"),
    ] {
        sandbox.write("bad", bytes);
        sandbox.refuses("sign --share key/1.share --share bad message --out signature", 1, cause);
        sandbox.refuses("inspect bad", 1, "bad: ");
    }
    sandbox.refuses("inspect absent", 1, "cannot read absent: No such file");
    sandbox.refuses("inspect key", 1, "cannot read key: Is a directory");
}

#[test]
fn shares_that_are_no_quorum_are_named_by_every_verb() {
    let sandbox = Sandbox::with_key();
    sandbox.keygen("other", 2, 3, "secp256k1");
    for verb in [
        "sign message --out new",
        "refresh --out new --unencrypted",
        "reshare --quorum 2 --parties 2 --out new --unencrypted",
        "export --out new --yes",
    ] {
        for (second, cause) in [
            ("", "too few shares: this 2-of-3 key needs 2, not 1"),
            ("--share key/1.share", "party 1 is given twice"),
            ("--share other/1.share", "different keys"),
            ("--share other/2.share", "different keys"),
        ] {
            sandbox.refuses(&format!("{verb} --share key/1.share {second}"), 1, cause);
        }
    }
}

#[test]
fn impossible_committees_are_bad_usage() {
    let sandbox = Sandbox::with_key();
    sandbox.write("private", "11".repeat(32));
    for verb in ["keygen", "import private", "reshare --share key/1.share --share key/2.share"] {
        for (quorum, parties, cause) in [
            (0, 3, "at least 2, not 0"),
            (1, 3, "at least 2, not 1"),
            (4, 3, "cannot exceed"),
            (2, 256, "at most 255 parties"),
        ] {
            let line = format!("{verb} --quorum {quorum} --parties {parties} --out new {QUICK}");
            sandbox.refuses(&line, 2, cause);
        }
    }
}

#[test]
fn bad_arguments_are_bad_usage() {
    let sandbox = Sandbox::with_key();
    let both = shares("key", &[1, 2]);
    for (options, cause) in [
        ("--digest=", "has 32 bytes, not 0"),
        (&format!("--digest {}", "ab".repeat(31)), "has 32 bytes, not 31"),
        (&format!("--digest {}", "ab".repeat(33)), "has 32 bytes, not 33"),
        (&format!("--digest {} --hash sha384", "ab".repeat(32)), "has 48 bytes, not 32"),
        ("--digest abc", "odd number"),
        ("--digest hello", "not a digest in hex"),
        ("message --digest 00", "cannot be used with"),
        ("", "required"),
        ("message --path m/44'/0", "hardened"),
        ("message --path m/2147483648", "hardened"),
        ("message --path m/x", "a path looks like m/0/1"),
        ("message --protocol gg20", "possible values"),
        ("- --share -", "standard input"),
    ] {
        sandbox.refuses(&format!("sign {both} --out signature {options}"), 2, cause);
    }
    sandbox.refuses(&format!("export {both} --out private"), 2, "--yes");
    sandbox.refuses("bench sign --protocol xax21 --quorum 3", 2, "two signers");
    sandbox.refuses("bench mta --runs 0", 2, "--runs");
    sandbox.refuses("sing", 2, "'sign'");
}

#[test]
fn oversized_files_are_refused_unread() {
    let sandbox = Sandbox::with_key();
    File::create(sandbox.path("huge")).unwrap().set_len(1 << 36).unwrap();
    for file in ["huge", "/dev/zero"] {
        for (line, limit) in [
            (format!("inspect {file}"), "48 MiB"),
            (format!("import {file} --quorum 2 --parties 2 --out new {QUICK}"), "64 KiB"),
            (format!("verify --key {file} --signature message message"), "64 KiB"),
            (format!("verify --key key/public.pem --signature {file} message"), "4 KiB"),
            (format!("keygen --quorum 2 --parties 2 --out new --passphrase-file {file}"), "4 KiB"),
        ] {
            sandbox.run(&line).fails(1, &format!("larger than {limit}"));
        }
    }
}

#[test]
fn a_bad_destination_is_refused_before_slow_work() {
    let sandbox = Sandbox::with_key();
    std::fs::create_dir(sandbox.path("stray")).unwrap();
    sandbox.write("stray/9.share", sandbox.read("key/1.share"));
    symlink("nowhere", sandbox.path("dangling")).unwrap();
    // Each of these would take many minutes, were it started.
    let slow = "--curve p521 --mta paillier --quorum 2 --parties 200 --unencrypted";
    for (out, cause) in [
        ("key", "1.share already exists"),
        ("stray", "9.share already exists"),
        ("message", "Not a directory"),
        ("message/below", "Not a directory"),
        ("dangling", "No such file"),
    ] {
        sandbox.refuses(&format!("keygen {slow} --out {out}"), 1, cause);
    }
    let both = shares("key", &[1, 2]);
    for verb in ["refresh", "reshare --quorum 2 --parties 2"] {
        sandbox.refuses(&format!("{verb} --share unread --out key"), 1, "already exists");
    }
    sandbox.refuses(&format!("sign {both} /dev/zero --out absent/signature"), 1, "cannot write");
    sandbox.refuses(&format!("sign {both} /dev/zero --out key"), 1, "is a directory");
}

#[test]
fn out_never_replaces_a_share_a_key_or_an_input() {
    let sandbox = Sandbox::with_key();
    sandbox.write("passphrase", "secret");
    let locking = "--passphrase-file passphrase --work-factor 10";
    sandbox.ok(&format!("keygen --quorum 2 --parties 2 --mta ot --out locked {locking}"));
    sandbox.write("renamed", sandbox.read("key/3.share"));
    sandbox.write("renamed-locked", sandbox.read("locked/1.share"));
    sandbox.write("damaged.share", "?");
    symlink("key/3.share", sandbox.path("link")).unwrap();

    let both = shares("key", &[1, 2]);
    for verb in ["sign message", "export --yes"] {
        for out in
            ["key/1.share", "key/3.share", "renamed", "renamed-locked", "damaged.share", "link"]
        {
            sandbox.refuses(&format!("{verb} {both} --out {out}"), 1, "looks like a share");
        }
        sandbox.refuses(&format!("{verb} {both} --out key/public.pem"), 1, "holds a key");
    }
    sandbox.refuses(&format!("export --yes {both} --out message"), 1, "already exists");
    for input in ["./message", "passphrase"] {
        let line = format!("sign {both} message --passphrase-file passphrase --out {input}");
        sandbox.refuses(&line, 1, "is an input");
    }
}
