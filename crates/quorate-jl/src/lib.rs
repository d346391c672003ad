//! The Joye-Libert cryptosystem: keys, encryption, commitments and proofs.
