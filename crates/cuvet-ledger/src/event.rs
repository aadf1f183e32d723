//! What one checked process did, in order. A trace stores these in a form of its own, so they may
//! change freely.

use serde::{Deserialize, Serialize};

pub use crate::limitation::Limitation;
pub use crate::refusal::{FailedLaunch, LaunchLimits, LaunchResult, LaunchShape};

/// Names a [`Event::Stack`]; 0 is "no stack".
pub type StackId = u32;
/// Names a [`Event::Kernel`].
pub type KernelId = u32;
/// Counts a process's launches from 1.
pub type LaunchId = u64;

/// In a stack, addresses from here on name an [`Event::ScriptFrame`].
pub const SCRIPT_ADDRESSES: u64 = 1 << 63;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Event {
    /// Always first, sent as the process first uses CUDA.
    Process {
        pid: u32,
        executable: String,
        arguments: Vec<String>,
        rank: Option<u32>,
    },
    /// A loaded ELF file, sent before any stack that runs through it. An address in
    /// `start..end`, less `bias`, is an address in the file.
    Library {
        path: String,
        start: u64,
        end: u64,
        bias: u64,
    },
    /// Return addresses, innermost first, without the agent's own. An id is reused once the
    /// agent's table of stacks has filled up.
    Stack {
        id: StackId,
        frames: Vec<u64>,
    },
    Device(Device),
    /// Sent after the allocation succeeded. An allocation of zero bytes has address 0.
    Allocate {
        call: Call,
        address: u64,
        size: u64,
        memory: Memory,
        device: u32,
        name: Option<String>,
    },
    /// A request that failed; a [`Event::Failed`] follows it.
    AllocationFailed {
        call: Call,
        size: u64,
        memory: Memory,
    },
    /// Sent before the free is tried, with any non-null address. `size` is given for unmapping.
    Free {
        call: Call,
        address: u64,
        size: Option<u64>,
        how: Release,
    },
    /// The context or module that held these allocations has gone, and they with it.
    Discard {
        call: Call,
        addresses: Vec<u64>,
    },
    /// A copy, before it is tried. `size` counts the bytes moved.
    Copy {
        call: Call,
        to: Option<Extent>,
        from: Option<Extent>,
        size: u64,
        stream: u64,
    },
    Fill {
        call: Call,
        to: Extent,
        stream: u64,
    },
    /// Sent before a kernel's first launch.
    Kernel(Box<Kernel>),
    /// Sent before the launch is tried; a launch that is refused is followed by `LaunchRefused`.
    Launch(Launch),
    /// Takes back a launch that did not run. It is no finding, since the program's own kernel may
    /// follow a twin that was refused; [`Event::LaunchFailed`] is.
    LaunchRefused {
        launch: LaunchId,
    },
    /// A graph with this many kernel nodes was launched, and its kernels ran unchecked.
    UncheckedGraph {
        call: Call,
        kernels: u64,
    },
    /// A wait for the whole device, or for one stream, succeeded.
    Synchronized {
        device: u32,
        stream: Option<u64>,
    },
    /// A driver call failed. Polling (`CUDA_ERROR_NOT_READY`) is left out. `error` is the code's
    /// name, and `reason` the driver's own log line or description.
    Failed {
        call: Call,
        code: u32,
        error: String,
        reason: Option<String>,
    },
    /// The runtime's last-error call returned `failed`'s error after another call had succeeded.
    StaleError {
        failed: Call,
        reader: Call,
        code: u32,
        error: String,
        reason: Option<String>,
        launch_between: bool,
    },
    /// Whether the runtime's calls can be seen; if not, why not.
    RuntimeWatch {
        missing: Option<String>,
    },
    /// What the driver's core dump says of a fault that killed the context.
    CoreDump(CoreDump),
    /// The readable ranges of the process's own memory, sent before a fault that needs them.
    HostMemory {
        ranges: Vec<(u64, u64)>,
    },
    /// A fatal signal. `frames[0]` is the faulting instruction, the rest are return addresses.
    /// `address` is the one followed, for SIGSEGV and SIGBUS.
    Crash {
        thread: u32,
        signal: i32,
        code: i32,
        address: u64,
        is_write: Option<bool>,
        frames: Vec<u64>,
        last_call: Option<Call>,
    },
    /// The simulated device lacks this, so the run proves nothing.
    Unsupported {
        what: String,
    },
    /// The program reached its exit handlers; what fails after this is shutdown.
    Exiting,
    /// The process has gone. Nothing follows.
    Ended,
    /// A line of Python, which stacks give as this address. Addresses are reused as stacks' ids are.
    ScriptFrame {
        address: u64,
        file: String,
        function: String,
        line: u32,
    },
    /// The launch just recorded is this node of a graph, and its own call is the one that made it.
    Replay {
        launch: LaunchId,
        call: Call,
        node: u32,
    },
    /// A kernel's checks are not in the cache; its [`Event::Kernel`] follows when they are made.
    Compiling {
        kernel: String,
    },
    Race(Box<crate::hazard::Race>),
    UnwrittenUse(Box<crate::hazard::UnwrittenUse>),
    /// A graph uses the pool's block that starts here, whose bounds and lifetime then say nothing.
    Shield {
        address: u64,
    },
    GraphTransfer(Box<GraphTransfer>),
    /// A graph has captured a launch that was given the pool's blocks which now start here.
    Captured {
        id: u64,
        blocks: Vec<u64>,
    },
    /// The launch just recorded is a replay of that one, and is held to those blocks.
    ReplayOfCaptured {
        launch: LaunchId,
        id: u64,
    },
    /// Events or findings were lost, so the run proves nothing.
    Lost {
        what: String,
    },
    /// A kernel ran unchecked, launched by a call that cuvet does not decode.
    OpaqueLaunch {
        call: Call,
    },
    Observed(Box<Observation>),
    /// An event, a poll or a blocking copy has shown that some of the device's work is done.
    Waited,
    /// Something that was not checked, for the summary.
    Limitation(Limitation),
    LaunchFailed(Box<FailedLaunch>),
    /// `cudaGetLastError` or `cudaPeekAtLastError` has returned the failure of this thread's latest
    /// [`Event::LaunchFailed`]. It is sent whether or not an [`Event::StaleError`] is.
    LaunchErrorRead {
        call: Call,
    },
    TextureUse(Box<TextureUse>),
    /// The main thread's stack, sent with [`Event::HostMemory`].
    HostStack {
        start: u64,
        end: u64,
    },
    OperandUse(Box<OperandUse>),
    /// This launch was made inside a library's call, all of whose operands were checked.
    CheckedAtCall {
        launch: LaunchId,
    },
    /// The launch just recorded is of a graph's node, which the graph does not order within the
    /// lifetime of this memory.
    AbsentMemory {
        launch: LaunchId,
        memory: Box<GraphMemory>,
    },
    GraphMemoryTransfer(Box<GraphMemoryTransfer>),
    /// A library has named the allocation that starts here. Its first `header` bytes are that
    /// library's own, and no part of the buffer that kernels use.
    BufferLabel {
        address: u64,
        header: u64,
        label: String,
    },
    /// What a library calls this thread's launches from now on.
    LaunchLabel {
        thread: u32,
        label: Option<String>,
    },
    /// Sent before the failure that it causes.
    Assertion(Box<Assertion>),
    /// A call of the runtime returned an error, whether or not a driver call failed inside it.
    RuntimeFailed {
        call: Call,
        code: u32,
        error: String,
        reason: Option<String>,
    },
    /// These bytes of a migrating array's copy go stale, as `call` lends another copy to be changed.
    Stale {
        call: Call,
        address: u64,
        size: u64,
    },
    /// They are about to be brought up to date, or freed.
    Current {
        address: u64,
        size: u64,
    },
    /// The host has touched a page that holds a stale copy.
    StaleAccess {
        call: Call,
        address: u64,
        is_write: Option<bool>,
    },
    /// The host has indexed a view of `data` outside one dimension.
    HostIndex {
        call: Call,
        data: u64,
        dimension: u32,
        index: i64,
        extent: u64,
    },
    Inside(Box<crate::inside::InsideFault>),
}

/// A kernel's failed assertion, as the first thread to fail it printed it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Assertion {
    pub expression: String,
    pub file: String,
    pub line: u32,
    pub thread: [u32; 3],
    pub block: [u32; 3],
}

/// An operand of a library's call, or a tensor map's tensor, that may not lie in one live buffer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OperandUse {
    pub call: Call,
    pub usage: Usage,
    /// In the library's terms: "A as 64 x 128 with `lda` 128".
    pub description: String,
    /// Of its lowest byte.
    pub address: u64,
    pub size: u64,
    /// False if a factor on the device may be zero, in which case the operand is not used.
    pub is_certain: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Usage {
    Read,
    Write,
    Unknown,
}

/// The launch just recorded was passed a texture object over linear or pitched memory. The ledger
/// decides whether that memory is live, so the agent may send this for every such launch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TextureUse {
    pub launch: LaunchId,
    /// The call that made the texture object.
    pub made: Call,
    pub address: u64,
    pub size: u64,
    /// Where the kernel fetches from it, innermost first; without line information, one frame of
    /// line 0. It is empty if no fetch is known, and a stale texture is then only a warning.
    pub fetch: Vec<SourceFrame>,
    /// The file names that `fetch` refers to.
    pub files: Vec<String>,
}

/// A graph's copy or fill, at one replay. A side is `on_device` if it was in one of CUDA's buffers
/// when the node was set.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GraphTransfer {
    /// The one that made the node.
    pub call: Call,
    pub replay: Call,
    pub node: u32,
    pub to: Option<Extent>,
    pub from: Option<Extent>,
    pub is_fill: bool,
}

/// What a graph's node allocates, as some other node finds it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GraphMemory {
    pub address: u64,
    pub size: u64,
    pub device: u32,
    pub allocated: Call,
    pub lifetime: Lifetime,
}

impl GraphMemory {
    pub fn contains(&self, address: u64) -> bool {
        address.checked_sub(self.address).is_some_and(|offset| offset < self.size)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Lifetime {
    /// The node may run before the allocation.
    Unallocated,
    Live,
    /// It may run after the free that this call put into the graph.
    Freed(Call),
}

/// One side of a graph's copy or fill, which overruns `memory` or lies outside its lifetime.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GraphMemoryTransfer {
    /// The one that made the node, or tried to.
    pub call: Call,
    /// The node's position and the graph's launch. `None` if the driver refused the node.
    pub replay: Option<(u32, Call)>,
    pub extent: Extent,
    pub is_source: bool,
    pub is_fill: bool,
    pub memory: GraphMemory,
}

/// One call that the program made.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Call {
    /// The runtime's name for it where known (`cudaMalloc`), or else the driver's (`cuMemAlloc`).
    pub name: std::borrow::Cow<'static, str>,
    pub thread: u32,
    pub stack: StackId,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Device {
    pub ordinal: u32,
    pub name: String,
    /// 90 for compute capability 9.0.
    pub architecture: u32,
    /// 13000 for CUDA 13.0.
    pub driver_version: u32,
    pub reaches_pageable_memory: bool,
    pub concurrent_managed_access: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Memory {
    Device,
    Pitched,
    Pinned,
    Registered,
    Managed,
    StreamOrdered,
    /// One mapping in a reserved range. An access may span mappings that touch.
    Mapped,
    /// Another process's memory, opened through IPC.
    Imported,
    /// A `__device__` or `__constant__` variable.
    Variable,
    /// Memory that the driver knows and whose allocation cuvet did not see.
    Foreign,
    /// A block that a pool handed out, inside one of the others.
    PoolBlock,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Release {
    /// `cuMemFree`.
    Device,
    /// `cuMemFreeAsync`.
    StreamOrdered,
    /// `cuMemFreeHost`.
    Pinned,
    Unregister,
    Unmap,
    CloseImport,
    PoolBlock,
}

impl Release {
    /// Whether this is a right way to release `memory`.
    pub fn releases(self, memory: Memory) -> bool {
        use Memory::*;
        match self {
            Release::Device | Release::StreamOrdered => {
                matches!(memory, Device | Pitched | Managed | StreamOrdered | Foreign)
            }
            Release::Pinned => matches!(memory, Pinned | Foreign),
            Release::Unregister => matches!(memory, Registered | Foreign),
            Release::Unmap => matches!(memory, Mapped | Foreign),
            Release::CloseImport => matches!(memory, Imported | Foreign),
            Release::PoolBlock => memory == PoolBlock,
        }
    }
}

/// One side of a copy or fill: from its first byte to its last, gaps between rows included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Extent {
    pub address: u64,
    pub size: u64,
    /// The call says that this side is device memory, so an address in no buffer is a fault.
    pub on_device: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Kernel {
    pub id: KernelId,
    /// Mangled.
    pub name: String,
    /// The executable or library that holds its code, if it came from one.
    pub module: Option<String>,
    /// Offset and size of each parameter.
    pub parameters: Vec<(u32, u32)>,
    /// Local memory per thread, as compiled.
    pub local_bytes: u32,
    /// Every place that is checked, indexed by [`DeviceFault::site`].
    pub sites: Vec<Site>,
    /// The file names that sites refer to.
    pub files: Vec<String>,
    /// Why not every access is checked.
    pub unchecked: Option<Unchecked>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Unchecked {
    /// Its module has machine code only, or no PTX for the architecture that this was built for.
    NoPtx,
    /// Its PTX is newer than the driver compiles.
    PtxTooNew { version: String },
    /// The reader or the rewriter does not know something in it.
    UnknownPtx { reason: String },
    /// The driver would not compile, load or launch the checked kernel.
    Refused { reason: String },
    /// It was checked, apart from these instructions.
    Partly { instructions: Vec<String> },
    /// The user asked to leave it out.
    Skipped,
    /// Its checks would take minutes to compile.
    TooLarge { accesses: u32 },
    /// It is in one of NVIDIA's libraries, which cuvet does not change.
    Closed,
    /// The decoder or the patcher does not know something in it.
    UnknownMachineCode { reason: String },
    /// Patches did not prove themselves on this GPU and driver.
    SelfTest { reason: String },
}

/// The [`Site::subject`] of an index into an array of known length. Its fault has a local root, and
/// an address that is good only for its distance from the bounds.
pub const ARRAY_SUBJECT: &str = "[]";

/// A checked access or call in a kernel.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Site {
    pub operation: Operation,
    /// Innermost first, through inlined calls. Without line information, one frame of line 0.
    pub frames: Vec<SourceFrame>,
    /// The mangled name of the shared variable accessed, or of the function called.
    pub subject: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourceFrame {
    /// An index into the files beside it; meaningless where `line` is 0.
    pub file: u32,
    pub line: u32,
    pub column: u32,
    /// Mangled.
    pub function: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Operation {
    Read,
    Write,
    Atomic,
    Call,
    Allocate,
    Free,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    pub id: LaunchId,
    pub call: Call,
    pub kernel: KernelId,
    pub device: u32,
    pub stream: u64,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    /// The program's stack limit per thread.
    pub stack_limit: u32,
    /// Whether the checked kernel was launched in place of the program's own.
    pub rewritten: bool,
    /// The parameter bytes, laid out as [`Kernel::parameters`] says; at most the first 4 KiB.
    #[serde(with = "serde_bytes")]
    pub arguments: Vec<u8>,
}

/// What a check inside a kernel saw.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Observation {
    pub fault: DeviceFault,
    pub is_made: bool,
    /// The site of the thread's previous fault in this launch.
    pub after: Option<u32>,
    /// The root's place among the kernel's, if it is an argument.
    pub root_index: u8,
    /// For a jump, the start and end of the buffer that it reached.
    pub reached: (u64, u64),
}

/// The first thread to fail at one site of one launch, in one way.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct DeviceFault {
    pub launch: LaunchId,
    pub kernel: KernelId,
    pub site: u32,
    pub cause: Cause,
    /// The threads that no earlier event has counted.
    pub count: u64,
    pub thread: [u32; 3],
    pub block: [u32; 3],
    pub address: u64,
    pub size: u64,
    /// The pointer from which the address was computed.
    pub root: u64,
    pub root_kind: RootKind,
    /// The range that the root was expected to stay in; empty where it is in no live buffer.
    pub bounds: (u64, u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Cause {
    /// No fault: `malloc(size)` in a kernel gave null.
    HeapExhausted,
    /// No fault: a shifted root reached a live buffer other than the one it points into.
    ShiftedRoot,
    /// The access left its root's buffer, or is in no memory that the device can reach.
    Refused,
    /// The access was made, into another live buffer; the root also reached a second.
    SecondBuffer,
    /// The access was not made: `address` is no multiple of its size.
    Misaligned,
    /// A call needed `size` bytes of stack with `address` bytes left; the thread was stopped.
    StackOverflow,
    /// An access to a block of the device heap that `free` has taken back.
    HeapUseAfterFree,
    /// `free(address)` in a kernel, a second time.
    HeapDoubleFree,
    /// `free(address)` in a kernel, of memory that `malloc` did not give.
    HeapInvalidFree,
    /// No fault: the access is to memory that was allocated again after the launch.
    Newer,
    /// The thread was ended, after too many accesses that were not made.
    ThreadEnded,
    /// The root reached another live buffer, which the rest of the launch may or may not excuse.
    Jump,
    /// A jump to the first byte of one of the driver's allocations.
    Arrival,
    /// A root that jumped also reached the bounds that it came with. Only the launch and the
    /// root's index are given.
    Home,
    /// No fault: `malloc` gave out memory that had been freed.
    HeapReused,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum RootKind {
    /// An argument, a field of one, or a module variable, at its buffer's start (live or freed).
    Start,
    /// An argument or a field of one that points anywhere else, or nowhere.
    Shifted,
    /// Loaded from memory or returned by a call; `root` may be at a buffer's start.
    Loaded,
    /// Shared memory: `bounds` is the variable, or all of it where the site names none.
    Shared,
    /// Dynamic shared memory.
    DynamicShared,
    /// A function's local variables.
    Local,
    /// A block from `malloc` in a kernel.
    Heap,
    /// A kernel parameter whose address was taken, or a constant that the compiler made.
    Fixed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CoreDump {
    /// The debugger's exception number: 5 for a stack overflow, 14 for an illegal address.
    pub exception: u32,
    /// Mangled.
    pub kernel: Option<String>,
    pub grid: Option<[u32; 3]>,
    pub block: Option<[u32; 3]>,
    pub faulting_block: Option<[u32; 3]>,
    pub faulting_thread: Option<[u32; 3]>,
    /// The faulting instruction, then its callers.
    pub frames: Vec<SourceFrame>,
    pub files: Vec<String>,
}

/// A twin's instructions that can end a context have lines in a file of this name. Line
/// [`FIRST_SITE_LINE`] stands for the kernel's first [`Site`], and any line before it for none.
pub const SITE_FILE: &str = "<cuvet sites>";
pub const FIRST_SITE_LINE: u32 = 2;

/// The debugger's exception for a failed assertion.
pub const WARP_ASSERT: u32 = 12;

/// Whether a driver error means that a kernel faulted and took its context with it.
pub fn is_device_fault(code: u32) -> bool {
    matches!(code, 700 | 702 | 710 | 714..=719)
}
