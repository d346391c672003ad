//! Multiplicative-to-additive conversion from Joye-Libert, Paillier, oblivious transfer and class groups.
