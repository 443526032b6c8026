//! Whether two spellings name one file. The disk is not asked: it may be another machine's.

/// Without `.`, `..` and repeated slashes, and from `directory` if it is relative.
pub(crate) fn normalized(directory: Option<&str>, path: &str) -> String {
    let directory = directory.filter(|_| !path.starts_with('/')).unwrap_or_default();
    let mut parts = Vec::new();
    for part in directory.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    let root = if directory.starts_with('/') || path.starts_with('/') { "/" } else { "" };
    format!("{root}{}", parts.join("/"))
}

/// Both are normalized. A relative path stands for any that ends in it.
pub(crate) fn may_be_same(one: &str, other: &str) -> bool {
    let ends_in = |path: &str, end: &str| {
        !end.starts_with('/') && path.strip_suffix(end).is_some_and(|rest| rest.ends_with('/'))
    };
    one == other || ends_in(one, other) || ends_in(other, one)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_known_however_it_is_spelled() {
        let stored = normalized(Some("/work/shop/tests"), "../src//./cart.rs");
        assert_eq!(stored, "/work/shop/src/cart.rs");
        let is_it = |path| may_be_same(&stored, &normalized(None, path));
        for path in
            ["cart.rs", "./src/cart.rs", "../shop/src/cart.rs", "/work/x/../shop/src/cart.rs"]
        {
            assert!(is_it(path), "{path}");
        }
        for path in
            ["art.rs", "lib/cart.rs", "/src/cart.rs", "/other/work/shop/src/cart.rs", ".", "src"]
        {
            assert!(!is_it(path), "{path}");
        }
        assert!(may_be_same(&normalized(None, "./src/cart.rs"), &stored));
    }
}
