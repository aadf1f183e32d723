// cuvet's C ABI. Generated from crates/cuvet-c/src/abi: do not edit.
//
// - A call that fails returns a status other than CUVET_OK, sets any pointer that it hands out to
//   null, and leaves its reason in cuvet_last_error(). A null handle is an error, except to the
//   calls that destroy, which then do nothing.
// - Any thread may use any handle, until the call that destroys it.
// - A `stream` is a live cudaStream_t of the device's primary context. Null is the legacy default
//   stream, whatever the program was compiled with.

#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct cuvet_allocator cuvet_allocator;

typedef struct cuvet_array cuvet_array;

typedef struct cuvet_arrays cuvet_arrays;

typedef struct cuvet_device cuvet_device;

// Its stream must live until it ends.
typedef struct cuvet_loan cuvet_loan;

// What a call returns. Later versions may add codes.
typedef uint32_t cuvet_status;

// Where memory lives.
typedef uint32_t cuvet_space;

// What another process needs to open a block with `cudaIpcOpenMemHandle`.
typedef struct cuvet_ipc_handle {
  // The bytes of the `cudaIpcMemHandle_t` of the whole segment that holds the block.
  uint8_t handle[64];
  // The block's offset from the address that opening the handle gives.
  uint64_t offset;
} cuvet_ipc_handle;

// A pool's figures. Sizes are in bytes.
typedef struct cuvet_statistics {
  // The sizes of the live blocks, as they were asked for.
  uint64_t live;
  // The sum of each stream's own peak of `live`.
  uint64_t peak_live;
  // Physical memory held from the driver.
  uint64_t reserved;
  uint64_t peak_reserved;
  uint64_t live_blocks;
  // The number of blocks ever handed out.
  uint64_t allocations;
  // The total size of the idle pages that were moved to another address, which is slow.
  uint64_t remapped;
} cuvet_statistics;

// The line that the trace gives as a cause: `{__FILE__, __LINE__}`. The file may be null.
typedef struct cuvet_caller {
  const char *file;
  uint32_t line;
} cuvet_caller;

// A side of the bus.
typedef uint32_t cuvet_side;

// What a loan is for.
typedef uint32_t cuvet_intent;

// Which driver to use.
typedef uint32_t cuvet_select;

// What a prefetch or a piece of advice did.
typedef uint32_t cuvet_outcome;

// How shared memory will be used.
typedef uint32_t cuvet_advice;

// Ordinary host memory, which most devices cannot reach.
#define CUVET_SPACE_HOST 1

// Page-locked host memory, which kernels reach over the bus.
#define CUVET_SPACE_PINNED 2

// The device's own memory, which the host cannot reach.
#define CUVET_SPACE_DEVICE 3

// Managed memory; pinned memory on a device without concurrent managed access.
#define CUVET_SPACE_SHARED 4

#define CUVET_SIDE_HOST 1

#define CUVET_SIDE_DEVICE 2

// Other copies stay current.
#define CUVET_READ 1

// Other copies go stale.
#define CUVET_WRITE 2

// Other copies go stale, and nothing moves in.
#define CUVET_OVERWRITE 3

// `libcuda.so.1` if it loads, as it always does under `cuvet run`; else the simulated device.
#define CUVET_SELECT_ANY 1

// `libcuda.so.1`, or an error.
#define CUVET_SELECT_GPU 2

// A simulated device inside this library, which the program's own CUDA calls do not see.
#define CUVET_SELECT_SIMULATED 3

// A move was queued.
#define CUVET_MOVED 1

// Memory in this space lives on that side.
#define CUVET_ALREADY_THERE 2

// Memory in this space does not move.
#define CUVET_DOES_NOT_APPLY 3

// The driver took the advice.
#define CUVET_ADVISED 4

// It is rarely written, so each side may keep a copy.
#define CUVET_READ_MOSTLY 1

// It is best kept on that side.
#define CUVET_PREFER_HOST 2

#define CUVET_PREFER_DEVICE 3

// It is to be kept mapped for that side, wherever it is.
#define CUVET_ACCESSED_BY_HOST 4

#define CUVET_ACCESSED_BY_DEVICE 5

#define CUVET_OK 0

// A null handle, an unknown constant, a bad alignment, a range out of bounds and the like.
#define CUVET_ERROR_ARGUMENT 1

// The message says who holds the memory.
#define CUVET_ERROR_OUT_OF_MEMORY 2

// There is no GPU, or no device of that number.
#define CUVET_ERROR_NO_DEVICE 3

// The address is not a live block of this allocator, as in a second free.
#define CUVET_ERROR_NOT_LIVE 4

// A loan of an array is in the way.
#define CUVET_ERROR_IN_USE 5

// The stream is capturing a graph.
#define CUVET_ERROR_CAPTURING 6

// A driver call failed.
#define CUVET_ERROR_DRIVER 7

// The device faulted in earlier work, and cannot be used again.
#define CUVET_ERROR_FAULT 8

// A bug in cuvet.
#define CUVET_ERROR_INTERNAL 9



#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Makes an allocator that calls the driver, or the host's allocator, for each block.
cuvet_status cuvet_allocator_create(const struct cuvet_device *device,
                                    cuvet_space space,
                                    struct cuvet_allocator **out);

// Makes a stream-ordered pool of device or pinned memory. A `limit` of 0 is no limit. Other
// devices cannot reach its blocks, and CUDA IPC cannot export them.
cuvet_status cuvet_pool_create(const struct cuvet_device *device,
                               const char *name,
                               cuvet_space space,
                               uint64_t limit,
                               struct cuvet_allocator **out);

// As `cuvet_pool_create`, for device memory that works with CUDA IPC and peer access, as MPI needs.
// Such a pool cannot remap idle pages, so it may hold more.
cuvet_status cuvet_pool_create_exportable(const struct cuvet_device *device,
                                          const char *name,
                                          uint64_t limit,
                                          struct cuvet_allocator **out);

// The CUDA IPC handle of a block from an exportable pool.
cuvet_status cuvet_pool_ipc_handle(const struct cuvet_allocator *pool,
                                   void *block,
                                   struct cuvet_ipc_handle *out);

// Also frees the blocks that are still live, after waiting for the device.
void cuvet_allocator_destroy(struct cuvet_allocator *allocator);

// The space that its blocks are really in; 0 for a null allocator.
cuvet_space cuvet_allocator_space(const struct cuvet_allocator *allocator);

// Allocates for use in the order of `stream`. `align` is a power of two, or 0 for 256. `name`, for
// errors and findings, may be null. The block is never null, even for 0 bytes.
cuvet_status cuvet_allocate(const struct cuvet_allocator *allocator,
                            size_t size,
                            size_t align,
                            const char *name,
                            void *stream,
                            void **out);

// As `cuvet_allocate`, but the block is ready at once for the host and for every stream.
cuvet_status cuvet_allocate_sync(const struct cuvet_allocator *allocator,
                                 size_t size,
                                 size_t align,
                                 const char *name,
                                 void **out);

// Frees a block after the work queued on `stream`. Only a pool does so without the host waiting.
// Freeing null does nothing.
cuvet_status cuvet_free(const struct cuvet_allocator *allocator, void *block, void *stream);

// Waits for the whole device, as `cudaFree` does, and then frees a block.
cuvet_status cuvet_free_sync(const struct cuvet_allocator *allocator, void *block);

// Says that an adopted stream uses a pool's block, so that the block's free follows it too.
cuvet_status cuvet_record_use(const struct cuvet_allocator *pool, void *block, void *stream);

// Lets a pool reuse the memory that it keeps for captured graphs: blocks that were allocated or freed
// on a capturing stream. None of those graphs may still be captured, running or launched again.
cuvet_status cuvet_pool_release_captured(const struct cuvet_allocator *pool);

// A pool's figures at this moment.
cuvet_status cuvet_pool_statistics(const struct cuvet_allocator *pool,
                                   struct cuvet_statistics *out);

// Waits for a pool's streams, and gives idle memory back until it holds at most `keep` bytes.
cuvet_status cuvet_pool_trim(const struct cuvet_allocator *pool, uint64_t keep);

// Makes a maker of arrays, which the host sees in `home`. When device memory runs out, its idle
// arrays are moved home. With `traced`, it records their allocations, moves and frees.
cuvet_status cuvet_arrays_create(const struct cuvet_device *device,
                                 cuvet_space home,
                                 bool traced,
                                 struct cuvet_arrays **out);

// Its arrays stay usable.
void cuvet_arrays_destroy(struct cuvet_arrays *arrays);

// The latest 100,000 events, one a line, to be freed with `cuvet_text_free`.
cuvet_status cuvet_arrays_events(const struct cuvet_arrays *arrays, char **out);

// A table of each array's moves and bounces, to be freed with `cuvet_text_free`.
cuvet_status cuvet_arrays_summary(const struct cuvet_arrays *arrays, char **out);

// Makes an array of `size` zero bytes. It takes no memory on a side until it is wanted there.
cuvet_status cuvet_array_create(const struct cuvet_arrays *arrays,
                                const char *name,
                                size_t size,
                                struct cuvet_caller caller,
                                struct cuvet_array **out);

// Its memory stays until its last loan has ended and the work queued on it is over.
void cuvet_array_destroy(struct cuvet_array *array);

// Keeps the bytes below `size`, and adds zeros. It fails while the array is lent.
cuvet_status cuvet_array_resize(const struct cuvet_array *array,
                                size_t size,
                                struct cuvet_caller caller);

// Lends `size` bytes from `offset`, and moves those that are stale on that side. The host may use
// them at once; the device, in work that is queued on `stream` before `cuvet_loan_end`. There may
// be many loans to read, or one of another kind.
cuvet_status cuvet_array_lend(const struct cuvet_array *array,
                              cuvet_side to,
                              cuvet_intent intent,
                              size_t offset,
                              size_t size,
                              void *stream,
                              struct cuvet_caller caller,
                              struct cuvet_loan **out);

// The first byte that was lent.
void *cuvet_loan_data(const struct cuvet_loan *loan);

// Ends a loan, even if it fails. The host does not wait.
cuvet_status cuvet_loan_end(struct cuvet_loan *loan);

// For `view.cuh`: the checker's function that takes an index outside a view. Null without `cuvet run`.
void *cuvet_index_reporter(void);

// Opens a device's primary context, which CUDA's runtime uses too.
cuvet_status cuvet_device_open(cuvet_select select, uint32_t ordinal, struct cuvet_device **out);

// What was made from the device stays usable.
void cuvet_device_close(struct cuvet_device *device);

// Waits for all the device's work.
cuvet_status cuvet_device_synchronize(const struct cuvet_device *device);

// Makes a non-blocking `cudaStream_t`, already adopted. Only `cuvet_stream_release` may destroy it.
cuvet_status cuvet_stream_create(const struct cuvet_device *device, void **out);

// Promises that a stream lives until `cuvet_stream_release`. Any stream works without this, but
// only an adopted one can be given to `cuvet_record_use`, and arrays use it with no event.
cuvet_status cuvet_stream_adopt(const struct cuvet_device *device, void *stream);

// Promises that a stream which was made or adopted here never captures a graph. A pool's calls on it
// then ask the driver nothing.
cuvet_status cuvet_stream_assume_never_captured(const struct cuvet_device *device,
                                                void *stream);

// Waits for a stream, then destroys it if cuvet made it, or forgets it if it was adopted. No other
// call may be using it meanwhile.
cuvet_status cuvet_stream_release(const struct cuvet_device *device, void *stream);

// Waits for a stream's work.
cuvet_status cuvet_stream_synchronize(const struct cuvet_device *device, void *stream);

// Queues a move of part of any allocation of cuvet's, if its space is one that moves. Otherwise
// the driver is not called, so no error is left behind. `outcome` may be null.
cuvet_status cuvet_prefetch(const struct cuvet_device *device,
                            const void *start,
                            size_t size,
                            cuvet_side to,
                            void *stream,
                            cuvet_outcome *outcome);

// Passes advice on part of any allocation of cuvet's to the driver, if its space is one that moves.
// `outcome` may be null.
cuvet_status cuvet_advise(const struct cuvet_device *device,
                          const void *start,
                          size_t size,
                          cuvet_advice advice,
                          cuvet_outcome *outcome);

// The reason for this thread's latest failure, valid until its next. Never null.
const char *cuvet_last_error(void);

// Frees text that a call of this library has handed out.
void cuvet_text_free(char *text);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus
