//! Chooses between the GPU and the simulated device, without the cost of starting CUDA.

use std::ffi::{CStr, OsStr};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use cuvet_driver::{DEFAULT_LIBRARY, Library};
use cuvet_wire::{DRIVER_VARIABLE, GPU_PROFILE_VARIABLE};

use crate::failure::{Context, Failure};

/// One of these exists where there is a GPU: on Linux, under WSL, and on Jetsons new and old.
const DEVICE_FILES: [&str; 4] =
    ["/dev/nvidiactl", "/dev/dxg", "/dev/nvgpu", "/dev/nvhost-ctrl-gpu"];

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Choice {
    Auto,
    Gpu,
    Sim,
}

#[derive(clap::Args)]
pub struct DeviceFlags {
    /// Where to run; `auto` takes the GPU when there is one
    #[arg(long, value_enum, default_value = "auto")]
    device: Choice,
    /// Give the simulated device, or with `--device gpu` the GPU, another device's attributes and rules: a name or a file
    #[arg(long = "as", value_name = "PROFILE")]
    pub profile: Option<String>,
    /// Choose the order in which the simulated device runs work
    #[arg(long, value_name = "NUMBER")]
    seed: Option<u64>,
}

pub enum Device {
    Gpu { driver: PathBuf, profile: Option<String> },
    Simulated { profile: Option<String>, seed: Option<u64> },
}

impl Device {
    pub fn choose(arguments: &DeviceFlags, is_quiet: bool) -> Result<Self, Failure> {
        let (mut profile, seed) = (arguments.profile.clone(), arguments.seed);
        if let Some(name) = &mut profile {
            cuvet_sim::check_profile(name).map_err(Failure::new)?;
            // The program may change its working folder.
            if !cuvet_sim::profile_names().contains(&name.as_str()) {
                let path = std::path::absolute(&name).context(format!("cannot find {name}"))?;
                *name = path.to_string_lossy().into_owned();
            }
        }
        let simulated_flag = profile.as_ref().map(|_| "--as").or(seed.map(|_| "--seed"));
        let simulated = Device::Simulated { profile: profile.clone(), seed };
        let (device, announcement) = match (arguments.device, simulated_flag) {
            (Choice::Sim, _) => return Ok(simulated),
            (Choice::Gpu, _) if seed.is_some() => {
                return Err(Failure::new("--seed is for the simulated device, not a GPU"));
            }
            (Choice::Gpu, _) => {
                return find_driver().map(|driver| Device::Gpu { driver, profile }).map_err(
                    |why| Failure::new(format!("{why}; `--device sim` runs without a GPU")),
                );
            }
            (Choice::Auto, Some(flag)) => (simulated, format!("the simulated device, for {flag}")),
            (Choice::Auto, None) => match has_gpu().and_then(|()| find_driver()) {
                Ok(driver) => (Device::Gpu { driver, profile }, "the GPU".to_owned()),
                Err(why) => (simulated, format!("the simulated device ({why})")),
            },
        };
        if !is_quiet {
            _ = writeln!(std::io::stderr(), "cuvet: using {announcement}");
        }
        Ok(device)
    }

    pub fn driver(&self) -> Option<&Path> {
        match self {
            Device::Gpu { driver, .. } => Some(driver),
            Device::Simulated { .. } => None,
        }
    }

    /// Tells the agent.
    pub fn configure(&self, command: &mut Command) {
        command.env(DRIVER_VARIABLE, self.driver().unwrap_or(Path::new("sim")));
        command.env_remove(GPU_PROFILE_VARIABLE);
        match self {
            Device::Gpu { profile, .. } => {
                command.envs(profile.iter().map(|profile| (GPU_PROFILE_VARIABLE, profile)));
            }
            Device::Simulated { profile, seed } => {
                command.envs(profile.iter().map(|profile| ("CUVET_SIM_PROFILE", profile)));
                command.envs(seed.iter().map(|seed| ("CUVET_SIM_SEED", seed.to_string())));
            }
        }
    }
}

pub fn has_gpu() -> Result<(), String> {
    if !DEVICE_FILES.iter().any(|file| Path::new(file).exists()) {
        return Err("no GPU found".to_owned());
    }
    match std::env::var("CUDA_VISIBLE_DEVICES").as_deref() {
        Ok("" | "-1") => Err("CUDA_VISIBLE_DEVICES hides every GPU".to_owned()),
        _ => Ok(()),
    }
}

/// The file that the dynamic linker would give the program.
pub fn find_driver() -> Result<PathBuf, String> {
    let library = Library::open(DEFAULT_LIBRARY).map_err(|error| error.to_string())?;
    if library.symbol("cuvetRuntimeCall").is_some() {
        return Err("cuvet is already checking this process".to_owned());
    }
    let function = library.symbol("cuInit").ok_or(format!("{DEFAULT_LIBRARY} lacks cuInit"))?;
    // SAFETY: all zeros is a valid `Dl_info`, and when `dladdr` succeeds it has set `dli_fname`
    // to a C string that lives as long as the library, which is never unloaded.
    let path = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(function, &mut info) != 0).then(|| CStr::from_ptr(info.dli_fname))
    };
    let path = Path::new(OsStr::from_bytes(path.unwrap_or_default().to_bytes()));
    path.canonicalize().map_err(|error| format!("cannot find {DEFAULT_LIBRARY}: {error}"))
}
