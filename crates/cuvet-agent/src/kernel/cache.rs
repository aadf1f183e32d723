//! Results kept on disk between runs. A file appears whole or not at all, so runs may share them.

use std::fs::{DirBuilder, File};
use std::hash::Hash;
use std::io::{Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use crate::host::signals;

pub struct Cache {
    folder: Option<PathBuf>,
    /// Part of every key. The agent's path holds a hash of its contents, so a new cuvet reads
    /// nothing of an old one's.
    agent_path: String,
    is_simulated: bool,
}

impl Cache {
    pub fn new(root: Option<&Path>, agent_path: String, is_simulated: bool) -> Self {
        Self { folder: root.map(|root| root.join("kernels")), agent_path, is_simulated }
    }

    pub fn is_kept(&self) -> bool {
        self.folder.is_some()
    }

    /// What `make` gave for this key, in this run or an earlier one. Its errors are not kept.
    pub fn get_or_make<T: Serialize + DeserializeOwned, E>(
        &self,
        key: impl Hash,
        make: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        let Some(folder) = &self.folder else { return make() };
        let mut hasher = Xxh3::new();
        (&self.agent_path, self.is_simulated, key).hash(&mut hasher);
        let name = format!("{:032x}", hasher.digest128());
        if let Some(value) = load(&folder.join(&name)) {
            return Ok(value);
        }
        // The driver's compiler writes a cache of its own.
        signals::without_sigxfsz(|| {
            let value = make()?;
            // A cache that cannot be written only makes the next start slower.
            _ = store(folder, &name, &value);
            Ok(value)
        })
    }
}

fn load<T: DeserializeOwned>(path: &Path) -> Option<T> {
    let (mut file, mut bytes) = (File::open(path).ok()?, Vec::new());
    file.read_to_end(&mut bytes).ok()?;
    let (checksum, body) = bytes.split_first_chunk()?;
    if *checksum != xxh3_64(body).to_le_bytes() {
        return None;
    }
    // Eviction takes this for the time of last use.
    _ = file.set_modified(SystemTime::now());
    postcard::from_bytes(body).ok()
}

fn store(
    folder: &Path,
    name: &str,
    value: &impl Serialize,
) -> Result<(), Box<dyn std::error::Error>> {
    let body = postcard::to_stdvec(value)?;
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    // Named like an entry, so that it is evicted if the process dies here.
    let mut file = tempfile::Builder::new().prefix(&format!("{name}.")).tempfile_in(folder)?;
    file.write_all(&[&xxh3_64(&body).to_le_bytes()[..], &body].concat())?;
    Ok(file.persist(folder.join(name)).map(drop)?)
}
