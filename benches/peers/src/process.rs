//! The whole `quorate sign` process on plain shares, tables included. It must come first: a child's
//! peak memory counts its parent's, and that of every earlier child.

use std::{
    fmt::Write,
    fs::{self, File},
    process::Command,
};

use nix::sys::{
    resource::{UsageWho, getrusage},
    time::TimeValLike,
};
use quorate::{Committee, Curve, Local, Scheme};

use crate::{
    Result, command,
    measure::{e, median},
};

/// The CPU seconds of all children so far, and the most that any had resident, in MB.
fn children() -> Result<(f64, f64)> {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    let seconds = (usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6;
    Ok((seconds, usage.max_rss() as f64 * 1024.0 / 1e6))
}

pub fn sign() -> Result<String> {
    if children()?.1 > 0.0 {
        return Err("an earlier child's memory would be counted: run scripts/benchmark".into());
    }
    let folder = tempfile::tempdir()?;
    let path = |name: &str| folder.path().join(name);
    for file in Local::default().keygen(Curve::Secp256k1, Committee::new(2, 3)?, Scheme::Jl)? {
        fs::write(path(&format!("{}.share", file.share().party().number())), file.to_bytes())?;
        fs::write(path("public.pem"), file.share().key().public_key().to_pem())?;
    }
    let binary = command::binary()?;
    let run = |arguments: &str| -> Result<(Vec<u8>, f64)> {
        let before = children()?.0;
        let output =
            Command::new(&binary).args(arguments.split(' ')).current_dir(folder.path()).output()?;
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&output.stderr).into());
        }
        Ok((output.stdout, children()?.0 - before))
    };

    let mut table = String::from(
        "| whole process, `jl` | `sign`, E | `verify`, E | resident, MB |\n|---|---|---|---|\n",
    );
    for (name, len) in [("1 kB file", 1000), ("1 GB file", 1_000_000_000)] {
        // `verify` reads and hashes the file in the same way, and does little else.
        File::create(path("message"))?.set_len(len)?;
        let (mut signing, mut verifying, mut units) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..9 {
            let (signature, seconds) = run("sign --share 1.share --share 3.share message")?;
            fs::write(path("signature"), signature)?;
            signing.push(seconds);
            verifying.push(run("verify --key public.pem --signature signature message")?.1);
            units.push(e());
        }
        let [signing, verifying, unit] = [signing, verifying, units].map(median);
        writeln!(
            table,
            "| {name} | {:.1} | {:.1} | {:.0} |",
            signing / unit,
            verifying / unit,
            children()?.1
        )?;
    }
    Ok(table)
}
