//! The names of one stream's text files. Nothing else in their directory is ever touched.

use std::io;
use std::path::{Path, PathBuf};

use jiff::civil::Date;
use tailspool_journal::StreamName;

/// They sort in the order of their records.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct FileId {
    pub date: Date,
    pub part: Part,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Part {
    /// It filled up, and was renamed.
    Full(u32),
    Latest,
}

impl FileId {
    pub fn latest(date: Date) -> Self {
        Self { date, part: Part::Latest }
    }
}

pub(super) struct Names {
    pub dir: PathBuf,
    pub stream: StreamName,
}

impl Names {
    pub fn path(&self, file: FileId) -> PathBuf {
        self.dir.join(self.name(file))
    }

    pub fn bookmark(&self) -> PathBuf {
        self.dir.join(format!(".{}.tailspool", self.stream))
    }

    /// The oldest first. Links and directories are not ours, whatever their names.
    pub fn list(&self) -> io::Result<Vec<FileId>> {
        let mut files = Vec::new();
        for entry in fs_err::read_dir(&self.dir)? {
            let entry = entry?;
            let file = entry.file_name().to_str().and_then(|name| self.parse(name));
            files.extend(file.filter(|_| entry.file_type().is_ok_and(|kind| kind.is_file())));
        }
        files.sort();
        Ok(files)
    }

    fn name(&self, FileId { date, part }: FileId) -> String {
        match part {
            Part::Full(number) => format!("{}.{date}.{number:03}.log", self.stream),
            Part::Latest => format!("{}.{date}.log", self.stream),
        }
    }

    fn parse(&self, name: &str) -> Option<FileId> {
        let middle = name.strip_prefix(self.stream.as_str())?.strip_prefix('.')?;
        let middle = middle.strip_suffix(".log")?;
        let file = match middle.split_once('.') {
            Some((date, number)) => {
                FileId { date: date.parse().ok()?, part: Part::Full(number.parse().ok()?) }
            }
            None => FileId::latest(middle.parse().ok()?),
        };
        (self.name(file) == name).then_some(file)
    }
}

/// Opens or creates a private, regular file. The directory may be one that an agent can write, so a
/// link is not followed and a pipe is not waited for.
pub(super) fn open_regular(path: &Path, append: bool) -> io::Result<fs_err::File> {
    use fs_err::os::unix::fs::OpenOptionsExt;
    use rustix::fs::OFlags;

    if path.symlink_metadata().is_ok_and(|found| !found.is_file()) {
        let path = path.display();
        return Err(io::Error::other(format!("{path} is not a regular file; move it away")));
    }
    let flags = (OFlags::NOFOLLOW | OFlags::NONBLOCK).bits().cast_signed();
    let mut options = fs_err::OpenOptions::new();
    options.read(true).write(true).append(append).create(true);
    options.mode(0o600).custom_flags(flags).open(path)
}
