//! `cuvet.toml`: a project's flags, suppressions and library paths, turned into a command line.

use std::ffi::OsString;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml::Spanned;

use crate::failure::{Context, Failure};
use crate::suppress;

const NAME: &str = "cuvet.toml";
const VERSION: u32 = 1;
const MAX_SIZE: u64 = 1 << 20;

#[derive(clap::Args)]
pub struct ConfigFlags {
    /// Read the project's settings from this file, not from the nearest cuvet.toml
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Read no cuvet.toml
    #[arg(long, conflicts_with = "config")]
    no_config: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Settings {
    flags: Vec<Spanned<String>>,
    suppress: Vec<Spanned<String>>,
    suppress_rules: Vec<Spanned<String>>,
    library: Vec<Spanned<String>>,
    user_code: Vec<Spanned<String>>,
    #[serde(rename = "version")]
    _version: Option<u32>,
}

/// Read first, since a later version may have other keys.
#[derive(Deserialize)]
struct Header {
    version: Option<Spanned<u32>>,
}

pub struct Config {
    pub path: PathBuf,
    text: String,
    settings: Settings,
}

impl ConfigFlags {
    /// The file that applies, if any does.
    pub fn path(&self) -> Option<PathBuf> {
        if self.no_config { None } else { self.config.clone().or_else(nearest) }
    }

    pub fn read(&self) -> Result<Option<Config>, Failure> {
        self.path().map(Config::read).transpose()
    }

    pub fn are_given(&self) -> bool {
        self.no_config || self.config.is_some()
    }
}

/// Looks upwards as far as the root of a repository, but not into a folder such as `/tmp`, where
/// anyone may have left one.
fn nearest() -> Option<PathBuf> {
    let working = std::env::current_dir().ok()?;
    for folder in working.ancestors() {
        if folder != working && folder.metadata().is_ok_and(|it| it.mode() & 0o1002 == 0o1002) {
            break;
        }
        // A broken link is a mistake to name, and not the absence of a file.
        if folder.join(NAME).symlink_metadata().is_ok() {
            return Some(folder.join(NAME));
        }
        if folder.join(".git").exists() {
            break;
        }
    }
    None
}

impl Config {
    fn read(path: PathBuf) -> Result<Self, Failure> {
        let (mut bytes, name) = (Vec::new(), path.display());
        std::fs::File::open(&path)
            .and_then(|file| file.take(MAX_SIZE + 1).read_to_end(&mut bytes))
            .context(format!("cannot read {name}"))?;
        if bytes.len() as u64 > MAX_SIZE {
            return Err(Failure::new(format!("{name}: this file may be at most 1 MiB")));
        }
        if bytes.contains(&0) {
            return Err(Failure::new(format!(
                "{name}:1: this is UTF-16 or not text; save it as UTF-8"
            )));
        }
        let valid = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        let text = valid.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        let mut config = Self { path, text, settings: Settings::default() };
        if valid.len() < bytes.len() {
            return Err(
                config.failure(config.text.len(), "this line is not UTF-8; save the file so")
            );
        }
        if let Some(version) = config.parse::<Header>()?.version
            && *version.get_ref() != VERSION
        {
            let message = format!("this cuvet reads version {VERSION}, not {}", version.get_ref());
            return Err(config.failure(version.span().start, &message));
        }
        config.settings = config.parse()?;
        Ok(config)
    }

    fn parse<T: serde::de::DeserializeOwned>(&self) -> Result<T, Failure> {
        toml::from_str(&self.text).map_err(|error| {
            let message = (error.message().replace("expected u32", "expected a whole number"))
                .replace("expected a sequence", r#"expected a list, such as ["one", "two"]"#);
            self.failure(error.span().map_or(0, |it| it.start), &message)
        })
    }

    fn failure(&self, offset: usize, message: &str) -> Failure {
        let line = 1 + self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
        Failure::new(format!("{}:{line}: {message}", self.path.display()))
    }

    /// The file's `flags`. `check` says what is wrong with a list of flags.
    pub fn flags(
        &self,
        check: impl Fn(&[OsString]) -> Result<(), String>,
    ) -> Result<Vec<OsString>, Failure> {
        let flags = &self.settings.flags;
        let words: Vec<_> = flags.iter().map(|flag| OsString::from(flag.get_ref())).collect();
        let Err(mut message) = check(&words) else { return Ok(words) };
        // A flag is one word or two, so the fault is where neither extends what is right so far.
        let mut right = 0;
        while let Some(end) =
            (right + 1..words.len()).take(2).find(|&end| check(&words[..end]).is_ok())
        {
            right = end;
        }
        let flag = flags.get(right);
        if flag.is_some_and(|it| it.get_ref().split('=').take(1).any(|name| name.contains(' '))) {
            message += "; each word must be a string of its own";
        }
        Err(self.failure(flag.map_or(0, |flag| flag.span().start), &message))
    }

    /// The file's suppressions and paths, as flags. A relative path starts at the file's folder.
    pub fn rules_and_paths(&self) -> Result<Vec<OsString>, Failure> {
        let Settings { suppress, suppress_rules, library, user_code, .. } = &self.settings;
        let file = std::path::absolute(&self.path).context(self.path.display())?;
        for path in suppress.iter().chain(library).chain(user_code) {
            let message = match path.get_ref().as_str() {
                "" => "the path is empty",
                text if text.starts_with("~/") => "`~` is not expanded here; give the whole path",
                _ => continue,
            };
            return Err(self.failure(path.span().start, message));
        }
        let mut words = Vec::new();
        for name in suppress {
            let path = file.with_file_name(name.get_ref());
            suppress::read(&path).map_err(|it| self.failure(name.span().start, &it.message))?;
            words.extend(["--suppress".into(), path.into()]);
        }
        for rule in suppress_rules {
            let text = suppress::checked_rule(rule.get_ref())
                .map_err(|message| self.failure(rule.span().start, &message))?;
            words.extend(["--suppress-rule".into(), text.into()]);
        }
        for (flag, paths) in [("--library", library), ("--user-code", user_code)] {
            for path in paths.iter().map(Spanned::get_ref) {
                let base = if path.starts_with('*') { Path::new("") } else { &file };
                words.extend([flag.into(), base.with_file_name(path).into()]);
            }
        }
        Ok(words)
    }
}
