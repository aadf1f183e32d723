//! The `cuvet` executable. Symbols and rendering happen here, so a finding outlives a crash.

mod analysis;
mod cache;
mod cc;
mod config;
mod demo;
mod dump;
mod embedded;
mod explain;
mod failure;
#[cfg(test)]
mod fuzz;
mod info;
mod kinds;
mod output;
mod printable;
mod render;
mod replay;
mod report;
mod run;
mod sanitizer;
mod shell;
mod size;
mod suppress;
mod symbols;
mod toolkit;
mod trace;
mod usage;
mod variants;

use std::ffi::{OsStr, OsString};
use std::io::Write;

use clap::{CommandFactory, Parser, Subcommand};

use failure::{COULD_NOT_CHECK, Failure};

/// GPU memory that explains its own faults
#[derive(Parser)]
#[command(name = "cuvet", version, after_help = sanitizer::HINT)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a CUDA program and name the cause of each memory fault
    Run(run::Arguments),
    /// Give the findings of a run recorded with `--trace`
    Report(report::Arguments),
    /// Say what a kind of finding means, and how it is usually fixed
    Explain(kinds::Arguments),
    /// Compile CUDA sources with clang, for a GPU or the simulated device
    Cc(cc::Arguments),
    /// Write a folder that CMake and Makefiles take for a CUDA toolkit
    Toolkit(toolkit::Arguments),
    /// What a toolkit's `bin/nvcc` runs
    #[command(hide = true)]
    Nvcc(toolkit::nvcc::Arguments),
    /// Run an allocation log through the library's pool, and say how much memory it needed
    Replay(replay::Arguments),
    /// Find the faults in five small programs, with no GPU and no compiler
    Demo,
    /// Say what cuvet can check on this machine's devices, or in a file
    Info(info::Arguments),
    /// Show the cache of compiled kernels and programs, or clear it
    Cache(cache::command::Arguments),
    /// Print the completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the manual page, for `man`
    Manual,
}

impl Command {
    /// Gives the exit status.
    fn execute(self, started_as: &OsStr) -> Result<u8, Failure> {
        match self {
            Command::Run(arguments) => run::execute(arguments),
            Command::Report(arguments) => report::execute(arguments),
            Command::Explain(arguments) => kinds::execute(arguments),
            Command::Cc(arguments) => cc::execute(arguments),
            Command::Toolkit(arguments) => toolkit::execute(arguments, started_as),
            Command::Nvcc(arguments) => toolkit::nvcc::execute(arguments),
            Command::Replay(arguments) => replay::execute(arguments),
            Command::Demo => demo::execute(),
            Command::Info(arguments) => info::execute(arguments),
            Command::Cache(arguments) => cache::command::execute(arguments),
            Command::Completions { shell } => shell::completions(shell, Cli::command()),
            Command::Manual => shell::manual(Cli::command()),
        }
    }
}

/// A command line, parsed.
enum Invocation {
    Command(Box<Command>),
    StandIn(Box<sanitizer::Arguments>),
}

impl Invocation {
    fn parse(words: Vec<OsString>, is_stand_in: bool) -> Result<Self, clap::Error> {
        if is_stand_in {
            Ok(Invocation::StandIn(sanitizer::parse(words)?.into()))
        } else {
            Ok(Invocation::Command(Cli::try_parse_from(words)?.command.into()))
        }
    }

    /// The words that the project's `cuvet.toml` puts before the user's own flags.
    fn project_words(&self) -> Result<Vec<OsString>, Failure> {
        let (config, verbosity, runs) = match self {
            Invocation::StandIn(it) => (&it.run.config, it.run.verbosity, true),
            Invocation::Command(command) => match &**command {
                Command::Run(it) => (&it.config, it.verbosity, true),
                Command::Report(it) => (&it.config, it.verbosity, false),
                _ => return Ok(Vec::new()),
            },
        };
        let Some(config) = config.read()? else { return Ok(Vec::new()) };
        let mut words = if runs { config.flags(run::Arguments::check_flags)? } else { Vec::new() };
        if !verbosity.quiet && !words.iter().any(|word| word == "--quiet" || word == "-q") {
            let path = printable::printable(&config.path.to_string_lossy());
            _ = writeln!(std::io::stderr(), "cuvet: using {path}");
        }
        words.extend(config.rules_and_paths()?);
        Ok(words)
    }
}

/// Runs a command line, whose first item is the executable's name, and gives its exit status.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    match parse_and_execute(arguments.into_iter().collect()) {
        Ok(outcome) => outcome.unwrap_or_else(|failure| failure.print()),
        Err(error) => {
            _ = error.print();
            if error.use_stderr() { COULD_NOT_CHECK } else { 0 }
        }
    }
}

fn parse_and_execute(mut words: Vec<OsString>) -> Result<Result<u8, Failure>, clap::Error> {
    let is_stand_in = sanitizer::is_meant(&words);
    let project_words = match Invocation::parse(words.clone(), is_stand_in)?.project_words() {
        Ok(project_words) => project_words,
        Err(failure) => return Ok(Err(failure)),
    };
    let first_flag = if is_stand_in { 1 } else { 2 };
    words.splice(first_flag..first_flag, project_words);
    Ok(match Invocation::parse(words.clone(), is_stand_in)? {
        Invocation::Command(command) => command.execute(&words[0]),
        Invocation::StandIn(arguments) => sanitizer::execute(*arguments),
    })
}
