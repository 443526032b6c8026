//! Generates the messages and services from `proto/`, with no `protoc`.

use protox::prost::Message;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto");
    let descriptors = protox::compile(["openshell.proto"], ["proto"])?;
    let out = std::path::PathBuf::from(std::env::var("OUT_DIR")?);
    std::fs::write(out.join("openshell.bin"), descriptors.encode_to_vec())?;
    // Sorted maps, so that a message has one encoding.
    let builder = tonic_prost_build::configure().btree_map(".");
    builder.build_transport(false).generate_default_stubs(true).compile_fds(descriptors)?;
    Ok(())
}
