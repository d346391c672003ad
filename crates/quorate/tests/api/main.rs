//! The public interface, judged by the `ecdsa` crate and by OpenSSL.

mod cascade;
#[cfg(unix)]
mod forks;
mod life_cycle;
mod matrix;
mod precomputed;
mod signing;
mod stored;
mod support;
