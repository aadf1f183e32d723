//! Writes the headers' functions and error codes from this crate's definitions.
//!
//! After a change, run `CUVET_TEST_RECORD=1 cargo test -p cuvet-runtime`.

use std::fs;
use std::path::Path;

use crate::messages::MESSAGES;
use crate::*;

/// A function's name, and each parameter's Rust type and default argument.
pub type Declaration = (&'static str, &'static [(&'static str, &'static str)]);

#[rustfmt::skip]
const MODULES: &[&[Declaration]] = &[
    devices::DECLARATIONS, properties::DECLARATIONS, memory::DECLARATIONS, copies::DECLARATIONS,
    pitched::DECLARATIONS, arrays::DECLARATIONS, textures::DECLARATIONS, variables::DECLARATIONS,
    streams::DECLARATIONS, kernels::DECLARATIONS, graphs::DECLARATIONS, graph_shape::DECLARATIONS,
    nodes::DECLARATIONS, sharing::DECLARATIONS,
];

/// The Rust types whose C names differ. One that starts with `cuda` has the same name in both.
#[rustfmt::skip]
const C_TYPES: &[(&str, &str)] = &[
    ("i32", "int"), ("u32", "unsigned"), ("u64", "unsigned long long"), ("usize", "size_t"),
    ("f32", "float"), ("c_char", "char"), ("c_void", "void"), ("Address", "void*"),
    ("ConstAddress", "const void*"), ("HostAddress", "const void*"), ("Dim3", "dim3"),
    ("Stream", "cudaStream_t"), ("Direction", "cudaMemcpyKind"), ("Volume", "cudaMemcpy3DParms"),
    ("Pitched", "cudaPitchedPtr"), ("Properties", "cudaDeviceProp"),
    ("Attributes", "cudaFuncAttributes"), ("PointerAttributes", "cudaPointerAttributes"),
    ("KernelNode", "cudaKernelNodeParams"), ("LaunchConfig", "cudaLaunchConfig_t"),
    ("Channels", "cudaChannelFormatDesc"), ("Resource", "cudaResourceDesc"),
    ("Sampling", "cudaTextureDesc"), ("ResourceView", "struct cudaResourceViewDesc"),
    ("NewNode", "cudaGraphNode_t*"), ("Nodes", "cudaGraphNode_t const*"),
    ("CUstream", "cudaStream_t"), ("CUevent", "cudaEvent_t"), ("CUarray", "cudaArray_t"),
    ("CUfunction", "cudaFunction_t"), ("CUgraph", "cudaGraph_t"), ("CUgraphNode", "cudaGraphNode_t"),
    ("CUgraphExec", "cudaGraphExec_t"), ("CUmemoryPool", "cudaMemPool_t"),
    ("CUhostFn", "cudaHostFn_t"), ("CUstreamCallback", "cudaStreamCallback_t"),
    ("CUmemLocation", "cudaMemLocation"), ("CUmemAccessDesc", "cudaMemAccessDesc"),
    ("CUmemPoolProps", "cudaMemPoolProps"), ("CUipcMemHandle", "cudaIpcMemHandle_t"),
    ("CUipcEventHandle", "cudaIpcEventHandle_t"), ("CUmemPoolPtrExportData", "cudaMemPoolPtrExportData"),
    ("CUmemcpyAttributes", "cudaMemcpyAttributes"), ("CUDA_MEMCPY3D_BATCH_OP", "cudaMemcpy3DBatchOp"),
    ("CUgraphEdgeData", "cudaGraphEdgeData"), ("CUgraphNodeParams", "cudaGraphNodeParams"),
    ("CUgraphExecUpdateResultInfo", "cudaGraphExecUpdateResultInfo"),
    ("CUDA_MEMSET_NODE_PARAMS", "cudaMemsetParams"), ("CUDA_HOST_NODE_PARAMS", "cudaHostNodeParams"),
    ("CUDA_MEM_ALLOC_NODE_PARAMS", "cudaMemAllocNodeParams"),
];

fn c_type(rust: &str) -> String {
    #[rustfmt::skip]
    const POINTERS: [(&str, &str); 5] = [
        ("Out<", "*"), ("*mut ", "*"), ("Option<&mut ", "*"), ("*const ", " const*"),
        ("Option<&", " const*"),
    ];
    for (start, pointer) in POINTERS {
        if let Some(target) = rust.strip_prefix(start) {
            let target = if start.contains('<') { &target[..target.len() - 1] } else { target };
            return c_type(target) + pointer;
        }
    }
    match C_TYPES.iter().find(|(name, _)| *name == rust) {
        Some((_, c)) => (*c).to_owned(),
        None if rust.starts_with("cuda") => rust.to_owned(),
        None => panic!("`{rust}` has no C name"),
    }
}

fn declare((name, parameters): &Declaration) -> String {
    let parameter = |&(rust, default): &(&str, &str)| match default {
        "" => c_type(rust),
        _ => format!("{} __CUVET_OR({default})", c_type(rust)),
    };
    let list = parameters.iter().map(parameter).collect::<Vec<_>>().join(", ");
    format!("__CUVET_API({name}, {});\n", if list.is_empty() { "void" } else { &list })
}

fn compare(header: &str, body: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("include/cuvet").join(header);
    let text = format!("// Written by src/declarations.rs.\n#pragma once\n\n{body}");
    if std::env::var_os("CUVET_TEST_RECORD").is_some() {
        fs::write(&path, &text).unwrap();
    }
    assert!(fs::read_to_string(path).unwrap() == text, "{header} is out of date; see {}", file!());
}

#[test]
fn the_header_declares_every_function() {
    let groups: Vec<String> = MODULES.iter().map(|it| it.iter().map(declare).collect()).collect();
    compare("functions.h", &groups.join("\n"));
}

#[test]
fn the_header_has_every_error_code() {
    let line = |(code, name, _): &(i32, &std::ffi::CStr, _)| {
        format!("  {} = {code},\n", name.to_str().unwrap())
    };
    let lines: String = MESSAGES.iter().map(line).collect();
    compare("errors.h", &format!("typedef enum cudaError {{\n{lines}}} cudaError_t;\n"));
}
