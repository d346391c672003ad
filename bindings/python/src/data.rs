//! Bytes and text from Python. A failed allocation in Rust ends the interpreter, so lengths are
//! checked before anything is copied.

use std::ops::Deref;

use pyo3::{
    exceptions::PyMemoryError,
    prelude::*,
    pybacked::{PyBackedBytes, PyBackedStr},
    types::{PyByteArray, PyBytes, PyMemoryView, PySlice, PyString},
};
use zeroize::Zeroizing;

use crate::{arguments::expected, error::input};

// The same as in the WebAssembly package.
const MAX_SHORT_LEN: usize = 1 << 20;
const MAX_TEXT_LEN: usize = 4 << 10;

/// The most that is copied with no way to report a lack of memory.
const PIECE_LEN: usize = 64 << 10;

/// Bytes that stay as they are while the GIL is released.
pub enum Data {
    Frozen(PyBackedBytes),
    Copied(Zeroizing<Vec<u8>>),
}

impl Data {
    /// A session reads only the header of an oversized message, so only its start is copied.
    pub fn message(value: &Bound<'_, PyAny>, max_len: usize) -> PyResult<Self> {
        if value.is_instance_of::<PyBytes>() || byte_len(value)? <= max_len {
            return value.extract();
        }
        value.get_item(PySlice::new(value.py(), 0, max_len as isize + 1, 1))?.extract()
    }
}

impl Default for Data {
    fn default() -> Self {
        Self::Copied(Zeroizing::default())
    }
}

impl Deref for Data {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Frozen(bytes) => bytes,
            Self::Copied(bytes) => bytes,
        }
    }
}

impl FromPyObject<'_, '_> for Data {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        if let Ok(bytes) = value.cast::<PyBytes>() {
            Ok(Self::Frozen(bytes.to_owned().into()))
        } else if let Ok(bytes) = value.cast::<PyByteArray>() {
            copy(&bytes).map(Self::Copied)
        } else if value.is_instance_of::<PyMemoryView>() {
            value.call_method0("tobytes")?.extract()
        } else {
            Err(expected("bytes", &value))
        }
    }
}

/// An id, a context or a payload: bytes that the libraries keep copies of.
#[derive(Default)]
pub struct Short(Data);

impl Deref for Short {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl FromPyObject<'_, '_> for Short {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        check_short(byte_len(&value)?)?;
        value.extract().map(Self)
    }
}

pub fn check_short(len: usize) -> PyResult<()> {
    if len > MAX_SHORT_LEN {
        return Err(input("an id, a context or a payload can be at most 1 MiB").into());
    }
    Ok(())
}

/// A name, a path or a digest in hex.
pub struct Text(PyBackedStr);

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl FromPyObject<'_, '_> for Text {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        if value.is_instance_of::<PyString>() && value.len()? > MAX_TEXT_LEN {
            return Err(
                input(format!("a string can have at most {MAX_TEXT_LEN} characters")).into()
            );
        }
        value.extract().map(Self)
    }
}

fn byte_len(value: &Bound<'_, PyAny>) -> PyResult<usize> {
    if let Ok(bytes) = value.cast::<PyBytes>() {
        Ok(bytes.as_bytes().len())
    } else if let Ok(bytes) = value.cast::<PyByteArray>() {
        Ok(bytes.len())
    } else if value.is_instance_of::<PyMemoryView>() {
        value.getattr("nbytes")?.extract()
    } else {
        Err(expected("bytes", value))
    }
}

/// Safe Rust reads a `bytearray` only into a new `Vec`, so a long one goes through a short one.
fn copy(bytes: &Bound<'_, PyByteArray>) -> PyResult<Zeroizing<Vec<u8>>> {
    let (py, len) = (bytes.py(), bytes.len());
    if len <= PIECE_LEN {
        return Ok(bytes.to_vec().into());
    }
    let mut copy = Zeroizing::new(Vec::new());
    copy.try_reserve_exact(len)
        .map_err(|_| PyMemoryError::new_err(format!("there is no room to copy {len} bytes")))?;
    let view = PyMemoryView::from(bytes.as_any())?;
    for start in (0..len).step_by(PIECE_LEN) {
        let range = PySlice::new(py, start as isize, len.min(start + PIECE_LEN) as isize, 1);
        let piece = PyByteArray::from(&view.get_item(range)?)?;
        copy.extend_from_slice(&Zeroizing::new(piece.to_vec()));
        // It may be part of a share file.
        piece.set_item(PySlice::full(py), PyBytes::new_with(py, piece.len(), |_| Ok(()))?)?;
    }
    Ok(copy)
}
