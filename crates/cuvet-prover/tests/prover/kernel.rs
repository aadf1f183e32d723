//! Kernels that take a pointer and two numbers, and launches of them.

use cuvet_prover::{Argument, Launch, Outcome, Room, Slice, Steps};
use cuvet_ptx::ast::Module;

pub struct Kernel {
    pub module: Module,
    pub slice: Slice,
}

#[derive(Clone, Copy, Debug)]
pub struct Call {
    pub blocks: u32,
    pub threads: u32,
    pub numbers: [i32; 2],
    pub room: Room,
}

impl Call {
    pub fn new(blocks: u32, threads: u32, numbers: [i32; 2], bytes_after: u64) -> Self {
        Self { blocks, threads, numbers, room: Room { bytes_before: 0, bytes_after, low_byte: 0 } }
    }
}

impl Kernel {
    /// `%d0` is the pointer, `%r0` and `%r1` the numbers, `%r2` the thread's index in its block, `%r3`
    /// its index in the grid, and `%r4` the grid's threads.
    pub fn new(body: &str) -> Self {
        let text = format!(
            ".version 8.0\n.target sm_80\n.address_size 64\n\
             .entry k(.param .u64 pointer, .param .u32 first, .param .u32 second) {{\n\
             .reg .b16 %h<99>; .reg .b32 %r<99>; .reg .b64 %d<99>; .reg .pred %p<99>;\n\
             .shared .align 4 .b8 tile[256];\n\
             ld.param.u64 %d0, [pointer]; ld.param.u32 %r0, [first]; ld.param.u32 %r1, [second];\n\
             mov.u32 %r2, %tid.x; mov.u32 %r3, %ctaid.x; mov.u32 %r5, %ntid.x; mov.u32 %r4, %nctaid.x;\n\
             mad.lo.s32 %r3, %r3, %r5, %r2; mul.lo.s32 %r4, %r4, %r5;\n{body}\nret;\n}}"
        );
        let module = cuvet_ptx::parse(&text).unwrap();
        Self { slice: Slice::of(&module, "k").unwrap(), module }
    }

    pub fn launch(&self, call: Call) -> Launch {
        let arguments = self.slice.fields().iter().map(|field| match field.parameter {
            0 => Argument::Pointer(call.room),
            index => Argument::Number(call.numbers[index as usize - 1].into()),
        });
        let (grid, block) = ([call.blocks, 1, 1], [call.threads, 1, 1]);
        Launch { grid, block, shared_bytes: 0, arguments: arguments.collect() }
    }

    pub fn prove(&self, call: Call) -> Outcome {
        self.slice.prove(&self.launch(call), (&Steps::default(), 0), &mut 100_000)
    }

    pub fn proves(&self, call: Call) -> bool {
        matches!(self.prove(call), Outcome::Proved(_))
    }
}
