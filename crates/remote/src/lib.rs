//! Internal to Tailspool: the client of a server, and shipping.
