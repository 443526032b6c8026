//! Internal to Tailspool: HTTP, access and audit.
