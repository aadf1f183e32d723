//! The runtime's headers, which the executable carries.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::open_libraries::Folders;
use crate::cache;
use crate::failure::{Context, Failure};

/// Each header's name and text. The build script lists `cuvet-runtime/include`.
const HEADERS: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/headers.rs"));

/// Names that programs include for something that one of our headers has, and that header.
#[rustfmt::skip]
const ALIASES: &[(&str, &[&str])] = &[
    ("cuda_runtime.h", &[
        "builtin_types.h", "common_functions.h", "cuda_device_runtime_api.h", "cuda_profiler_api.h",
        "device_atomic_functions.h", "device_double_functions.h", "device_functions.h",
        "device_launch_parameters.h", "device_types.h", "driver_functions.h", "driver_types.h",
        "host_defines.h", "math_functions.h", "sm_20_atomic_functions.h", "sm_20_intrinsics.h",
        "sm_30_intrinsics.h", "sm_32_intrinsics.h", "sm_35_intrinsics.h", "sm_60_atomic_functions.h",
        "vector_functions.h", "vector_types.h", "channel_descriptor.h", "texture_types.h",
        "texture_indirect_functions.h", "sm_61_intrinsics.h", "host_config.h", "library_types.h",
        "surface_types.h", "surface_indirect_functions.h",
    ]),
    ("cuvet/collectives.h", &["cooperative_groups/reduce.h", "cooperative_groups/scan.h"]),
];

/// Every header's name and text.
pub fn all() -> Vec<(&'static str, String)> {
    let own = HEADERS.iter().map(|&(name, text)| (name, text.to_owned()));
    let aliases = ALIASES.iter().flat_map(|(header, aliases)| {
        aliases.iter().map(move |&alias| (alias, format!("#include <{header}>\n")))
    });
    own.chain(aliases).collect()
}

/// Puts the headers in the cache, in a folder named after their contents, and gives that folder.
pub fn install() -> Result<PathBuf, Failure> {
    let headers = all();
    let folder = cache::entry("headers", &cache::digest(&headers))?;
    for (name, text) in headers {
        cache::install(&folder.join(name), text.as_bytes())?;
    }
    Ok(folder)
}

/// A folder in the cache with only these libraries. Their own may hold a whole toolkit's headers.
pub fn gather(libraries: &Folders) -> Result<PathBuf, Failure> {
    // Reports tell a library's lines from the user's by a path such as `/include/thrust/`.
    let folder = cache::entry("headers", &cache::digest(libraries))?.join("include");
    link_into(&folder, libraries).context(cache::unwritable(&folder))?;
    Ok(folder)
}

pub fn link_into(folder: &Path, libraries: &Folders) -> std::io::Result<()> {
    std::fs::create_dir_all(folder)?;
    for (name, path) in libraries {
        match std::os::unix::fs::symlink(path, folder.join(name)) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            result => result?,
        }
    }
    Ok(())
}
