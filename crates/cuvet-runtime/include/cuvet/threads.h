// Thread indices, barriers, fences and clocks.
#pragma once

// Each member reads its special register where it is used, so the variables need no storage.
#define __CUVET_AXIS(axis, reg)                                     \
  __declspec(property(get = __##axis)) unsigned axis;               \
  __CUVET_DEVICE unsigned __##axis() { return __nvvm_read_ptx_sreg_##reg##_##axis(); }
#define __CUVET_INDEX(name, reg)                                                            \
  struct __cuvet_##name {                                                                   \
    __CUVET_AXIS(x, reg) __CUVET_AXIS(y, reg) __CUVET_AXIS(z, reg)                          \
    __CUVET_DEVICE_METHOD operator uint3() const { return uint3{__x(), __y(), __z()}; }     \
    __CUVET_DEVICE_METHOD operator dim3() const { return dim3(__x(), __y(), __z()); }       \
  };                                                                                        \
  static __device__ constexpr __cuvet_##name name{};

__CUVET_INDEX(threadIdx, tid)
__CUVET_INDEX(blockIdx, ctaid)
__CUVET_INDEX(blockDim, ntid)
__CUVET_INDEX(gridDim, nctaid)
static constexpr int warpSize = 32;

// Unlike __syncthreads, threads may wait for each other at different calls of this.
__CUVET_DEVICE void __cuvet_sync_block() { asm volatile("barrier.sync 0;" ::: "memory"); }

// __syncthreads itself is built into clang.
#define __CUVET_BARRIER(name, result, operation, finish)                                                 \
  __CUVET_DEVICE int name(int predicate) {                                                               \
    int answer;                                                                                          \
    asm volatile("{ .reg .pred %%in, %%out; setp.ne.s32 %%in, %1, 0; bar.red." operation " " result      \
                 ", 0, %%in; " finish " }" : "=r"(answer) : "r"(predicate) : "memory");                  \
    return answer;                                                                                       \
  }
__CUVET_BARRIER(__syncthreads_count, "%0", "popc.u32", "")
__CUVET_BARRIER(__syncthreads_and, "%%out", "and.pred", "selp.s32 %0, 1, 0, %%out;")
__CUVET_BARRIER(__syncthreads_or, "%%out", "or.pred", "selp.s32 %0, 1, 0, %%out;")

__CUVET_DEVICE void __barrier_sync(unsigned id) { asm volatile("barrier.sync %0;" ::"r"(id) : "memory"); }
__CUVET_DEVICE void __barrier_sync_count(unsigned id, unsigned count) {
  asm volatile("barrier.sync %0, %1;" ::"r"(id), "r"(count) : "memory");
}

__CUVET_DEVICE void __threadfence_block() { __nvvm_membar_cta(); }
__CUVET_DEVICE void __threadfence() { __nvvm_membar_gl(); }
__CUVET_DEVICE void __threadfence_system() { __nvvm_membar_sys(); }
__CUVET_DEVICE void cudaGridDependencySynchronize() { asm volatile("griddepcontrol.wait;" ::: "memory"); }
__CUVET_DEVICE void cudaTriggerProgrammaticLaunchCompletion() {
  asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
}
extern "C" __device__ void cudaGraphSetConditional(cudaGraphConditionalHandle, unsigned);
__CUVET_DEVICE void __trap() { asm volatile("trap;"); }
__CUVET_DEVICE void __nanosleep(unsigned nanoseconds) { asm volatile("nanosleep.u32 %0;" ::"r"(nanoseconds)); }
__CUVET_DEVICE long long clock64() { return __nvvm_read_ptx_sreg_clock64(); }
__CUVET_DEVICE long clock() { return clock64(); }
