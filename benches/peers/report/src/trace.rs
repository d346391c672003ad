//! The record of one signature: who worked for how long, and what they then sent.

use serde::{Deserialize, Serialize};

/// The steps of each round. A step takes in all that was sent to its party in the round before.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Trace(pub Vec<Vec<Step>>);

#[derive(Clone, Serialize, Deserialize)]
pub struct Step {
    /// Counted from zero.
    pub party: usize,
    /// CPU time: in seconds while it is measured, and in E after [`Trace::in_units_of`].
    pub cpu: f64,
    /// The recipient and the length of each message.
    pub sent: Vec<(usize, usize)>,
}

impl Trace {
    pub fn in_units_of(mut self, unit: f64) -> Self {
        self.0.iter_mut().flatten().for_each(|step| step.cpu /= unit);
        self
    }

    pub fn cpu(&self) -> f64 {
        self.0.iter().flatten().map(|step| step.cpu).sum()
    }

    pub fn bytes(&self) -> f64 {
        self.0.iter().flatten().flat_map(|step| &step.sent).map(|&(_, len)| len as f64).sum()
    }

    /// How many times a message crosses the network, one after another.
    pub fn rounds(&self) -> usize {
        self.0.iter().filter(|steps| steps.iter().any(|step| !step.sent.is_empty())).count()
    }
}
