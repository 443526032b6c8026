//! Internal to Tailspool: the protobuf messages of OpenShell, to and from records.

pub mod openshell;
