//! Internal to Tailspool: the protobuf messages of OpenShell and OTLP, to and from records.

pub mod openshell;
