//! Keys, signatures and addresses in the forms that other programs read and write.
