"""Run by each Python under `cuvet run`, to let cuvet see frameworks' arrays and source lines.

A wrapper of someone else's function passes on every argument that it has no use for.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

# Every Python runs this file, and `typing` is slow to import.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def watch_arrays(ndarray: Any) -> Callable[[int], bytes | None]:
    """Gives a function that describes the array, if any, for which this many bytes are taken."""
    import threading
    import weakref

    latest = threading.local()

    # An array has its shape and type before it has memory. CuPy's own code makes one with
    # `_no_init` and then fills it in; any other goes through `_init`.
    def new_array(cls: type, *arguments: object, **named: object) -> object:
        array = new(cls, *arguments, **named)
        latest.array = weakref.ref(array)
        return array

    def init_array(array: object, *arguments: object, **named: object) -> None:
        latest.array = weakref.ref(array)
        init(array, *arguments, **named)

    def describe(size: int) -> bytes | None:
        array = vars(latest).pop("array", lambda: None)()
        if array is None or array.data is not None or not array.size or array.nbytes != size:
            return None
        return f"{array.dtype.name}{list(array.shape)}".encode()

    try:
        new, init = ndarray.__new__, ndarray._init
        ndarray.__new__, ndarray._init = staticmethod(new_array), init_array
    except (AttributeError, TypeError):
        pass  # In a CuPy that makes its arrays in another way, they go undescribed.
    return describe


def announce_blocks(memory_hook: ModuleType, describe: Callable[[int], bytes | None]) -> None:
    import ctypes
    import threading

    # Holding the interpreter's lock keeps a block's release ahead of its reuse.
    agent = ctypes.PyDLL("libcuda.so.1")
    word = ctypes.c_uint64

    class Hook(memory_hook.MemoryHook):  # type: ignore[name-defined, misc]
        name = "cuvet"

        def malloc_postprocess(self, mem_ptr: int, size: int, **_: int) -> None:
            agent.cuvetNamedBlockAnnounce(word(mem_ptr), word(size), describe(size))

        def free_preprocess(self, mem_ptr: int, **_: int) -> None:
            agent.cuvetBlockRelease(word(mem_ptr))

    # CuPy's hooks are a thread's own, and a block that one thread missed would look freed.
    def hook_thread() -> None:
        if Hook.name not in memory_hook.get_memory_hooks():
            Hook().__enter__()

    if threading.active_count() == 1 or in_other_threads(hook_thread):
        hook_thread()
        in_new_threads(hook_thread)


def in_new_threads(function: Callable[[], None]) -> None:
    """Has each thread that starts from now on call the function first."""
    import threading

    start = threading.Thread._bootstrap_inner  # type: ignore[attr-defined]

    def start_with_function(*arguments: object, **named: object) -> object:
        function()
        return start(*arguments, **named)

    threading.Thread._bootstrap_inner = start_with_function  # type: ignore[attr-defined]


def in_other_threads(function: Callable[[], None]) -> bool:
    """Has each running thread call the function once, where this Python can: from 3.12."""
    import threading

    if not hasattr(threading, "setprofile_all_threads"):
        return False
    own, others = sys.getprofile(), threading.getprofile()

    def once(*_: object) -> None:
        sys.setprofile(others)
        function()

    threading.setprofile_all_threads(once)
    threading.setprofile(others)
    sys.setprofile(own)
    return True


def is_installed(path: str) -> bool:
    return any(part in path for part in ["/site-packages/", "/dist-packages/", "/lib/python3"])


def place_in_scripts(source: str) -> tuple[str, int] | None:
    """The file and the line at which the user's Python has this text, if it does."""
    import linecache

    for module in list(sys.modules.values()):
        # A lazy module would load itself if it were asked for an attribute.
        path = vars(module).get("__file__") if type(module) is ModuleType else None
        if isinstance(path, str) and path.endswith(".py") and not is_installed(path):
            before, found, _ = "".join(linecache.getlines(path)).partition(source)
            if found:
                return os.path.abspath(path), before.count("\n") + 1
    return None


def keep_copy(source: str, suffix: str) -> str:
    import hashlib
    import tempfile

    folder = os.path.join(os.environ["CUVET_CACHE"], "sources")
    path = os.path.join(folder, hashlib.sha256(source.encode()).hexdigest()[:16] + suffix)
    os.makedirs(folder, mode=0o700, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
        file.write(source.encode())
    os.replace(file.name, path)
    return path


def with_place(source: str, caller: str) -> str:
    """CuPy deletes the file that it compiles, so this says where else reports find the source.

    `caller` is the file that asked for the kernel. Reports take a header in the cache for
    generated code, and show the user's line that launched it.
    """
    if "#include <cupy/carray.cuh>" in source:
        path, line = keep_copy(source, ".cuh"), 1
    elif place := place_in_scripts(source):
        path, line = place
    else:
        path, line = keep_copy(source, ".cuh" if "-packages/cupy" in caller else ".cu"), 1
    escaped = path.replace("\\", "\\\\").replace('"', '\\"')
    return f'#line {line} "{escaped}"\n{source}'


def keep_lines(compiler: ModuleType) -> None:
    original = compiler._compile_module_with_cache

    def compile_module(*arguments: Any, **named: Any) -> object:
        source, options = (*arguments, None, None)[:2]
        options = named.get("options", ()) if len(arguments) < 2 else options
        if not isinstance(source, str) or not isinstance(options, tuple):
            return original(*arguments, **named)
        try:
            source = with_place(source, sys._getframe(1).f_code.co_filename)
        except (OSError, UnicodeError):
            pass  # Reports then name the kernel, and show none of its lines.
        named.pop("options", None)
        return original(source, (*options, "--generate-line-info"), *arguments[2:], **named)

    compiler._compile_module_with_cache = compile_module  # type: ignore[attr-defined]


def watch_cupy(cupy: ModuleType) -> None:
    announce_blocks(cupy.cuda.memory_hook, watch_arrays(cupy.ndarray))
    keep_lines(cupy.cuda.compiler)


def watch_numba(dispatcher: ModuleType) -> None:
    """Compiles each kernel with line information, which leaves its code as it is."""
    original = dispatcher._Kernel.__init__

    def compile_kernel(*arguments: object, **named: object) -> None:
        if "lineinfo" in named and not named.get("debug"):
            named["lineinfo"] = True
        original(*arguments, **named)

    dispatcher._Kernel.__init__ = compile_kernel


def watch_jax(_: ModuleType) -> None:
    """XLA's own pool shows nobody its blocks. With the driver's, each array is a buffer."""
    if "XLA_PYTHON_CLIENT_ALLOCATOR" not in os.environ:
        os.environ["XLA_PYTHON_CLIENT_ALLOCATOR"] = "cuda_async"
        # Filling that pool in advance can, for a moment, take all the memory of a shared GPU.
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


WATCHERS = {"cupy": watch_cupy, "numba.cuda.dispatcher": watch_numba, "jaxlib": watch_jax}


class AfterImport:
    """An import hook that finds nothing itself."""

    def __init__(self) -> None:
        # Another hook may ask this one in its turn.
        self.seeking: set[str] = set()

    def find_spec(self, name: str, *where: Any) -> ModuleSpec | None:
        if name not in WATCHERS or name in self.seeking:
            return None
        finders = [it for it in sys.meta_path if it is not self and hasattr(it, "find_spec")]
        self.seeking.add(name)
        try:
            spec = next(filter(None, (finder.find_spec(name, *where) for finder in finders)), None)
        finally:
            self.seeking.remove(name)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_watch(module: ModuleType) -> None:
                execute(module)
                try:
                    if module.__name__ == name:
                        WATCHERS[name](module)
                except (AttributeError, KeyError, OSError) as error:
                    print(f"cuvet: cannot look inside this {name}: {error}", file=sys.stderr)

            spec.loader.exec_module = execute_and_watch  # type: ignore[method-assign]
        return spec


def run_hidden_sitecustomize() -> None:
    sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
    spec = PathFinder.find_spec("sitecustomize")
    if spec and spec.loader:
        from importlib.util import module_from_spec

        sys.modules["sitecustomize"] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules["sitecustomize"])


sys.meta_path.insert(0, AfterImport())
run_hidden_sitecustomize()
