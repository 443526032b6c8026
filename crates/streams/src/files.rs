//! What somebody on this machine means by a file's path, as a filter of runs.

use std::path::{Component, Path, PathBuf};

use tailspool_catalog::RunFilter;
use tailspool_query::Result;

use crate::{Asking, Streams};

/// The filter of `asking`, for the runs that changed a file.
///
/// A path names the file that it leads to from here. If no run changed that, a relative path is taken as
/// relative to a repository: when no such file is here, or when this is a clone in which nothing has run.
pub fn choose_file(streams: &dyn Streams, asking: Asking<'_>, path: &Path) -> Result<RunFilter> {
    let has_runs = |narrowed: RunFilter| -> Result<bool> {
        let RunFilter { streams: globs, labels, .. } = asking.filter.clone();
        let filter = &RunFilter { streams: globs, labels, ..narrowed };
        Ok(!streams.runs(Asking { filter, ..asking })?.runs.is_empty())
    };
    let absolute = std::path::absolute(path).unwrap_or_else(|_| path.into());
    let real = resolved(&absolute);
    let mut spellings = vec![real.clone(), normalized(&absolute)];
    // A shell remembers the links through which it came here, and so may an agent.
    let shells = std::env::var_os("PWD").map(|dir| normalized(&Path::new(&dir).join(path)));
    spellings.extend(shells);
    spellings.retain(|spelling| resolved(spelling) == real);
    let here = with_files(asking.filter, &spellings);

    let is_within = |part: Component<'_>| matches!(part, Component::Normal(_) | Component::CurDir);
    let relative = normalized(path);
    if !relative.components().all(is_within)
        || has_runs(with_files(&RunFilter::default(), &spellings))?
    {
        return Ok(here);
    }
    if !real.exists() {
        return Ok(with_files(asking.filter, &[relative]));
    }
    if let Some(root) = real.ancestors().find(|dir| dir.join(".git").exists())
        && let Ok(within) = real.strip_prefix(root)
        && !has_runs(RunFilter { repo: Some(text(root)), ..RunFilter::default() })?
    {
        return Ok(with_files(asking.filter, &[within.into()]));
    }
    Ok(here)
}

fn with_files(filter: &RunFilter, spellings: &[PathBuf]) -> RunFilter {
    let mut files = Vec::from_iter(spellings.iter().map(|path| text(path)));
    files.dedup();
    let mut files = files.into_iter();
    RunFilter { file: files.next(), file_aliases: files.collect(), ..filter.clone() }
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

/// Without links, as far as it exists. A run may have deleted it.
fn resolved(path: &Path) -> PathBuf {
    let through = |existing: &Path| {
        Some(existing.canonicalize().ok()?.join(path.strip_prefix(existing).ok()?))
    };
    normalized(&path.ancestors().find_map(through).unwrap_or_else(|| path.into()))
}

/// Without `.`, and without any `..` that follows a name.
fn normalized(path: &Path) -> PathBuf {
    let mut parts = Vec::new();
    for part in path.components().filter(|&part| part != Component::CurDir) {
        match (part, parts.last()) {
            (Component::ParentDir, Some(Component::Normal(_))) => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    parts.into_iter().collect()
}
