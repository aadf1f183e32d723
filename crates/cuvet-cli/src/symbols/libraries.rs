//! Tells a project's dependencies from its own code: installed, vendored and fetched ones.

use std::path::{Path, PathBuf};

use cuvet_wire::fits;

use super::frame::Frame;

/// Folders in which projects and package managers keep what others wrote.
const DEPENDENCY_FOLDERS: &str = "third_party third-party thirdparty 3rdparty 3rd_party extern \
     external externals vendor vendored deps _deps tpl tpls submodules subprojects .cpm cpm \
     vcpkg_installed .conan .conan2 spack-stage conda-bld";
/// Where systems install libraries.
const SYSTEM_PREFIXES: [&str; 3] = ["/usr", "/opt", "/nix/store"];
/// Libraries that are often used from a checkout of their own, which no path gives away.
const KNOWN_PATHS: &str = "/include/matx/ /include/RAJA/ /include/camp/ /include/vecmem/ \
     /include/cutlass/ /include/cute/ /include/ATen/ /include/c10/ /Eigen/src/ /Kokkos_ \
     /include/AdaptiveCpp/";
const KNOWN_NAMESPACES: &str = "Kokkos:: RAJA:: camp:: umpire:: chai:: LvArray:: matx:: vecmem:: amgx:: \
     cutlass:: cute:: Eigen:: alpaka:: at:: c10:: torch:: hipsycl:: sycl::";

#[derive(clap::Args)]
pub struct OwnershipFlags {
    /// Take the code in this folder or file for a library's, and report its callers' lines
    #[arg(long, value_name = "PATH")]
    pub library: Vec<String>,
    /// Take the code in this folder or file for your own
    #[arg(long, value_name = "PATH")]
    pub user_code: Vec<String>,
}

/// What the user has said of a path, in which `*` stands for any text.
#[derive(Clone, Debug, PartialEq)]
pub struct Claim {
    pub path: String,
    pub is_library: bool,
}

impl OwnershipFlags {
    pub fn claims(&self) -> impl Iterator<Item = Claim> {
        let libraries = self.library.iter().map(|path| (path, true));
        let all = libraries.chain(self.user_code.iter().map(|path| (path, false)));
        all.map(|(path, is_library)| Claim { path: path.clone(), is_library })
    }
}

#[derive(Default)]
pub struct Libraries {
    /// Their paths are absolute, or start with `*`.
    pub claims: Vec<Claim>,
    /// Those for which [`is_library_folder`] held.
    pub folders: Vec<PathBuf>,
}

impl Libraries {
    /// Whether the user says that this is a library's code. The longest path that fits decides.
    pub fn claimed(&self, frame: &Frame) -> Option<bool> {
        let paths = || [&frame.file, &frame.module].into_iter().flatten();
        let covers = |claim: &&Claim| {
            let inside = format!("{}/*", claim.path);
            paths().any(|path| fits(&claim.path, path) || fits(&inside, path))
        };
        let closest = self.claims.iter().filter(covers).max_by_key(|claim| claim.path.len());
        closest.map(|claim| claim.is_library)
    }

    /// `function` is the frame's, demangled. `working` is the program's working folder.
    pub fn hold(&self, frame: &Frame, function: &str, working: &Path) -> bool {
        let in_namespace = KNOWN_NAMESPACES.split_whitespace().any(|it| function.starts_with(it));
        let shared_object = frame.module.as_deref().filter(|module| module.contains(".so"));
        let in_module = shared_object.is_some_and(|module| self.hold_path(module, working));
        match frame.source() {
            None => in_namespace || in_module,
            Some((file, _)) => {
                // Device code may have only its kernel's name, whatever was inlined into it.
                let is_host = frame.address.is_some();
                (is_host && in_namespace)
                    || KNOWN_PATHS.split_whitespace().any(|part| file.contains(part))
                    || self.hold_path(file, working)
            }
        }
    }

    /// A project may itself lie under `/opt` or `external`, so what a path shares with the working
    /// folder says nothing.
    fn hold_path(&self, path: &str, working: &Path) -> bool {
        let path = Path::new(path);
        let shared = path.iter().zip(working).take_while(|(a, b)| a == b).count();
        let is_named = |names: &str| {
            let mut own_folders = path.parent().into_iter().flatten().skip(shared);
            own_folders.any(|it| names.split_whitespace().any(|name| it.eq_ignore_ascii_case(name)))
        };
        let is_installed = SYSTEM_PREFIXES.iter().any(|prefix| path.starts_with(prefix))
            && shared <= 2
            && is_named("include lib lib64");
        is_installed
            || is_named(DEPENDENCY_FOLDERS)
            || self.folders.iter().any(|folder| path.starts_with(folder))
    }
}

/// Whether this machine's files show a folder to be a Git submodule, or the headers of an
/// installed package.
pub fn is_library_folder(folder: &Path) -> bool {
    let git = folder.join(".git");
    let is_submodule =
        git.is_file() && std::fs::read_to_string(git).is_ok_and(|link| link.contains("/modules/"));
    let prefix = folder.parent().filter(|_| folder.ends_with("include"));
    let has_packages = |prefix: &Path| {
        let indexes = ["lib/cmake", "lib64/cmake", "lib/pkgconfig", "lib64/pkgconfig"];
        indexes.iter().any(|index| prefix.join(index).is_dir())
            && !prefix.join("CMakeLists.txt").exists()
    };
    is_submodule || prefix.is_some_and(has_packages)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frame(file: &str, address: Option<u64>) -> Frame {
        Frame { file: Some(file.into()), line: 1, address, ..Frame::default() }
    }

    #[test]
    fn dependencies_are_known_by_where_they_lie() {
        for (working, file, expected) in [
            ("/p/build", "/p/src/solver.cu", false),
            ("/p/build", "/p/include/solver.h", false),
            ("/p/build", "/p/build/_deps/fmt-src/src/os.cc", true),
            ("/p/build", "/p/Third_Party/mesh/mesh.cu", true),
            ("/p/build", "/p/src/external", false),
            ("/external/p/build", "/external/p/src/solver.cu", false),
            ("/p", "/opt/mesh/include/mesh.h", true),
            ("/opt/p/build", "/opt/mesh/include/mesh.h", true),
            ("/opt/p/build", "/opt/p/include/solver.h", false),
            ("/p", "/opt/p/src/solver.cu", false),
            ("/p", "/src/kokkos/core/src/Cuda/Kokkos_CudaSpace.cpp", true),
            ("/MatX/build", "/MatX/include/matx/core/allocator.h", true),
            ("/p", "/home/a/include/AdaptiveCpp/hipSYCL/sycl/usm.hpp", true),
            ("/MatX/build", "/MatX/examples/radar.cu", false),
        ] {
            let found = Libraries::default().hold(&frame(file, None), "f", working.as_ref());
            assert_eq!(found, expected, "{file} from {working}");
        }
    }

    #[test]
    fn a_users_lambda_in_a_librarys_kernel_is_the_users() {
        let hold = |at| Libraries::default().hold(&frame("/a.cu", at), "RAJA::f", "/".as_ref());
        assert_eq!([None, Some(16)].map(hold), [false, true]);
    }

    #[test]
    fn the_longest_claim_decides() {
        let claims = [("/p/lib", true), ("/p/lib/mine", false), ("*.gen.cu", true)];
        let claims = claims.map(|(path, is_library)| Claim { path: path.into(), is_library });
        let libraries = Libraries { claims: claims.into(), folders: Vec::new() };
        let files = ["/p/lib/a.cu", "/p/lib/mine/a.cu", "/p/library.cu", "/p/a.gen.cu"];
        let claimed = files.map(|file| libraries.claimed(&frame(file, None)));
        assert_eq!(claimed, [Some(true), Some(false), None, Some(true)]);
    }
}
