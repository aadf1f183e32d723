// An event, an allocation and a pool that a process shares with its child.
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "expect.h"

struct Handles {
  cudaIpcEventHandle_t event;
  cudaIpcMemHandle_t plain;
  cudaMemPoolPtrExportData pooled;
  int pool;
};

const cudaMemAllocationHandleType BY_DESCRIPTOR = cudaMemHandleTypePosixFileDescriptor;

__global__ void set(int* place, int value) { *place = value; }
__global__ void add(int* sum, const int* term) { *sum += *term; }

int child() {
  Handles handles;
  EXPECT(read(STDIN_FILENO, &handles, sizeof handles) == sizeof handles);
  cudaEvent_t event;
  cudaMemPool_t pool;
  void *plain, *pooled, *other;
  EXPECT(!cudaIpcOpenEventHandle(&event, handles.event));
  EXPECT(!cudaIpcOpenMemHandle(&plain, handles.plain, cudaIpcMemLazyEnablePeerAccess));
  EXPECT(!cudaMemPoolImportFromShareableHandle(&pool, (void*)(long)handles.pool, BY_DESCRIPTOR, 0));
  cudaMemAccessDesc access{{cudaMemLocationTypeDevice, 0}, cudaMemAccessFlagsProtReadWrite};
  EXPECT(!cudaMemPoolSetAccess(pool, &access, 1) && !cudaMemPoolImportPointer(&pooled, pool, &handles.pooled));
  EXPECT(cudaMallocFromPoolAsync(&other, 4, pool, 0) && cudaGetLastError());
  EXPECT(!cudaStreamWaitEvent(0, event));
  add<<<1, 1>>>((int*)pooled, (int*)plain);
  EXPECT(!cudaFreeAsync(pooled, 0) && !cudaDeviceSynchronize() && !cudaIpcCloseMemHandle(plain));
  return failures;
}

int main(int count, char** words) {
  if (count > 1) return child();
  Handles handles;
  cudaEvent_t event;
  cudaMemPool_t pool;
  cudaMemPoolProps properties{cudaMemAllocationTypePinned, BY_DESCRIPTOR, {cudaMemLocationTypeDevice, 0}};
  int *plain, *pooled, ends[2], status, sum;
  EXPECT(!cudaEventCreate(&event, cudaEventInterprocess | cudaEventDisableTiming));
  EXPECT(!cudaMemPoolCreate(&pool, &properties) && !cudaMallocAsync(&pooled, 4, pool, 0) && !cudaMalloc(&plain, 4));
  EXPECT(!cudaIpcGetEventHandle(&handles.event, event) && !cudaIpcGetMemHandle(&handles.plain, plain));
  EXPECT(!cudaMemPoolExportToShareableHandle(&handles.pool, pool, BY_DESCRIPTOR, 0));
  EXPECT(!cudaMemPoolExportPointer(&handles.pooled, pooled));
  set<<<1, 1>>>(plain, 30);
  set<<<1, 1>>>(pooled, 12);
  cudaEventRecord(event);
  EXPECT(!pipe(ends) && write(ends[1], &handles, sizeof handles) == sizeof handles);
  if (fork() == 0) {
    dup2(ends[0], STDIN_FILENO);
    fcntl(handles.pool, F_SETFD, 0);
    _exit(execl("/proc/self/exe", words[0], "child", nullptr));
  }
  EXPECT(wait(&status) > 0 && status == 0);
  EXPECT(!cudaMemcpy(&sum, pooled, 4, cudaMemcpyDeviceToHost) && sum == 42);
  return finish();
}
