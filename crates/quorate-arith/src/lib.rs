//! Constant-time modular arithmetic at RSA sizes.
