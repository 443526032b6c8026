//! Internal to Tailspool: runs a child and records it.
