//! Frameworks that have their own words for streams and their order.

use cuvet_ledger::Buffer;
use cuvet_ledger::hazard::{Culprit, StreamName};

#[derive(Clone, Copy)]
pub enum Framework {
    PyTorch,
    CuPy,
}

impl Framework {
    fn of_path(path: &str) -> Option<Self> {
        [
            ("/torch/", Self::PyTorch),
            ("/libtorch", Self::PyTorch),
            ("/cupy/", Self::CuPy),
            ("/cupy_backends/", Self::CuPy),
        ]
        .into_iter()
        .find_map(|(part, framework)| path.contains(part).then_some(framework))
    }

    /// The one that made either access, or the buffer.
    pub fn of(culprits: [&Culprit; 2], buffer: Option<&Buffer>) -> Option<Self> {
        let calls = culprits
            .map(|(Culprit::Kernel { call, .. } | Culprit::Call(call) | Culprit::Host(call))| call);
        let frames =
            calls.into_iter().chain(buffer.map(|it| &it.allocated)).flat_map(|it| &*it.stack);
        let on_stacks = frames
            .filter_map(|it| it.module.as_deref().or(it.script.as_ref().map(|it| it.0.as_str())));
        let of_kernels = culprits.into_iter().filter_map(|culprit| match culprit {
            Culprit::Kernel { kernel, .. } => kernel.module.as_deref(),
            _ => None,
        });
        of_kernels.chain(on_stacks).find_map(Self::of_path)
    }

    /// `later` is the stream of the second access. With `is_reused`, its buffer is newer than the first.
    pub fn fix_for_race(self, later: Option<StreamName>, is_reused: bool) -> &'static str {
        match (self, later, is_reused) {
            (_, None, _) => "wait for the earlier access first, with its stream's `synchronize()`",
            (Self::PyTorch, _, true) => {
                "before the older tensor is freed, call `tensor.record_stream(other)`, where `other` is the stream of the earlier access"
            }
            (Self::CuPy, _, true) => {
                "keep the older array until the other stream has finished with it"
            }
            (Self::PyTorch, ..) => {
                "call `stream.wait_stream(other)` first, where `other` is the stream of the earlier access"
            }
            (Self::CuPy, ..) => {
                "call `stream.wait_event(other.record())` first, where `other` is the stream of the earlier access"
            }
        }
    }
}
