//! Variable-time arithmetic in class groups of imaginary quadratic orders.
