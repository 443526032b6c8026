//! Internal to Tailspool: bytes in, masked bytes out.
