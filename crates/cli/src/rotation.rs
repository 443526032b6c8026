//! The flags that limit text files, for `run --log-dir` and `ship --files`.

use tailspool_common::units::parse_size;
use tailspool_report::Rotation;

#[derive(clap::Args)]
#[command(next_help_heading = "Text files")]
pub struct RotationArgs {
    /// The number of text files to keep per stream, including the current one [default: 3]
    #[arg(long, value_name = "N", value_parser = parse_count)]
    max_files: Option<usize>,

    /// Start a new text file before the current one exceeds this size [default: 64MiB]
    #[arg(long, value_name = "SIZE", value_parser = parse_file_size)]
    max_file_size: Option<u64>,
}

impl RotationArgs {
    pub fn rotation(&self) -> Rotation {
        let default = Rotation::default();
        Rotation {
            max_files: self.max_files.unwrap_or(default.max_files),
            max_file_size: self.max_file_size.unwrap_or(default.max_file_size),
        }
    }

    pub fn given_flag(&self) -> Option<&'static str> {
        self.max_files.map(|_| "--max-files").or(self.max_file_size.map(|_| "--max-file-size"))
    }
}

fn parse_count(text: &str) -> Result<usize, &'static str> {
    text.parse().ok().filter(|&count| count > 0).ok_or("give a whole number, 1 or more")
}

fn parse_file_size(text: &str) -> Result<u64, String> {
    match parse_size(text)? {
        size @ Rotation::MIN_FILE_SIZE.. => Ok(size),
        _ => Err(format!("{text:?} is too small for the longest possible line: give 1MiB or more")),
    }
}
