//! Has the driver write a light core dump when a kernel faults, and picks it up.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use cuvet_ledger::Limitation;
use cuvet_ledger::event::Event;
use cuvet_wire::ProcessKey;

use super::session::Session;
use crate::dump;
use crate::failure::Failure;

const ENABLE: &str = "CUDA_ENABLE_COREDUMP_ON_EXCEPTION";
/// With `skip_abort` the program gets its error as it would without a dump.
const FLAGS: &str = "skip_nonrelocated_elf_images,skip_global_memory,skip_shared_memory,\
                     skip_local_memory,skip_constbank_memory,skip_abort";
/// How long a dump may fail to appear or to grow.
const PATIENCE: Duration = Duration::from_secs(2);
const LARGEST: u64 = 2 << 30;

pub struct Dumps {
    folder: Session,
    /// The processes whose dumps have not been looked for.
    pids: HashMap<ProcessKey, u32>,
    /// Those of them whose dumps have begun.
    begun: HashSet<ProcessKey>,
}

impl Dumps {
    /// `None` where the user has made a choice about dumps already.
    pub fn arm(command: &mut Command) -> Result<Option<Self>, Failure> {
        if std::env::var_os(ENABLE).is_some() {
            return Ok(None);
        }
        // A container's /dev/shm is often smaller than a large program's dump.
        let folder = Session::on_disk()?;
        command.env(ENABLE, "1").env("CUDA_COREDUMP_GENERATION_FLAGS", FLAGS);
        command.env("CUDA_COREDUMP_FILE", folder.path().join("%p"));
        Ok(Some(Self { folder, pids: HashMap::new(), begun: HashSet::new() }))
    }

    pub fn expect(&mut self, key: ProcessKey, pid: u32) {
        self.pids.insert(key, pid);
    }

    /// Looks for new dumps, and gives the processes that had one at the last look. All that their
    /// kernels posted before the exception has been read by now, if a poll follows each look.
    pub fn look(&mut self) -> HashSet<ProcessKey> {
        self.begun.retain(|key| self.pids.contains_key(key));
        let earlier = self.begun.clone();
        for file in self.folder.path().read_dir().into_iter().flatten().flatten() {
            let pid = file.file_name().to_str().and_then(|name| name.parse().ok());
            let owners = self.pids.iter().filter(|(_, own)| Some(**own) == pid);
            self.begun.extend(owners.map(|(key, _)| *key));
        }
        earlier
    }

    /// What to record before `end`: a failure that shows a fault, a crash, or the process's end.
    pub fn collect(&mut self, key: ProcessKey, end: &Event) -> Option<Event> {
        let path = self.folder.path().join(self.pids.get(&key)?.to_string());
        let is_due = matches!(end, Event::Failed { .. });
        if is_due || path.exists() || matches!(end, Event::Ended) {
            self.pids.remove(&key);
        }
        if !is_due && !path.exists() {
            return None;
        }
        let patience = if matches!(end, Event::Ended) { Duration::ZERO } else { PATIENCE };
        let result = read_when_whole(&path, patience);
        _ = std::fs::remove_file(path);
        Some(match result {
            Ok(dump) => Event::CoreDump(dump),
            // The driver starts a dump only for a fault, and nothing else may tell of this one.
            Err(_) if !is_due => Event::CoreDump(dump::unknown_fault()),
            Err(reason) => Event::Limitation(Limitation::NoCoreDump { reason }),
        })
    }
}

fn read_when_whole(
    path: &Path,
    patience: Duration,
) -> Result<cuvet_ledger::event::CoreDump, String> {
    let (mut last_size, mut last_change) = (None, Instant::now());
    loop {
        let size = path.metadata().ok().map(|metadata| metadata.len());
        if size.is_some_and(|size| size > LARGEST) {
            return Err("it is larger than 2 GiB".to_owned());
        }
        if size == last_size {
            let bytes = std::fs::read(path).map_err(|error| error.to_string());
            let result = bytes.and_then(|bytes| dump::read(&bytes).map_err(|it| it.to_string()));
            if result.is_ok() || last_change.elapsed() >= patience {
                return result;
            }
        } else {
            (last_size, last_change) = (size, Instant::now());
        }
        std::thread::sleep(Duration::from_millis(20));
    }
}
