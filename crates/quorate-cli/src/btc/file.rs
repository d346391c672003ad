//! A PSBT as it came. Fields are added to its bytes, since encoding the parsed form anew would
//! change some: an origin's uncompressed key, for one.

use std::{error::Error, iter::successors, path::Path};

use base64ct::{Base64, Encoding};
use bitcoin::{
    Psbt, VarInt,
    consensus::{Decodable, serialize},
};

use crate::{
    failure::{Failure, Result},
    input, text,
};

const MAX_FILE_LEN: usize = 32 << 20;
const MAX_FIELDS: usize = 100_000;
const MAGIC: &[u8] = b"psbt\xff";
const GLOBAL_VERSION: u8 = 0xfb;
const OUTPUT_TAP_TREE: u8 = 0x06;

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Binary,
    Base64,
    Hex,
}

pub struct PsbtFile {
    pub psbt: Psbt,
    bytes: Vec<u8>,
    form: Form,
    /// Where each input's map has its terminator.
    input_ends: Vec<usize>,
}

/// A new field for an input's map.
pub struct Field {
    pub input: usize,
    pub key: Vec<u8>,
    pub value: Vec<u8>,
}

impl PsbtFile {
    pub fn read(path: &Path) -> Result<Self> {
        let contents = input::read("a PSBT", path, MAX_FILE_LEN)?;
        Self::parse(&contents).map_err(|cause| Failure::in_file(path, cause))
    }

    pub(super) fn parse(contents: &[u8]) -> Result<Self, String> {
        let (form, bytes) =
            unwrap(contents).ok_or("this is not a PSBT in binary, base64 or hex")?;
        let (mut rest, cut_short) = (&bytes[MAGIC.len()..], "the PSBT is cut short or damaged");
        let mut version = 0;
        let global = |key: &[u8], value: &[u8]| {
            if let ([GLOBAL_VERSION], Ok(value)) = (key, value.try_into()) {
                version = u32::from_le_bytes(value);
            }
        };
        read_map(&mut rest, global).ok_or(cut_short)?;
        if version != 0 {
            return Err(format!(
                "this PSBT has version {version}: have the wallet write version 0"
            ));
        }
        check_field_count(&bytes[MAGIC.len()..])?;
        let psbt = Psbt::deserialize(&bytes).map_err(|error| {
            let causes = successors(Some(&error as &dyn Error), |&error| error.source());
            let causes: Vec<_> = causes.map(ToString::to_string).collect();
            format!("{cut_short}: {:.300}", causes.join(": "))
        })?;
        let mut ends = Vec::new();
        for _ in 0..psbt.inputs.len() + psbt.outputs.len() {
            read_map(&mut rest, |_, _| ()).ok_or(cut_short)?;
            ends.push(bytes.len() - rest.len() - 1);
        }
        if !rest.is_empty() {
            return Err("there are more bytes after the end of the PSBT".into());
        }
        ends.truncate(psbt.inputs.len());
        Ok(Self { psbt, bytes, form, input_ends: ends })
    }

    /// The PSBT with `fields`, which come in the order of their inputs.
    pub fn with(&self, fields: Vec<Field>) -> Vec<u8> {
        let (mut bytes, mut copied) = (Vec::new(), 0);
        for Field { input, key, value } in fields {
            bytes.extend(&self.bytes[copied..self.input_ends[input]]);
            bytes.extend([key, value].iter().flat_map(serialize));
            copied = self.input_ends[input];
        }
        bytes.extend(&self.bytes[copied..]);
        bytes
    }

    /// Puts a PSBT into the form that this one had.
    pub fn in_same_form(&self, bytes: Vec<u8>) -> Vec<u8> {
        match self.form {
            Form::Binary => bytes,
            Form::Base64 => (Base64::encode_string(&bytes) + "\n").into(),
            Form::Hex => (hex::encode(bytes) + "\n").into(),
        }
    }
}

fn unwrap(contents: &[u8]) -> Option<(Form, Vec<u8>)> {
    if contents.starts_with(MAGIC) {
        return Some((Form::Binary, contents.into()));
    }
    let digits: String = text::decode(contents).split_whitespace().collect();
    let (form, bytes) = match hex::decode(&digits) {
        Ok(bytes) => (Form::Hex, bytes),
        Err(_) => (Form::Base64, text::from_base64(&digits)?),
    };
    bytes.starts_with(MAGIC).then_some((form, bytes))
}

/// A parsed field takes far more memory than its bytes. So do a map and a taproot tree's leaves.
fn check_field_count(mut maps: &[u8]) -> Result<(), String> {
    let weight = |key: &[u8], value: &[u8]| if key == [OUTPUT_TAP_TREE] { value.len() } else { 1 };
    let mut count = 0;
    while count <= MAX_FIELDS
        && read_map(&mut maps, |key, value| count += weight(key, value)).is_some()
    {
        count += 1;
    }
    if count > MAX_FIELDS {
        return Err(format!("a PSBT may have {MAX_FIELDS} fields"));
    }
    Ok(())
}

/// Passes over one map and its terminator.
fn read_map(rest: &mut &[u8], mut each: impl FnMut(&[u8], &[u8])) -> Option<()> {
    let mut item = || {
        let len = VarInt::consensus_decode(rest).ok()?.0;
        rest.split_off(..usize::try_from(len).ok()?)
    };
    loop {
        match item()? {
            [] => return Some(()),
            key => each(key, item()?),
        }
    }
}
