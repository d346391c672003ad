//! The hardware, the libraries and E.

use std::{fs, process::Command, sync::LazyLock, thread};

use gmp_mpfr_sys::gmp;

use crate::{Result, measure::e_in_ms, openssl::OpenSsl};

/// Those that decide the speed of long products and of hashing, as Linux names them.
const FEATURES: [&str; 4] = ["adx", "avx2", "avx512ifma", "sha_ni"];

static CPUINFO: LazyLock<String> =
    LazyLock::new(|| fs::read_to_string("/proc/cpuinfo").unwrap_or_default());

fn field(name: &str) -> Option<&'static str> {
    Some(CPUINFO.lines().find(|line| line.starts_with(name))?.split_once(':')?.1.trim())
}

fn has(flag: &str) -> bool {
    field("flags").is_some_and(|all| all.split(' ').any(|one| one == flag))
}

pub fn has_ifma() -> bool {
    has("avx512ifma")
}

/// The CPU, in a few words.
pub fn cpu() -> String {
    format!("{}, {} AVX-512 IFMA", model(), if has_ifma() { "with" } else { "without" })
}

/// The same, where Quorate is kept from using IFMA.
pub fn cpu_without_ifma() -> String {
    if has_ifma() { format!("{}, with Quorate held to AVX2 and MULX", model()) } else { cpu() }
}

fn model() -> String {
    let model = field("model name").unwrap_or(std::env::consts::ARCH);
    match field("cpu family").zip(field("model\t")) {
        Some((family, number)) => format!("{model} (family {family}, model {number})"),
        None => model.into(),
    }
}

pub fn describe() -> Result<String> {
    let model = model();
    let features: String =
        FEATURES.into_iter().filter(|flag| has(flag)).map(|flag| format!(", `{flag}`")).collect();
    let virtualised = if has("hypervisor") { " virtual" } else { "" };
    let cores = thread::available_parallelism().map_or(1, usize::from);

    let rustc = Command::new("rustc").arg("--version").output().map(|output| output.stdout);
    let rustc = String::from_utf8(rustc.unwrap_or_default()).unwrap_or_default();
    let rust = rustc.split(' ').nth(1).unwrap_or("of unknown version");
    let gmp = format!("{}.{}.{}", gmp::VERSION, gmp::VERSION_MINOR, gmp::VERSION_PATCHLEVEL);
    let [least, median, greatest] = e_in_ms();
    Ok(format!(
        "- CPU: {model}, {cores}{virtualised} cores{features}\n\
         - Rust {rust}, GMP {gmp}, {}\n\
         - E = {median:.1} ms (from {least:.1} to {greatest:.1})",
        OpenSsl::build()?.version()?
    ))
}
