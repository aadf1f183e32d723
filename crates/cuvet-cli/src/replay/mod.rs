//! `cuvet replay`: an allocation log through the library's pool.

mod csv_logs;
mod log;
mod play;
mod table;
mod totals;
mod trace_log;

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use cuvet::{Device, Select};

use crate::failure::{Context, Failure};
use crate::output::refuse_overwriting;
use crate::run::device::Choice;
use crate::trace;
use log::Log;
use play::Figures;

/// A log is read whole, and larger ones are refused.
const MAX_LOG_BYTES: u64 = 4 << 30;

#[derive(clap::Args)]
pub struct Arguments {
    /// A CSV of buffer lifetimes (id,lower,upper,size), RMM's CSV log, or a trace from `cuvet run`
    file: PathBuf,
    /// Where the pool's memory is; auto is a GPU if one can be used
    #[arg(long, value_enum, default_value = "auto")]
    device: Choice,
    /// The most physical memory that the pool may hold, such as 5800000000 or 6GiB
    #[arg(long, value_name = "BYTES", value_parser = crate::size::parse)]
    limit: Option<u64>,
    /// Write the figures to this file
    #[arg(long, value_name = "OUT")]
    json: Option<PathBuf>,
}

fn read_trace(bytes: &[u8]) -> Result<Log, String> {
    let (mut reader, mut gatherer) = (trace::Reader::new(bytes)?, trace_log::Gatherer::default());
    for record in &mut reader {
        if let trace::Record::Event(process, event) = record {
            gatherer.add(process, &event);
        }
    }
    let mut log = gatherer.finish();
    log.notes.extend(reader.cut);
    Ok(log)
}

fn read(path: &Path) -> Result<Log, Failure> {
    let (mut bytes, what) = (Vec::new(), format!("cannot read {}", path.display()));
    let file = File::open(path).context(&what)?;
    let stated = file.metadata().context(&what)?.len();
    if stated > MAX_LOG_BYTES
        || file.take(MAX_LOG_BYTES + 1).read_to_end(&mut bytes).context(&what)? as u64
            > MAX_LOG_BYTES
    {
        return Err(Failure::new(format!("{what}: it is larger than 4 GiB")));
    }
    let is_trace = bytes.starts_with(trace::MAGIC.as_bytes());
    let log = if is_trace { read_trace(&bytes) } else { csv_logs::read(&bytes) }.context(&what)?;
    if log.blocks == 0 {
        return Err(Failure::new(format!("{} has no allocation of device memory", path.display())));
    }
    Ok(log)
}

/// The summary names the device, so a replacement is never silent.
fn open(choice: Choice) -> cuvet::Result<Device> {
    match (
        choice,
        Device::open(if choice == Choice::Sim { Select::Simulated } else { Select::Gpu }),
    ) {
        (Choice::Auto, Err(cuvet::Error::NoGpu { .. })) => Device::open(Select::Simulated),
        (_, opened) => opened,
    }
}

fn summary(figures: &Figures) -> String {
    let Figures { allocations, device, peak_live, peak_reserved, remapped, .. } = figures;
    let ratio = match peak_live {
        0 => String::new(),
        _ => format!(" ({:.3} times peak live)", *peak_reserved as f64 / *peak_live as f64),
    };
    let notes: String = figures.notes.iter().map(|note| format!("note: {note}\n")).collect();
    format!(
        "device         {device}\n\
         allocations    {allocations}\n\
         peak live      {peak_live} bytes\n\
         peak reserved  {peak_reserved} bytes{ratio}\n\
         remapped       {remapped} bytes\n{notes}"
    )
}

/// Status 1 means that the log could not be played to its end.
pub fn execute(arguments: Arguments) -> Result<u8, Failure> {
    refuse_overwriting(&[&arguments.file], arguments.json.as_deref().into_iter())?;
    let log = read(&arguments.file)?;
    let device = open(arguments.device).context("cannot open the device")?;
    let pool = device.pool("replay").limit(arguments.limit.unwrap_or(u64::MAX)).build();
    let figures = play::play(log, &pool.context("cannot make the pool")?);
    if let Some(path) = &arguments.json {
        let what = format!("cannot write {}", path.display());
        fs::write(path, serde_json::to_string_pretty(&figures).context(&what)? + "\n")
            .context(what)?;
    }
    std::io::stdout()
        .write_all(summary(&figures).as_bytes())
        .context("cannot write the summary")?;
    figures.failure.map_or(Ok(0), |message| Err(Failure { status: 1, message }))
}
