//! Internal to Tailspool: turns bytes into masked, classified records.
