//! Links the unwinder in, so that the binary needs no library but glibc. In a fully optimised build it
//! also puts the code of a run's start together; `scripts/link-order` says why.

fn main() {
    let variable = |name| std::env::var(name).unwrap_or_default();
    if variable("CARGO_CFG_TARGET_OS") == "linux" && variable("CARGO_CFG_TARGET_ENV") == "gnu" {
        println!("cargo::rustc-link-lib=static:-bundle,+whole-archive=gcc_eh");
        // Not every linker that a user may choose can read the script.
        let flags = variable("CARGO_ENCODED_RUSTFLAGS");
        let is_default_linker = variable("RUSTC_LINKER").is_empty() && !flags.contains("link");
        if variable("OPT_LEVEL") == "3" && is_default_linker {
            let script = variable("CARGO_MANIFEST_DIR") + "/link-order.ld";
            println!("cargo::rustc-link-arg-bins=-T{script}");
        }
    }
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-changed=link-order.ld");
}
