//! Clusters of real node processes, on loopback.

mod faults;
mod processes;
mod soak;
mod verbs;
