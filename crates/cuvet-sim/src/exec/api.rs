//! What the executor and the device around it say to each other.

/// A run of device addresses that is contiguous in this process.
#[derive(Clone, Copy, Debug)]
pub struct Region {
    /// The first device address.
    pub start: u64,
    pub len: u64,
    /// Where the byte at `start` lives.
    pub host: *mut u8,
    pub writable: bool,
}

/// Global and constant memory, as one launch sees it. Called from several threads at once.
///
/// # Safety
/// The bytes of each [`Region`] must stay readable, and writable if it says so, until the launch
/// returns, even after `free`: the executor caches regions. `host` and `start` must be equal modulo
/// 16, so that an aligned device address is an aligned host address.
pub unsafe trait Memory: Sync {
    /// The region that holds `address`, or `None` if this device cannot reach it.
    fn region(&self, address: u64) -> Option<Region>;
    /// Device `malloc`: 16-byte aligned, or 0 when the heap is full.
    fn malloc(&self, size: u64) -> u64;
    /// Device `free`, never called with 0. False if `address` is no live block, which faults.
    fn free(&self, address: u64) -> bool;
    /// The texture object with this handle, if there is one.
    fn texture(&self, _handle: u64) -> Option<super::Texture> {
        None
    }
    /// Sets the value that a graph's conditional node tests. False if the handle is unknown.
    fn set_condition(&self, _handle: u64, _value: u32) -> bool {
        false
    }
    /// The whole output of one `printf`.
    fn print(&self, text: &[u8]);
    /// The message of one thread's failed `assert`, with its newline. It belongs on standard error.
    fn assertion_failed(&self, text: &[u8]);
}

/// One launch of a kernel.
#[derive(Clone, Copy, Debug)]
pub struct Launch<'a> {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// The blocks in a cluster, which divide the grid. `None` makes each block its own.
    pub cluster: Option<[u32; 3]>,
    pub dynamic_shared: u32,
    /// The arguments, laid out as [`Kernel::parameters`](super::Kernel::parameters) says.
    pub parameters: &'a [u8],
    /// Bytes of call stack for each thread. It binds only kernels with recursion, indirect calls
    /// or `alloca`.
    pub stack_limit: u64,
    /// Every block is resident at once.
    pub cooperative: bool,
    /// The value of `%nsmid`.
    pub multiprocessors: u32,
}

impl Launch<'_> {
    pub(super) fn cluster_size(&self) -> [u32; 3] {
        self.cluster.unwrap_or([1; 3])
    }
}

/// A kernel parameter's place among the argument bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parameter {
    pub offset: u32,
    pub size: u32,
}

/// Why a kernel cannot be run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CompileError {
    #[error("the module has no kernel named `{0}`")]
    NotFound(String),
    /// Names the instruction, register or external function.
    #[error("the simulated device lacks {0}")]
    Unsupported(String),
    #[error("invalid PTX: {0}")]
    Invalid(String),
}

/// What ended a launch early, and the first thread seen to do it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{kind}, in thread {thread:?} of block {block:?}")]
#[non_exhaustive]
pub struct Fault {
    pub kind: FaultKind,
    pub block: [u32; 3],
    pub thread: [u32; 3],
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FaultKind {
    #[error("illegal address {0:#x}")]
    IllegalAddress(u64),
    #[error("misaligned address {0:#x}")]
    Misaligned(u64),
    /// An indirect call or branch with no valid target.
    #[error("invalid program counter")]
    InvalidPc,
    #[error("stack overflow")]
    StackOverflow,
    /// With its file and line, if the PTX gives them.
    #[error("trap")]
    Trap(Option<(String, u32)>),
    /// `call` is the file and line that the PTX gives for the call of `__assertfail`.
    #[error("assertion failed")]
    Assert { expression: String, file: String, line: u32, call: Option<(String, u32)> },
    #[error("the simulated device lacks {0}")]
    Unsupported(String),
    #[error("barrier deadlock: the block's threads wait for each other at different barriers")]
    BarrierDeadlock,
    /// The block, its shared memory or its arguments do not fit the kernel or the executor's limits.
    #[error("too many resources requested for launch")]
    TooManyResources,
}
