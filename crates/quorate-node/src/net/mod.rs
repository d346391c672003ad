//! How nodes reach each other: frames over mutual TLS 1.3.

mod frame;
mod mesh;

pub(crate) use frame::{Address, Frame, Invitation, Job, Reply, Step, Word};
pub(crate) use mesh::{Incoming, Mesh};
