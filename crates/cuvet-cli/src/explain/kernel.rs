//! Checks that failed inside a kernel.

use cuvet_ledger::event::{ARRAY_SUBJECT, Cause, DeviceFault, Operation, RootKind};
use cuvet_ledger::finding::{KernelFault, Target};
use cuvet_ledger::{Kind, Launched};

use super::address::{buffer_noun, element, position};
use super::array::{describe_index, stale_noun};
use super::place::{place, quoted};
use super::words::{bytes, number, sized, triple};
use super::writer::Writer;
use crate::symbols::{Frame, Owner};

impl Writer<'_> {
    pub(super) fn kernel_fault(&mut self, details: &KernelFault) {
        let KernelFault { fault, kernel, launch, target, .. } = details;
        let site = details.site().map_or(&[][..], |site| &site.frames);
        let mut frames = self.symbols.device_frames(site, &kernel.files, kernel.module.as_deref());
        if let Some(outermost) = frames.last_mut() {
            outermost.function.get_or_insert_with(|| kernel.name.clone());
        }
        self.out.unit = "thread";
        self.out.kernel = Some(kernel.name.clone());
        self.out.module = kernel.module.clone();
        self.out.thread = Some((fault.thread, fault.block));
        let is_index = matches!(target, Target::Index { .. })
            || details.site().is_some_and(|site| site.subject.as_deref() == Some(ARRAY_SUBJECT));
        self.out.address =
            Some(fault.address).filter(|_| fault.cause != Cause::StackOverflow && !is_index);
        let access = details.site().filter(|_| !matches!(target, Target::Index { .. }));
        self.out.access = access.map(|site| (site.operation, fault.root_kind, fault.size));

        let (message, detail) = describe(details);
        let thread = format!("thread {} of block {}", triple(fault.thread), triple(fault.block));
        self.out.message = message;
        self.out.label = format!("{detail}, {thread}");
        self.note_root(details);
        self.note_target(target);
        self.advise(details);
        self.note_likely_cause(details.likely_cause);
        self.locate_in_kernel(frames, launch.as_ref());
        self.set_history(&details.before);
        self.out.shows_history = self.out.kind == Kind::NullPointer;
    }

    /// Sets the stack, and says so where the line shown is the launch and not the fault itself.
    pub(super) fn locate_in_kernel(&mut self, frames: Vec<Frame>, launch: Option<&Launched>) {
        let mut with_lines = frames.iter().filter(|frame| frame.source().is_some());
        let innermost = with_lines.clone().next();
        let is_users = with_lines.any(|frame| self.symbols.owner(frame) == Owner::User);
        // An assertion gives its own line.
        if !is_users && self.out.assertion.is_none() {
            match innermost {
                Some(frame) => self.note(format!("the fault is at {}", place(frame, self.symbols))),
                None if launch.is_some_and(|launch| !launch.kernel.files.is_empty()) => {
                    self.note("the fault is at an instruction that has no source line")
                }
                None if frames.iter().all(|frame| self.symbols.owner(frame) == Owner::User) => {
                    self.note("the fault has no source line: build with -lineinfo to get one")
                }
                None => {}
            }
        }
        (self.out.device_depth, self.out.stack) = (frames.len(), frames);
        launch.inspect(|launch| self.set_operation(launch));
        let callers = launch.map(|launch| self.launch_frames(launch));
        self.out.stack.extend(callers.into_iter().flatten());
    }

    pub(super) fn note_stack_limit(&mut self, launch: Option<&Launched>) {
        if let Some(Launched { stack_limit, kernel, .. }) = launch {
            let mut note = format!("the stack limit is {} a thread", bytes((*stack_limit).into()));
            if kernel.local_bytes > 0 {
                note +=
                    &format!(", and the kernel itself takes {}", bytes(kernel.local_bytes.into()));
            }
            self.note(note);
        }
        let help =
            "raise the limit before the launch: `cudaDeviceSetLimit(cudaLimitStackSize, bytes)`";
        self.out.help = Some(help.to_owned());
    }

    fn note_root(&mut self, details: &KernelFault) {
        let KernelFault { fault, kernel, launch, target, arguments, .. } = details;
        let mut kernel = quoted(&kernel.name);
        if let Some(launch) = launch {
            kernel += &format!(", launched{}", self.launched_at(launch));
        }
        let passed = launch.iter().flat_map(|launch| arguments.iter().map(move |it| (launch, it)));
        let mut names: Vec<_> = passed.map(|(launch, it)| self.argument_name(launch, it)).collect();
        names.dedup();
        let names = names.join(" or ");
        let offset = target.buffer().map(|buffer| fault.root.wrapping_sub(buffer.address) as i64);
        self.note(match (offset, fault.root_kind) {
            (_, RootKind::Loaded) => format!("the pointer was loaded from memory by {kernel}"),
            _ if names.is_empty() => format!("in {kernel}"),
            (Some(0), _) => format!("the buffer is {names} of {kernel}"),
            (Some(offset), _) => {
                format!("the pointer, to byte {offset} of the buffer, is {names} of {kernel}")
            }
            (None, _) => format!("the pointer is {names} of {kernel}"),
        });
        if let Some(launch) = launch {
            self.note_library_line(&launch.call, Some(&launch.kernel.name));
        }
    }

    fn advise(&mut self, details: &KernelFault) {
        let KernelFault { fault, launch, target, .. } = details;
        if fault.cause == Cause::StackOverflow {
            return self.note_stack_limit(launch.as_ref());
        }
        if fault.cause == Cause::SecondBuffer {
            self.note("the pointer reached two buffers in one launch; this access was made");
        }
        // A null or foreign address is never followed, which needs no note.
        let may_be_made = matches!(target, Target::Outside { .. } | Target::Freed(_));
        if details.is_skipped && may_be_made {
            self.note("the access was skipped, as it could have killed the context");
        }
        let help = match (target, launch) {
            (Target::Unallocated(_), _) => {
                "make this node depend on the allocation's; in a capture, wait for an event that \
                 is recorded after the allocation"
                    .to_owned()
            }
            (Target::Host, _) => "copy the data to the device, or pass it by value".to_owned(),
            (Target::OtherDevice(buffer), Some(launch)) => format!(
                "the kernel ran on device {}: copy the data there, or call \
                 `cudaDeviceEnablePeerAccess({}, 0)`",
                launch.device, buffer.device
            ),
            (Target::Outside { .. }, Some(launch))
                if fault.root_kind == RootKind::DynamicShared =>
            {
                format!(
                    "the launch's third parameter asks for {} of shared memory",
                    bytes(launch.shared_bytes.into())
                )
            }
            _ => return,
        };
        self.out.help = Some(help);
    }
}

/// The message, and the start of the label.
fn describe(details: &KernelFault) -> (String, String) {
    let DeviceFault { address, size, cause, .. } = details.fault;
    let verb = match details.site().map(|site| site.operation) {
        Some(Operation::Read) => "read",
        Some(Operation::Write) => "write",
        Some(Operation::Atomic) => "atomic update",
        _ => "access",
    };
    let is_call = details.site().is_some_and(|site| site.operation == Operation::Call);
    let access = format!("{verb} of {}", bytes(size));
    let subject = details.site().and_then(|site| site.subject.as_deref()).map(quoted);
    let place = match &details.target {
        Target::Outside { bounds, .. } => element(address, size, *bounds),
        Target::Freed(it)
        | Target::Unallocated(it)
        | Target::OtherDevice(it)
        | Target::Stale { buffer: it, .. }
        | Target::Inside(it) => element(address, size, (it.address, it.end())),
        _ => format!("address {address:#x}"),
    };
    let message = match (cause, &details.target) {
        (Cause::StackOverflow, _) => {
            let call = subject.map_or("a call".to_owned(), |callee| format!("a call to {callee}"));
            let label = format!("needs {} with {} left", bytes(size), number(address));
            return (format!("{call} overflows the device stack"), label);
        }
        _ if is_call => {
            let message = "a kernel calls through a pointer that is no function's".to_owned();
            return (message, format!("address {address:#x}"));
        }
        (Cause::HeapUseAfterFree, _) => format!("{access} in a freed block of the device heap"),
        (Cause::HeapDoubleFree, _) => "a block of the device heap is freed twice".to_owned(),
        (Cause::HeapInvalidFree, _) => {
            "a kernel frees memory that `malloc` did not give".to_owned()
        }
        (Cause::Misaligned, _) => {
            let alignment = 1 << address.trailing_zeros().min(32);
            format!("{access} at an address that is aligned to only {}", bytes(alignment))
        }
        (_, Target::Index { index, buffer }) => return describe_index(index, buffer.as_ref()),
        (_, Target::Stale { buffer, .. }) => format!("{access} in {}", stale_noun(buffer)),
        (_, Target::Null(_)) => format!("{access} through a null pointer"),
        (_, Target::Freed(it)) => {
            format!("{access} in {} after it was freed", buffer_noun(it, it.size))
        }
        (_, Target::Unallocated(it)) => {
            format!("{access} in {} before its graph allocates it", buffer_noun(it, it.size))
        }
        (_, Target::Host) => format!("{access} in host memory that the device cannot reach"),
        (_, Target::OtherDevice(it)) => {
            format!("{access} in {} on device {}", buffer_noun(it, it.size), it.device)
        }
        (_, Target::Inside(it)) => {
            format!(
                "{access} in a part of {} that the kernel may not use",
                buffer_noun(it, it.size)
            )
        }
        (_, Target::Unknown) => format!("{access} at an address that is in no buffer"),
        (_, Target::Outside { bounds, buffer, .. }) => {
            let length = bounds.1.wrapping_sub(bounds.0);
            let region = match buffer {
                Some(buffer) => buffer_noun(buffer, length),
                None => region_noun(details.fault.root_kind, subject, length),
            };
            format!("{access}{} {region}", position(address, size, *bounds))
        }
    };
    (message, place)
}

/// Memory that no host call allocated.
fn region_noun(kind: RootKind, subject: Option<String>, length: u64) -> String {
    match (kind, subject) {
        (RootKind::Shared, Some(name)) => {
            format!("the {}-byte shared array {name}", number(length))
        }
        (RootKind::Shared, None) => format!("the block's {} of shared memory", bytes(length)),
        (RootKind::DynamicShared, _) => format!("{} of dynamic shared memory", bytes(length)),
        (RootKind::Local, Some(_)) => format!("{} array", sized(length)),
        (RootKind::Local, None) => format!("a function's {} of local variables", bytes(length)),
        (RootKind::Heap, _) => format!("{} block of the device heap", sized(length)),
        (RootKind::Fixed, _) => format!("{} parameter or constant", sized(length)),
        _ => format!("{} buffer", sized(length)),
    }
}
