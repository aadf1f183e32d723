//! What a trace holds, as the executable works with it.

use cuvet_ledger::LaunchWindow;
use cuvet_ledger::event::{Event, Limitation};
use cuvet_wire::ProcessKey;

use crate::symbols::{Answer, Claim};

/// How the program was run.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Setting {
    pub command: Vec<String>,
    pub folder: String,
    pub cache: String,
    /// NVIDIA's driver; `None` for the simulated device.
    pub driver: Option<String>,
    pub profile: Option<String>,
    pub leaks: bool,
    /// The text of each suppressions file.
    pub suppressions: Vec<String>,
    /// Why the dynamic linker will not preload the agent into the program.
    pub not_loadable: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Exited(u8),
    Killed(i32),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Record {
    /// First, and only there.
    Start(Setting),
    Event(ProcessKey, Event),
    /// Before the record that needs it.
    Answer(Answer),
    /// Last.
    End(Ending),
    Remark(Remark),
}

/// What bears on the report and is no process's event.
#[derive(Clone, Debug, PartialEq)]
pub enum Remark {
    /// From `--kernel`; before any event.
    Pattern(String),
    /// Why a process that used CUDA, or may yet, was not heard.
    Unheard(String),
    Limitation(Limitation),
    /// From `--library` or `--user-code`; before any event.
    Claim(Claim),
    /// From `--launch-skip` and `--launch-count`; before any event.
    Window(LaunchWindow),
    /// From `--allow-no-cuda`.
    CudaOptional,
    /// From `--api-errors`; before any event.
    ApiErrors,
}
