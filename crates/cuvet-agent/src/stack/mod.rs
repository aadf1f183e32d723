//! Call stacks, fast enough to take one at every launch: each return address's unwind rule is
//! worked out once.

mod entry_point;
mod libraries;
mod python;
mod rule;
mod scripts;

use std::cell::Cell;

pub use entry_point::library_entry_point;
pub use libraries::{
    Library, in_load_order, is_in_nvidias, library_at, list_if_changed, unload_count,
};
pub use python::Interpreter;
use rule::Rule;
use rustc_hash::FxHashMap;
pub use scripts::{Script, Scripts};

const MAX_FRAMES: usize = 64;
const MAX_RULES: usize = 1 << 18;
/// Arm signs return addresses in the bits above these.
const ADDRESS_MASK: u64 = (1 << 48) - 1;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Registers {
    pub instruction: u64,
    pub stack: u64,
    pub frame: u64,
}

impl Registers {
    #[inline(always)]
    pub fn here() -> Self {
        let (instruction, stack, frame);
        // SAFETY: the instructions only copy registers.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            std::arch::asm!("mov rdx, rbp; lea rax, [rip]; mov rcx, rsp", out("rax") instruction, out("rcx") stack, out("rdx") frame, options(nostack, nomem));
            #[cfg(target_arch = "aarch64")]
            std::arch::asm!("mov {2}, x29; adr {0}, .; mov {1}, sp", out(reg) instruction, out(reg) stack, out(reg) frame, options(nostack, nomem));
        }
        Self { instruction, stack, frame }
    }
}

thread_local! {
    static STACK: Cell<(u64, u64)> = const { Cell::new((0, 0)) };
}

/// This thread's stack, outside which nothing is read.
fn stack_range() -> (u64, u64) {
    if STACK.get().1 == 0 {
        let (mut attributes, mut start, mut size) =
            (std::mem::MaybeUninit::uninit(), std::ptr::null_mut(), 0);
        // SAFETY: the attributes are used only once they have been filled, and then destroyed.
        unsafe {
            if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0 {
                libc::pthread_attr_getstack(attributes.as_ptr(), &mut start, &mut size);
                libc::pthread_attr_destroy(attributes.as_mut_ptr());
            }
        }
        STACK.set((start as u64, (start as u64 + size as u64).max(1)));
    }
    STACK.get()
}

#[derive(Default)]
pub struct Unwinder {
    libraries: Vec<Library>,
    counts: (u64, u64),
    rules: FxHashMap<u64, Option<Rule>>,
    /// The last walk's rules, by depth. The next is mostly the same, and reads them in order.
    recent: Vec<(u64, Rule)>,
    /// The last walk stopped because libraries have changed.
    pub is_stale: bool,
    /// The agent's own code.
    own: std::ops::Range<u64>,
    /// Where a walk stops, because other frames will stand for the rest.
    pub boundary: std::ops::Range<u64>,
}

impl Unwinder {
    /// Takes note of libraries that came and went, and returns the new ones if any did.
    pub fn refresh(&mut self) -> Option<Vec<Library>> {
        let now = libraries::list_if_changed(&mut self.counts)?;
        let added = now
            .iter()
            .filter(|library| self.library(library.start) != Some(library))
            .cloned()
            .collect();
        self.libraries = now;
        self.rules.clear();
        self.recent.clear();
        self.own = self
            .library(stack_range as fn() -> _ as usize as u64)
            .map_or(0..0, |own| own.start..own.end);
        Some(added)
    }

    pub fn library(&self, address: u64) -> Option<&Library> {
        let after = self.libraries.partition_point(|library| library.start <= address);
        self.libraries[..after].last().filter(|library| address < library.end)
    }

    pub fn libraries(&self) -> &[Library] {
        &self.libraries
    }

    pub fn own_path(&self) -> &str {
        self.library(self.own.start).map_or("", |own| &own.path)
    }

    /// `is_exact`: the first address is an instruction's own, and no return address.
    pub fn walk(&mut self, mut at: Registers, mut is_exact: bool, frames: &mut Vec<u64>) {
        frames.clear();
        self.is_stale = false;
        let (bottom, top) = stack_range();
        // A stack that has overflowed is just below its range; one far off belongs to a coroutine.
        let floor =
            if at.stack.saturating_add(1 << 20) >= bottom { at.stack.max(bottom) } else { top };
        let read = |address: u64| {
            // SAFETY: the word is in this thread's stack, above its pointer.
            (address >= floor && address < top - 1 && address.is_multiple_of(8))
                .then(|| unsafe { (address as *const u64).read_volatile() })
        };
        for depth in 0.. {
            if at.instruction == 0
                || frames.len() == MAX_FRAMES
                || self.boundary.contains(&at.instruction)
            {
                break;
            }
            if !self.own.contains(&at.instruction) || is_exact {
                frames.push(at.instruction);
            }
            let address = at.instruction - u64::from(!is_exact);
            let rule = match self.recent.get(depth) {
                Some(&(known, rule)) if known == address => rule,
                _ => {
                    let Some(rule) = self.rule(address, is_exact) else { break };
                    self.recent.truncate(depth);
                    self.recent.push((address, rule));
                    rule
                }
            };
            let stack = (if rule.from_frame_pointer { at.frame } else { at.stack })
                .wrapping_add_signed(rule.distance);
            let saved = |offset: Option<i64>| read(stack.wrapping_add_signed(offset?));
            let Some(instruction) = saved(rule.return_address).filter(|_| stack > at.stack) else {
                break;
            };
            at = Registers {
                instruction: instruction & ADDRESS_MASK,
                stack,
                frame: saved(rule.saved_frame_pointer).unwrap_or(at.frame),
            };
            is_exact = false;
        }
    }

    fn rule(&mut self, address: u64, is_exact: bool) -> Option<Rule> {
        if let Some(&rule) = self.rules.get(&address) {
            return rule;
        }
        // The list may name a library that has been unloaded; the caller refreshes it and walks again.
        if libraries::list_if_changed(&mut self.counts.clone()).is_some() {
            self.is_stale = true;
            return None;
        }
        let Some(library) = self.library(address) else {
            // After a call through a bad pointer, the return address is all that was pushed.
            return is_exact.then_some(Rule {
                from_frame_pointer: false,
                distance: 8,
                return_address: Some(-8),
                saved_frame_pointer: None,
            });
        };
        let rule = Rule::at(library, address);
        if self.rules.len() == MAX_RULES {
            self.rules.clear();
        }
        self.rules.insert(address, rule);
        rule
    }
}
