//! The whole `quorate sign` process on plain shares, tables included. It runs the workspace's release
//! binary, or the one that `QUORATE` names. It must come first: a child's peak memory counts its parent's.

use std::{
    fs::File,
    io::BufReader,
    process::{Command, Stdio},
};

use nix::sys::{
    resource::{UsageWho, getrusage},
    time::TimeValLike,
};
use quorate::{Committee, Curve, Hash, Hasher, Local, Scheme};

use crate::{
    Result,
    measure::{e, median, timed},
};

const BINARY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../target/release/quorate");

/// The CPU seconds of all children so far, and the most that any had resident, in MB.
fn children() -> Result<(f64, f64)> {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    let seconds = (usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6;
    Ok((seconds, usage.max_rss() as f64 * 1024.0 / 1e6))
}

pub fn sign() -> Result {
    let folder = tempfile::tempdir()?;
    for file in Local::default().keygen(Curve::Secp256k1, Committee::new(2, 3)?, Scheme::Jl)? {
        let name = format!("{}.share", file.share().party().number());
        std::fs::write(folder.path().join(name), file.to_bytes())?;
    }
    let binary = std::env::var_os("QUORATE").unwrap_or(BINARY.into());

    println!(
        "| `quorate sign` over `jl` | E | reading and hashing alone, E | resident, MB |\n|---|---|---|---|"
    );
    for (name, kilobytes, runs) in [("1 kB file", 1, 9), ("1 GB file", 1_000_000, 3)] {
        File::create(folder.path().join("message"))?.set_len(kilobytes * 1000)?;
        let mut costs = Vec::new();
        for _ in 0..runs {
            let before = children()?.0;
            let mut command = Command::new(&binary);
            command.args(["sign", "--share", "1.share", "--share", "3.share", "message"]);
            let output = command.current_dir(folder.path()).stdin(Stdio::null()).output()?;
            if !output.status.success() {
                return Err(String::from_utf8_lossy(&output.stderr).into());
            }
            costs.push((children()?.0 - before) / e());
        }
        let mut hasher = Hasher::new(Hash::Sha256);
        let mut stream =
            BufReader::with_capacity(1 << 16, File::open(folder.path().join("message"))?);
        let (hashed, hashing) = timed(|| std::io::copy(&mut stream, &mut hasher));
        hashed?;
        println!("| {name} | {:.1} | {:.1} | {:.0} |", median(costs), hashing / e(), children()?.1);
    }
    Ok(())
}
