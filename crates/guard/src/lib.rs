//! Internal to Tailspool: keeps huge tool output from flooding an agent, and loses none of it.
