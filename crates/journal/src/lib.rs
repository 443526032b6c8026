//! Internal to Tailspool: records, blocks, segments, retention and recovery.
