//! What clients and nodes say to each other, and the checks that both make on it.

mod answer;
mod certificate;
mod encoding;
mod envelope;
mod payload;
mod request;

pub(crate) use answer::{Answer, Outcome};
pub use answer::{NodeStatus, PeerStatus, Straggler};
pub(crate) use certificate::{Certificate, Endorsement, Epoch, Rank};
pub(crate) use encoding::{Hex, Id, now_ms, text};
pub(crate) use envelope::{Recipient, seal};
pub(crate) use payload::Content;
pub use payload::{Item, Payload};
pub use request::check_name;
pub(crate) use request::{
    Action, Call, Create, Export, Handover, Import, Order, Request, Sign, Signed,
};
