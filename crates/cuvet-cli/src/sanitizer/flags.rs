//! compute-sanitizer's flags, with its defaults.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::error::{ContextKind, ErrorKind};
use clap::{CommandFactory, FromArgMatches, Parser, ValueEnum};

use super::{filter, ignored};
use crate::failure::Failure;
use crate::run;

pub const ORIGINAL: &str = "compute-sanitizer";

/// Checks a program as `cuvet run` does, with compute-sanitizer's flags, log and exit status
#[derive(Parser)]
#[command(name = "cuvet", version, args_override_self = true)]
#[group(skip)]
pub struct Arguments {
    /// `memcheck`; `initcheck` adds `--uninit`, and `racecheck` or `synccheck` adds `--races=kernels`
    #[arg(long, default_value = "memcheck")]
    tool: String,
    /// Also report buffers that are never freed
    #[arg(long, value_enum, ignore_case = true, default_value = "no")]
    pub leak_check: LeakCheck,
    /// The exit status when the program succeeds and errors are found
    #[arg(long, value_name = "STATUS", default_value = "0")]
    pub error_exitcode: u8,
    /// Write the log here, not to standard output; %p, %q{VARIABLE} and %% are expanded
    #[arg(long, value_name = "FILE")]
    pub log_file: Option<OsString>,
    /// The most findings in the log, or 0 for all
    #[arg(long, value_name = "NUMBER", default_value = "100")]
    pub print_limit: usize,
    /// The least severity in the log
    #[arg(long, value_enum, ignore_case = true, default_value = "warn")]
    pub print_level: Level,
    /// The start of each line of the log
    #[arg(long, value_name = "TEXT", default_value = "=========", allow_hyphen_values = true)]
    pub prefix: String,
    /// Which frames of each stack are in the log
    #[arg(long, value_enum, ignore_case = true, default_value = "yes")]
    pub show_backtrace: Backtrace,
    /// Log an error if the program fails
    #[arg(long, value_enum, ignore_case = true, default_value = "yes")]
    pub check_exit_code: Answer,
    /// Fail if the program never uses CUDA
    #[arg(long, value_enum, ignore_case = true, default_value = "yes")]
    require_cuda_init: Answer,
    /// The most frames of a host stack in the log, or 0 for all
    #[arg(long, value_name = "NUMBER", default_value = "0")]
    pub num_callers_host: usize,
    /// The most frames of a device stack in the log, or 0 for all
    #[arg(long, value_name = "NUMBER", default_value = "0")]
    pub num_callers_device: usize,
    /// Check only the kernels whose mangled names fit: kne=NAME, kns=PART or regex=EXPRESSION
    #[arg(long, value_name = "FILTER", value_parser = filter::parse)]
    kernel_name: Vec<String>,
    /// Leave out the kernels whose mangled names fit
    #[arg(long, value_name = "FILTER", value_parser = filter::parse)]
    kernel_name_exclude: Vec<String>,
    /// Any value but `no` adds `--races=streams`
    #[arg(long, value_enum, ignore_case = true, default_value = "no", value_name = "WHICH")]
    track_stream_ordered_races: StreamOrderedRaces,
    /// Whether the program's children are checked too
    #[arg(long, value_enum, ignore_case = true, default_value = "all", value_name = "WHICH")]
    target_processes: Processes,
    /// Any value but `no` adds `--api-errors`
    #[arg(long, value_enum, ignore_case = true, default_value = "no", value_name = "WHICH")]
    report_api_errors: ApiErrors,
    /// Leave out the uses of unwritten memory that this XML file lists
    #[arg(long, value_name = "FILE")]
    pub suppressions: Option<PathBuf>,
    /// Write a trace here for `cuvet report`, or with --xml the findings; expanded as --log-file is
    #[arg(long, value_name = "FILE")]
    pub save: Option<OsString>,
    /// Have --save write XML
    #[arg(long, requires = "save")]
    pub xml: bool,
    #[command(flatten, next_help_heading = "Flags of `cuvet run`")]
    pub run: run::Arguments,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Answer {
    Yes,
    No,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum LeakCheck {
    Full,
    No,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Level {
    #[value(aliases = ["info", "auto"])]
    Warn,
    #[value(alias = "fatal")]
    Error,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum StreamOrderedRaces {
    All,
    UseBeforeAlloc,
    UseAfterFree,
    No,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Processes {
    All,
    ApplicationOnly,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum ApiErrors {
    All,
    Extended,
    Explicit,
    No,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Backtrace {
    Yes,
    Host,
    Device,
    No,
}

pub fn parse(mut words: Vec<OsString>) -> Result<Arguments, clap::Error> {
    // Older scripts give this flag a value, which must not be run as the program.
    let is_old_form = |pair: &[OsString]| {
        pair[0] == "--force-blocking-launches" && (pair[1] == "yes" || pair[1] == "no")
    };
    if let Some(flag) = words.windows(2).position(is_old_form) {
        words.remove(flag + 1);
    }
    let matches = ignored::add_to(Arguments::command()).try_get_matches_from(words);
    matches.and_then(|matches| Arguments::from_arg_matches(&matches)).map_err(|error| {
        let unknown = error.get(ContextKind::InvalidArg).map(ToString::to_string);
        match unknown.filter(|_| error.kind() == ErrorKind::UnknownArgument) {
            Some(flag) => {
                let message = format!(
                    "cuvet lacks the flag {flag:?}; `cuvet --tool memcheck --help` lists those of \
                     {ORIGINAL}'s that it has\n"
                );
                clap::Error::raw(ErrorKind::UnknownArgument, message)
            }
            None => error,
        }
    })
}

impl Arguments {
    pub fn is_racecheck(&self) -> bool {
        self.tool.eq_ignore_ascii_case("racecheck")
    }

    /// Sets the flags of `cuvet run` that these stand for.
    pub fn translate(&mut self) -> Result<(), Failure> {
        match &*self.tool.to_lowercase() {
            "memcheck" => {}
            "initcheck" => self.run.uninit = true,
            "racecheck" | "synccheck" => self.run.add_races(run::Races::Kernels),
            _ => {
                let reason = "it has memcheck, initcheck, racecheck and synccheck";
                return Err(Failure::new(format!("cuvet lacks `--tool {}`: {reason}", self.tool)));
            }
        }
        self.run.leaks |= self.leak_check == LeakCheck::Full;
        self.run.api_errors |= self.report_api_errors != ApiErrors::No;
        self.run.allow_no_cuda |= self.require_cuda_init == Answer::No;
        // A log on standard output would otherwise be read beside a second report.
        self.run.is_silent = self.log_file.is_none();
        if self.track_stream_ordered_races != StreamOrderedRaces::No {
            self.run.add_races(run::Races::Streams);
        }
        self.run.is_first_process_only = self.target_processes == Processes::ApplicationOnly;
        self.run.kernel.extend(filter::pattern(&self.kernel_name));
        self.run.skip_kernel.extend(filter::pattern(&self.kernel_name_exclude));
        Ok(())
    }
}
