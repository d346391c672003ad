//! Stands in for a family until its back end is written.
#![allow(dead_code)]

use std::sync::Arc;

use quorate_common::{Bytes, Progress};
use rand_core::CryptoRng;

use crate::{backend::*, mta::Shares, *};

const MISSING: Error = Error::Usage("this MtA is not built");

pub(crate) struct Unbuilt;

impl Mta for Unbuilt {
    type Request = ();
    type Reply = ();
    type Pending = ();
    fn request_batch(
        &self,
        _: &Context<'_>,
        _: &[Residue],
        _: &mut dyn CryptoRng,
    ) -> Result<((), ()), Error> {
        Err(MISSING)
    }
    fn respond_batch(
        &self,
        cx: &Context<'_>,
        _: &(),
        _: &[Vec<Input<'_>>],
        _: &mut dyn CryptoRng,
    ) -> Result<((), Shares), Error> {
        cx.verdict(true, Check::SHAPE).and(Err(MISSING))
    }
    fn finish_batch(
        &self,
        _: &Context<'_>,
        _: (),
        _: &(),
        _: &[Vec<Option<&dyn Anchor>>],
    ) -> Result<Shares, Error> {
        Err(MISSING)
    }
}

impl Backend for Unbuilt {
    type Key = ();
    type Setup = ();
    type SetupMessage = ();
    fn generate(_: &Spec, _: &mut dyn CryptoRng, _: &Progress) {}
    fn store_key(_: &()) -> Bytes {
        Bytes::default()
    }
    fn load_key(_: &Spec, _: &[u8]) -> Option<()> {
        None
    }
    fn start(_: &Arc<()>, _: &SetupContext, _: &mut dyn CryptoRng) -> ((), ()) {
        ((), ())
    }
    fn advance(
        _: (),
        _: &SetupContext,
        _: &(),
        _: &mut dyn CryptoRng,
    ) -> Result<Step<Self>, Error> {
        Err(MISSING)
    }
    fn store(&self) -> Bytes {
        Bytes::default()
    }
    fn load(_: &Arc<()>, _: &[u8]) -> Option<Self> {
        None
    }
}
