//! What the command's adapters read: Bitcoin, Ethereum, SSH and X.509.

#![no_main]

use quorate_cli::fuzzing::{Reader, readers};
use quorate_fuzz::Decoder;

quorate_fuzz::target!(|| readers().map(decoder).collect());

fn decoder(reader: &Reader) -> Decoder {
    let decoder = Decoder::new(reader.name, reader.seeds, reader.read);
    // The `bitcoin` crate makes room for the 4,000,000 items that a witness may claim before it
    // reads any: 16 MB, which it may then copy into twice as much.
    if reader.name == "PSBT" { decoder.with_heap_limit(64 << 20) } else { decoder }
}
