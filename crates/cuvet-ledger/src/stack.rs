//! Call stacks as places in files, which stay true after a library is unloaded.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use crate::event::{Call, StackId};

/// An address inside an instruction.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CodeAddress {
    /// The ELF file; `None` for code that was made at run time.
    pub module: Option<Arc<str>>,
    /// In the file where there is one, or else in the process.
    pub address: u64,
    /// For interpreted code: the file, the function and the line.
    pub script: Option<Arc<(String, String, u32)>>,
}

/// Innermost first.
pub type Stack = Arc<[CodeAddress]>;

/// A [`Call`] with its stack looked up.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CallSite {
    pub name: Cow<'static, str>,
    pub thread: u32,
    pub stack: Stack,
}

impl CallSite {
    /// Whether it is a call of the CUDA runtime, and not of the driver.
    pub fn is_runtimes(&self) -> bool {
        self.name.starts_with("cuda")
    }
}

#[derive(Default)]
pub(crate) struct Stacks {
    /// By start address.
    libraries: BTreeMap<u64, Library>,
    known: HashMap<StackId, Stack>,
    pub scripts: HashMap<u64, Arc<(String, String, u32)>>,
}

struct Library {
    path: Arc<str>,
    end: u64,
    bias: u64,
}

impl Stacks {
    pub fn load(&mut self, path: String, start: u64, end: u64, bias: u64) {
        self.libraries.retain(|&other, library| other >= end || library.end <= start);
        self.libraries.insert(start, Library { path: path.into(), end, bias });
    }

    pub fn define(&mut self, id: StackId, returns: &[u64]) {
        self.known.insert(id, self.calls(returns).collect());
    }

    /// The calls that these return addresses follow.
    pub fn calls(&self, returns: &[u64]) -> impl Iterator<Item = CodeAddress> {
        returns.iter().map(|&address| match self.scripts.get(&address) {
            Some(script) => CodeAddress { module: None, address: 0, script: Some(script.clone()) },
            None => self.locate(address.saturating_sub(1)),
        })
    }

    pub fn locate(&self, address: u64) -> CodeAddress {
        match self.libraries.range(..=address).next_back() {
            Some((_, library)) if address < library.end => CodeAddress {
                module: Some(library.path.clone()),
                address: address.wrapping_sub(library.bias),
                script: None,
            },
            _ => CodeAddress { module: None, address, script: None },
        }
    }

    pub fn site(&self, call: Call) -> CallSite {
        let stack = self.known.get(&call.stack).cloned().unwrap_or_default();
        CallSite { name: call.name, thread: call.thread, stack }
    }
}
