mod conformance;
mod cutting;
mod failing;
mod http;
mod official;
mod relaying;
mod rig;
mod tools;
