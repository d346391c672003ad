//! Memory for vector loads.

use core::ops::{Deref, DerefMut};

use zeroize::Zeroize;

/// The words in a cache line.
const LINE: usize = 8;

/// Words that start on a cache line, so that few vector loads straddle two. Wiped on drop.
pub(crate) struct Aligned {
    storage: Box<[u64]>,
    offset: usize,
    len: usize,
}

impl Aligned {
    pub(crate) fn zeros(len: usize) -> Self {
        if len == 0 {
            return Self { storage: Box::default(), offset: 0, len };
        }
        let storage = vec![0; len + LINE - 1].into_boxed_slice();
        let offset = storage.as_ptr().addr().wrapping_neg() / 8 % LINE;
        Self { storage, offset, len }
    }
}

impl Drop for Aligned {
    fn drop(&mut self) {
        // A slice is wiped in bulk, and a box word by word.
        self.storage[..].zeroize();
    }
}

impl Clone for Aligned {
    fn clone(&self) -> Self {
        let mut copy = Self::zeros(self.len);
        copy.copy_from_slice(self);
        copy
    }
}

impl Deref for Aligned {
    type Target = [u64];

    #[inline]
    fn deref(&self) -> &[u64] {
        &self.storage[self.offset..][..self.len]
    }
}

impl DerefMut for Aligned {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u64] {
        &mut self.storage[self.offset..][..self.len]
    }
}
