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
    pub fn fix_for_race(
        self,
        later: Option<StreamName>,
        is_reused: bool,
        first: &str,
        second: &str,
    ) -> String {
        match (self, later, is_reused) {
            (_, None, _) => format!("wait for {first} first, with its stream's `synchronize()`"),
            (Self::PyTorch, _, true) => format!(
                "call `tensor.record_stream(stream)` with the stream of {first}, before the older tensor is freed"
            ),
            (Self::CuPy, _, true) => {
                format!("keep the older array until the stream of {first} has finished with it")
            }
            (Self::PyTorch, ..) => format!(
                "call `stream.wait_stream(other)` before {second}, where `other` is the stream of {first}"
            ),
            (Self::CuPy, ..) => format!(
                "call `stream.wait_event(other.record())` before {second}, where `other` is the stream of {first}"
            ),
        }
    }
}
