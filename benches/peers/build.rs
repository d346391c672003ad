//! Links `src/gmp_cpuid.c` in front of GMP's choice of assembly.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=src/gmp_cpuid.c");
    let is = |key, value| env::var(key).is_ok_and(|it| it == value);
    if is("CARGO_CFG_TARGET_ARCH", "x86_64") && is("CARGO_CFG_TARGET_OS", "linux") {
        for object in cc::Build::new().file("src/gmp_cpuid.c").compile_intermediates() {
            println!("cargo::rustc-link-arg-bins={}", object.display());
        }
        println!("cargo::rustc-link-arg-bins=-Wl,--wrap=__gmpn_cpuid");
    }
}
