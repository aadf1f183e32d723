//! `cuvet run`.

mod arguments;
mod asleep;
pub mod device;
mod dumps;
mod hazards;
mod inquiry;
mod jumps;
mod newer;
mod program;
mod progress;
mod session;
mod signals;
mod strangers;
mod survivors;
mod watch;

use std::path::Path;

use cuvet_ledger::LaunchWindow;
use cuvet_wire::{
    Collector, INSTRUMENT_VARIABLE, KERNELS_VARIABLE, KEY_VARIABLE, SKIPPED_KERNELS_VARIABLE,
};

use crate::analysis::Analysis;
use crate::cache;
use crate::failure::{Context, Failure};
use crate::output::{self, Outcome, summary};
use crate::render::Printer;
use crate::suppress::Suppressions;
use crate::trace::{self, Ending, Record, Remark, Setting};
use arguments::Instrumenter;
pub use arguments::{Arguments, Races};
use device::Device;
use dumps::Dumps;
use inquiry::Inquiries;
use program::Program;
use session::Session;
use signals::Forwarding;
use watch::Recorder;

pub fn execute(arguments: Arguments) -> Result<u8, Failure> {
    let files = arguments.create_reports(&[])?;
    let (analysis, outcome) = check(&arguments).inspect_err(|it| files.write_failure(it))?;
    files.write(&analysis, &outcome)?;
    Ok(match (outcome.status, outcome.ending) {
        (None, Some(Ending::Killed(signal))) => signals::die_of(signal),
        (None, Some(Ending::Exited(status))) => status,
        (status, _) => status.unwrap_or_default(),
    })
}

/// Runs the program to its end, printing its findings and the summary.
pub fn check(arguments: &Arguments) -> Result<(Analysis, Outcome), Failure> {
    signals::survive_file_size_limit();
    let texts = arguments.suppress.texts()?;
    let suppressions = Suppressions::from_texts(&texts)?;
    let device = Device::choose(&arguments.device, arguments.verbosity.quiet)?;
    if arguments.instrument == Instrumenter::Sass && device.driver().is_none() {
        return Err(Failure::new(
            "--instrument sass needs a GPU: the simulated device runs only PTX",
        ));
    }
    let program = Program::new(&arguments.command, &device)?;

    let text = |path: &Path| path.to_string_lossy().into_owned();
    let setting = Setting {
        command: arguments.command.iter().map(|word| text(word.as_ref())).collect(),
        folder: text(&std::env::current_dir().unwrap_or_default()),
        cache: text(&cache::root()?),
        driver: device.driver().map(text),
        profile: arguments.device.profile.clone(),
        leaks: arguments.leaks,
        suppressions: texts,
        not_loadable: program.not_loadable.map(str::to_owned),
    };
    let trace = arguments.trace.as_deref().map(|path| trace::Writer::create(path, &setting));
    let trace = trace.transpose()?;
    let printer = if arguments.is_silent {
        Printer::new(Box::new(std::io::sink()), false, arguments.verbosity)
    } else {
        Printer::stderr(arguments.verbosity)
    };
    let mut analysis = Analysis::new(setting, suppressions, true, printer);
    analysis.usage = (arguments.reports.show_usage() || trace.is_some()).then(Default::default);
    let mut recorder = Recorder::new(analysis, trace);
    let window = LaunchWindow { skip: arguments.launch_skip, count: arguments.launch_count };
    if window != LaunchWindow::default() {
        recorder.note(Remark::Window(window));
    }
    if arguments.allow_no_cuda {
        recorder.note(Remark::CudaOptional);
    }
    if arguments.api_errors {
        recorder.note(Remark::ApiErrors);
    }
    arguments.ownership.claims().for_each(|claim| recorder.note(Remark::Claim(claim)));
    for pattern in &arguments.kernel {
        recorder.note(Remark::Pattern(pattern.clone()));
    }

    // Made first and dropped last, so that no signal keeps the folders from being removed.
    let forwarding = Forwarding::install();
    let session = Session::in_memory()?;
    let mut collector = Collector::new(session.path()).context("cannot start the session")?;
    collector.stops_at_errors = arguments.stop;
    let mut command = program.command(&device, session.path())?;
    hazards::configure(&mut command, arguments.uninit, arguments.races)?;
    command.env(KEY_VARIABLE, collector.address().key());
    command.env(KERNELS_VARIABLE, arguments.kernel.join("\n"));
    command.env(SKIPPED_KERNELS_VARIABLE, arguments.skip_kernel.join("\n"));
    let instrumenter =
        clap::ValueEnum::to_possible_value(&arguments.instrument).unwrap_or_default();
    command.env(INSTRUMENT_VARIABLE, instrumenter.get_name());
    let dumps = if device.driver().is_some() { Dumps::arm(&mut command)? } else { None };
    let inquiries = Inquiries::listen(session.path());
    let child = program.spawn(command)?;
    if arguments.is_first_process_only {
        recorder.only_pid = Some(child.id());
    }
    let ending = watch::watch(
        child,
        session.path(),
        &forwarding,
        &mut collector,
        &inquiries,
        dumps,
        &mut recorder,
    )
    .context("lost contact with the program")?;

    let Recorder { mut analysis, mut trace, .. } = recorder;
    let trouble = trace.as_ref().and_then(|trace| trace.check().err()).map(|it| it.message);
    let outcome = output::conclude(&mut analysis, Some(ending), Vec::from_iter(trouble));
    if let Some(trace) = trace.as_mut().filter(|trace| trace.check().is_ok()) {
        trace.stage(&Record::End(ending));
        trace.commit(analysis.symbols.take_fresh());
        trace.flush();
        trace.check().unwrap_or_else(|failure| _ = failure.print());
    }
    summary::print(&mut analysis, &outcome);
    cache::trim();
    Ok((analysis, outcome))
}
