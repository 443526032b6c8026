//! Where the binary under test and the project's files are.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::LazyLock;
use std::{env, fs};

/// The `tailspool` that cargo names, or else the one that was built with the running test.
pub fn binary() -> &'static str {
    static BINARY: LazyLock<String> = LazyLock::new(|| {
        env::var("CARGO_BIN_EXE_tailspool").unwrap_or_else(|_| {
            let test = env::current_exe().unwrap();
            let mut candidates = test.ancestors().map(|dir| dir.join("tailspool"));
            let built = candidates.find(|path| path.is_file());
            built.expect("a built `tailspool` binary").display().to_string()
        })
    });
    &BINARY
}

/// The absolute form of a path from the project's root.
pub fn project_path(path: &str) -> String {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap();
    root.join(path).display().to_string()
}

/// A file under `tests/support`.
pub fn support_file(name: &str) -> String {
    project_path(&format!("tests/support/{name}"))
}

pub fn make_executable(path: &Path) {
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}
