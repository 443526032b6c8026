//! The flags and settings that say what is masked, wherever we record.
//!
//! No message here ever quotes a secret: it names the variable or the file.

mod secret_file;

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use clap::{Args, ValueHint};
use tailspool_mask::{Rules, Unmaskable};

use self::secret_file::SecretFile;
use crate::config::{Config, MaskConfig};
use crate::output::{Usage, notice};

#[derive(Args, Default)]
#[command(next_help_heading = "Masking")]
pub struct MaskArgs {
    /// Also mask this environment variable's value, including encoded forms of it; can be repeated
    #[arg(long, value_name = "NAME")]
    secret_env: Vec<String>,

    /// Also mask the secrets in this file, which is read again when it changes; can be repeated
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    secret_file: Vec<PathBuf>,

    /// Do not mask secrets
    #[arg(long, conflicts_with_all = ["secret_env", "secret_file"])]
    no_mask: bool,

    /// Those that the command itself was given, such as a webhook's URL.
    #[arg(skip)]
    pub own_secrets: Vec<String>,
}

impl MaskArgs {
    /// As if each variable had been given with `--secret-env`.
    pub fn add_secret_env(&mut self, names: Vec<String>) {
        self.secret_env.extend(names);
    }

    pub fn is_off(&self) -> bool {
        self.no_mask
    }

    /// Whether the user has named a secret, or given a pattern.
    pub fn names_secrets(&self, config: &MaskConfig) -> bool {
        let flags = self.secret_env.len() + self.secret_file.len();
        let keys = config.patterns.len() + config.secret_env.len() + config.secret_files.len();
        !self.no_mask && flags + keys > 0
    }

    pub fn rules(&self, config: &Config) -> Result<Arc<Rules>> {
        self.own_rules(&config.mask).map(Arc::new)
    }

    pub fn own_rules(&self, config: &MaskConfig) -> Result<Rules> {
        if self.no_mask {
            return Ok(Rules::none());
        }
        let mut rules = Rules::builtin();
        let wrong = |key, error| Usage(format!("config key mask.{key}: {error}"));
        for pattern in &config.patterns {
            rules.add_pattern(pattern).map_err(|error| wrong("patterns", error))?;
        }
        for exception in &config.exceptions {
            rules.add_exception(exception).map_err(|error| wrong("exceptions", error))?;
        }

        for secret in &self.own_secrets {
            // One that is too short to be masked is too short to be a secret.
            let _ = rules.add_secret(secret.as_bytes());
        }
        // A child inherits our environment, and a pipe's writer most likely shares it.
        for (name, value) in std::env::vars_os() {
            rules.add_variable(name.as_bytes(), value.as_bytes());
        }
        for name in &self.secret_env {
            if !add_named_variable(&mut rules, name)? {
                // The name is not shown unless it looks like one: `--secret-env $KEY` is a likely slip.
                let is_plain = name
                    .bytes()
                    .all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_');
                let shown = if is_plain { rules.mask_str(name) } else { "that variable".into() };
                notice(format_args!(
                    "--secret-env: {shown} is not set, so nothing is masked for it; give a name, without `$`"
                ));
            }
        }
        // The config file serves many runs, and not each has all of its variables.
        for name in &config.secret_env {
            add_named_variable(&mut rules, name)?;
        }
        for path in self.secret_file.iter().chain(&config.secret_files) {
            SecretFile::add_to(&mut rules, path)?;
        }
        Ok(rules)
    }
}

/// Says whether the variable is set.
fn add_named_variable(rules: &mut Rules, name: &str) -> Result<bool> {
    if name.is_empty() || name.contains(['=', '\0']) {
        let advice = "--secret-env takes a variable's name alone, as in `--secret-env API_KEY`";
        return Err(Usage(advice.into()).into());
    }
    let Some(value) = std::env::var_os(name) else { return Ok(false) };
    match rules.add_secret(value.as_bytes()) {
        Ok(()) => {}
        Err(why @ Unmaskable::Crowded) => return Err(Usage(format!("{name}: {why}")).into()),
        Err(why) => notice(format_args!("the value of {name} will not be masked: {why}")),
    }
    Ok(true)
}
