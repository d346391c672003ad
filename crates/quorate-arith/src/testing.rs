//! Lets a benchmark time the kernel that an older CPU would get.

use core::cell::Cell;

use crate::kernel::{Kernel, Radix};

/// What new rings may use.
#[derive(Clone, Copy)]
enum Allowed {
    Portable,
    AllButIfma,
    All,
}

thread_local! {
    static ALLOWED: Cell<Allowed> = const { Cell::new(Allowed::All) };
}

/// Rings that `work` makes on this thread never use AVX-512 IFMA.
pub fn without_ifma<T>(work: impl FnOnce() -> T) -> T {
    allowing(Allowed::AllButIfma, work)
}

/// Rings that `work` makes on this thread multiply in plain Rust.
pub fn with_portable_kernel<T>(work: impl FnOnce() -> T) -> T {
    allowing(Allowed::Portable, work)
}

/// What is allowed of the best kernel and radices.
pub(crate) fn restricted(kernel: Kernel, radices: &[Radix]) -> (Kernel, &[Radix]) {
    match ALLOWED.get() {
        Allowed::Portable => (Kernel::Portable, &[]),
        Allowed::AllButIfma => (kernel, radices.strip_prefix(&[Radix::Bits52]).unwrap_or(radices)),
        Allowed::All => (kernel, radices),
    }
}

fn allowing<T>(allowed: Allowed, work: impl FnOnce() -> T) -> T {
    let before = ALLOWED.replace(allowed);
    let result = work();
    ALLOWED.set(before);
    result
}
