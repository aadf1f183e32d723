//! Tells the user's own code from the code that it calls.

use std::path::Path;

use super::frame::Frame;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    User,
    /// Another project's code that the user's is built with, such as Kokkos.
    Dependency,
    /// CUB, Thrust, cuBLAS and the like, which make CUDA calls of their own.
    CudaLibrary,
    /// The driver, the runtime, launch stubs, standard libraries and cuvet itself.
    Platform,
}

const PLATFORM_MODULES: &str = "libcuda libcudart libcupti libcuvet libcuvet_runtime libc libm libdl libpthread libstdc++ libc++ \
     libc++abi libgcc_s ld-linux linux-vdso libffi";
const LIBRARY_MODULES: &str = "libcublas libcublasLt libcudnn libcufft libcufile libcurand libcusolver libcusparse \
     libcusparseLt libcutensor libcudss libnccl libnvrtc libnvJitLink libnvjpeg libnvshmem libnppc";
const PLATFORM_FOLDERS: &str = "/usr/include/ /usr/local/cuda /opt/cuda/ /include/c++/ /lib/clang/ /lib/gcc/ /include/crt/ \
     -linux/include/ /rustc/ /.cargo/registry/ /rustlib/src/ /sysdeps/ /cuvet/src/ \
     /cuvet-driver/src/ /cuvet-runtime/ /include/cuvet/ /nvtx3/ /include/umpire/ /include/rmm/";
/// Python's own library, what was installed beside it, and the code that PyTorch makes at run time.
const PYTHON_FOLDERS: &str = "/site-packages/ /dist-packages/ /lib/python3 /lib64/python3 <frozen <shim <eval_with_key /torchinductor_ \
     /python/sitecustomize.py";
/// These come with the paths of their builders' sources.
const PYTHON_MODULES: &str =
    "/lib-dynload/ -packages/cupy/ -packages/cupy_backends/ -packages/cuda/";
const LIBRARY_FOLDERS: &str =
    "/include/cccl/ /include/cub/ /include/thrust/ /include/cuda/ /cub/cub/ /thrust/thrust/";
/// The toolkit can be installed anywhere, so its headers are known by name too.
const PLATFORM_FILES: &str = "cuda_runtime cuda_fp cuda_bf16. cuda_pipeline cuda_awbarrier cooperative_groups \
     device_atomic_functions. device_functions. _intrinsics.h _atomic_functions.h \
     vector_functions. .cudafe1.stub. nvcc_internal_extended_lambda \
     announce.hpp announce_umpire.hpp announce_rmm.hpp";
const PLATFORM_FUNCTIONS: &str = "__cuda __nv_ __internal_ libcudart_ cudart:: std:: core:: __gnu_cxx:: __libc_ cuvet:: \
     <cuvet:: cuvet_driver:: nvtx umpire:: rmm::";
const LIBRARY_FUNCTIONS: &str = "cub:: thrust:: cuda::";

/// Whether `path` is one of the libraries in `list`, of any version or part.
fn is_one_of(list: &str, path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or_default();
    let mut rests = list.split_whitespace().filter_map(|stem| name.strip_prefix(stem));
    rests.any(|rest| {
        rest.starts_with(".so") || rest.starts_with('-') || name.starts_with("libcudnn_")
    })
}

/// Whether a report should list this library's build.
pub fn is_cuda_library(path: &str) -> bool {
    is_one_of("libcuda libcudart libcupti", path) || is_one_of(LIBRARY_MODULES, path)
}

/// Whether the frame is in NVIDIA's runtime, shared or static.
pub fn is_cuda_runtime(frame: &Frame) -> bool {
    let function = frame.function.as_deref().unwrap_or_default();
    is_one_of("libcudart", frame.module.as_deref().unwrap_or_default())
        || ["libcudart_", "__cuda"].iter().any(|start| function.starts_with(start))
}

/// Whether the frame's function is named as the runtime's calls are.
pub fn is_runtime_call(frame: &Frame) -> bool {
    let rest = frame.function.as_deref().and_then(|name| name.strip_prefix("cuda"));
    rest.is_some_and(|rest| rest.starts_with(char::is_uppercase))
}

/// By names alone, and never [`Owner::Dependency`]. `function` is the frame's, demangled.
pub fn owner(frame: &Frame, function: &str, cache: &Path) -> Owner {
    let module = frame.module.as_deref().unwrap_or_default();
    if is_one_of(LIBRARY_MODULES, module) {
        Owner::CudaLibrary
    } else if is_one_of(PLATFORM_MODULES, module)
        || function.contains("__device_stub_")
        || is_pythons(frame.source().map_or(module, |(file, _)| file))
        || PYTHON_MODULES.split_whitespace().any(|folder| module.contains(folder))
        || (frame.file.as_deref(), function) == (Some("<string>"), "launcher")
    {
        Owner::Platform
    } else if let Some((file, _)) = frame.source() {
        owner_of_file(file, cache)
    } else {
        owner_of_function(function)
    }
}

fn is_pythons(path: &str) -> bool {
    PYTHON_FOLDERS.split_whitespace().any(|folder| path.contains(folder))
}

fn owner_of_file(file: &str, cache: &Path) -> Owner {
    let name = file.rsplit('/').next().unwrap_or_default();
    let has = |text: &str, list: &str| list.split_whitespace().any(|part| text.contains(part));
    let is_header = !name.ends_with(".cu") && !name.ends_with(".cpp");
    if is_header && has(file, LIBRARY_FOLDERS) {
        Owner::CudaLibrary
    } else if is_header
        && (has(file, PLATFORM_FOLDERS)
            || has(name, PLATFORM_FILES)
            || (file.contains("/nvidia/") && file.contains("/include/"))
            || Path::new(file).starts_with(cache))
    {
        Owner::Platform
    } else {
        Owner::User
    }
}

fn owner_of_function(name: &str) -> Owner {
    let starts = |list: &str| list.split_whitespace().any(|prefix| name.starts_with(prefix));
    let is_runtime_call =
        name.strip_prefix("cuda").is_some_and(|rest| rest.starts_with(char::is_uppercase));
    if starts(LIBRARY_FUNCTIONS) {
        Owner::CudaLibrary
    } else if starts(PLATFORM_FUNCTIONS) || is_runtime_call || name == "_start" {
        Owner::Platform
    } else {
        Owner::User
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::symbols::names;

    #[test]
    fn frames_have_the_right_owners() {
        use Owner::*;
        for (module, function, file, expected) in [
            ("/app", "main", "/home/a/thrust/examples/sort.cu", User),
            ("/app", "main", "/usr/local/cuda/samples/a.cu", User),
            ("/libcudapi.so", "solve", "", User),
            ("/app", "_Z8cudaInitv", "/src/setup.cpp", User),
            ("/app", "cudaMalloc", "", Platform),
            ("/app", "libcudart_static_4d8b", "", Platform),
            ("/lib/libcudart-9a1b.so.12", "", "", Platform),
            ("/app", "_Z19__device_stub__fillPii", "/src/a.cu", Platform),
            ("/app", "atomicAdd", "/x/include/device_atomic_functions.hpp", Platform),
            ("/app", "copy", "/src/nvcc_internal_extended_lambda_implementation", Platform),
            ("/app", "cudaMalloc", "/cache/h/1f/runtime.h", Platform),
            ("", "hook", "/var/cache/cuvet/lib/1f/python/sitecustomize.py", Platform),
            ("/app", "Sum", "/x/include/cccl/cub/util_device.cuh", CudaLibrary),
            ("/app", "_ZN3cub10PtxVersionERi", "", CudaLibrary),
            ("", "forward", "/v/site-packages/torch/nn/conv.py", Platform),
            ("/v/site-packages/torch/lib/libc10.so", "f", "", Platform),
            ("/v/site-packages/mine.so", "f", "/src/mine.cpp", User),
            ("/x/libcudnn_ops.so.9", "", "", CudaLibrary),
        ] {
            let frame = Frame {
                module: Some(module.into()),
                function: Some(function.into()),
                file: Some(file.into()),
                line: u32::from(!file.is_empty()),
                ..Frame::default()
            };
            assert_eq!(
                owner(&frame, &names::full(function), Path::new("/cache")),
                expected,
                "{frame:?}"
            );
        }
    }
}
