// The C ABI and the C++ headers, against an installed library. .ci/steps/cpp runs this under the
// checker with several seeds, which is what makes a missing wait show.
#include <cuda_runtime.h>

#include <cstring>
#include <cuvet/jagged.hpp>
#include <cuvet/nested.hpp>
#include <thread>

#define EXPECT(condition) \
  if (!(condition)) std::printf("line %d: %s (%s)\n", __LINE__, #condition, cuvet_last_error())

template <class Thrown, class Body>
bool throws(const char* words, Body body) {
  try {
    body();
  } catch (const Thrown& error) {
    return std::strstr(error.what(), words);
  }
  return false;
}

__global__ void add(int* data, int amount) { data[threadIdx.x] += amount; }
__global__ void set(int* data, int value) { data[threadIdx.x] = value; }
__global__ void copy(int* to, const int* from) { to[threadIdx.x] = from[threadIdx.x]; }
__global__ void append(cuvet::Jagged<int> rows) { rows.push_back(blockIdx.x, 10 + blockIdx.x); }

__global__ void number(cuvet::View<int, 3> cube) {
  const int i = threadIdx.x, j = threadIdx.y, k = threadIdx.z;
  cube(i, j, k) = 100 * i + 10 * j + k;
}
__global__ void mark_corners(cuvet::View<const cuvet::View<int, 2>> blocks) {
  const cuvet::View<int, 2> block = blocks(threadIdx.x);
  block(block.extent(0) - 1, block.extent(1) - 1) += 1 + threadIdx.x;
}
template <class Body>
__global__ void for_each(Body body) { body(threadIdx.x); }

// A stream of which cuvet is never told.
struct ForeignStream {
  cudaStream_t raw;
  ForeignStream() { cudaStreamCreateWithFlags(&raw, cudaStreamNonBlocking); }
  ~ForeignStream() { cudaStreamDestroy(raw); }
};

void bad_arguments_are_errors(const cuvet::Device& device) {
  const cuvet::Pool pool(device, "small", cuvet::Space::device, 2 << 20);
  void* block = &block;
  EXPECT(cuvet_allocate(nullptr, 1, 0, nullptr, nullptr, &block) == CUVET_ERROR_ARGUMENT && !block);
  EXPECT(cuvet_allocate(pool.get(), 1, 0, nullptr, nullptr, nullptr) == CUVET_ERROR_ARGUMENT);
  EXPECT(throws<cuvet::Error>("power of two", [&] { pool.allocate_sync(1, 3); }));
  EXPECT(throws<cuvet::Error>("0 is not a cuvet_space", [&] { cuvet::Allocator(device, {}); }));
  EXPECT(throws<cuvet::Error>("no device 99", [] { cuvet::Device(99); }));

  char* held = static_cast<char*>(pool.allocate_sync(1 << 20, 4096, "held"));
  EXPECT(reinterpret_cast<std::uintptr_t>(held) % 4096 == 0);
  EXPECT(throws<std::bad_alloc>("held most by \"held\"", [&] { pool.allocate_sync(2 << 20); }));
  EXPECT(throws<std::bad_alloc>("addressed", [&] { pool.allocate_sync(SIZE_MAX); }));
  EXPECT(cuvet_free_sync(pool.get(), held + 8) == CUVET_ERROR_NOT_LIVE);
  EXPECT(std::strstr(cuvet_last_error(), "offset 8 of a 1048576-byte block"));
  EXPECT(cuvet_free_sync(pool.get(), held) == CUVET_OK);
  EXPECT(cuvet_free_sync(pool.get(), held) == CUVET_ERROR_NOT_LIVE);
  EXPECT(cuvet_free_sync(pool.get(), nullptr) == CUVET_OK);
  pool.trim();
  EXPECT(pool.statistics().reserved == 0);
}

// The pool has room for one block, so each round reuses the bytes of the round before.
template <class Free>
void reuse_waits_for_the_last_user(const cuvet::Device& device, Free free) {
  const int rounds = 8;
  const cuvet::Pool pool(device, "one block", cuvet::Space::device, 2 << 20);
  const cuvet::Allocator pinned(device, cuvet::Space::pinned);
  int* seen = static_cast<int*>(pinned.allocate_sync(rounds * sizeof(int)));
  for (int round = 0; round < rounds; ++round) {
    const ForeignStream stream;
    int* block = static_cast<int*>(pool.allocate(stream.raw, 3 << 19));
    set<<<1, 1, 0, stream.raw>>>(block, round);
    copy<<<1, 1, 0, stream.raw>>>(seen + round, block);
    free(pool, stream.raw, block);
  }
  device.synchronize();
  for (int round = 0; round < rounds; ++round) EXPECT(seen[round] == round);
  EXPECT(pool.statistics().live_blocks == 0);
}

void a_free_during_capture_keeps_the_block(const cuvet::Device& device) {
  const cuvet::Pool pool(device, "captured");
  const ForeignStream stream;
  void* block = pool.allocate(stream.raw, 64);
  cudaGraph_t graph;
  cudaStreamBeginCapture(stream.raw, cudaStreamCaptureModeGlobal);
  EXPECT(cuvet_free(pool.get(), block, stream.raw) == CUVET_OK);
  EXPECT(cudaStreamEndCapture(stream.raw, &graph) == cudaSuccess);
  cudaGraphDestroy(graph);
  EXPECT(pool.allocate(stream.raw, 64) != block);
}

void a_graph_keeps_the_blocks_allocated_in_its_capture(const cuvet::Device& device) {
  const cuvet::Pool pool(device, "graph");
  const cuvet::Allocator pinned(device, cuvet::Space::pinned);
  int* seen = static_cast<int*>(pinned.allocate_sync(2 * sizeof(int)));
  const ForeignStream stream;
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  cudaStreamBeginCapture(stream.raw, cudaStreamCaptureModeGlobal);
  int* scratch = static_cast<int*>(pool.allocate(stream.raw, 64));
  set<<<1, 1, 0, stream.raw>>>(scratch, 7);
  copy<<<1, 1, 0, stream.raw>>>(seen, scratch);
  pool.deallocate(stream.raw, scratch);
  EXPECT(cudaStreamEndCapture(stream.raw, &graph) == cudaSuccess);
  EXPECT(cudaGraphInstantiateWithFlags(&executable, graph, 0) == cudaSuccess);
  int* later = static_cast<int*>(pool.allocate(stream.raw, 64));
  set<<<1, 1, 0, stream.raw>>>(later, 1);
  cudaGraphLaunch(executable, stream.raw);
  copy<<<1, 1, 0, stream.raw>>>(seen + 1, later);
  pool.deallocate(stream.raw, later);
  device.synchronize();
  EXPECT(seen[0] == 7 && seen[1] == 1);
  cudaGraphExecDestroy(executable);
  cudaGraphDestroy(graph);
  pool.release_captured();
  pool.trim();
  EXPECT(pool.statistics().reserved == 0);
}

// Streams that stay busy stop recording events, and hand their blocks to each other under a limit.
void busy_foreign_streams_share_a_pool(const cuvet::Device& device) {
  const cuvet::Pool pool(device, "busy", cuvet::Space::device, 8 << 20);
  const cuvet::Allocator pinned(device, cuvet::Space::pinned);
  int* seen = static_cast<int*>(pinned.allocate_sync(3 * sizeof(int)));
  void* kept[3];
  for (int round = 0; round < 3; ++round) {
    const ForeignStream stream;
    if (round > 0) pool.deallocate(stream.raw, kept[round - 1]);
    kept[round] = pool.allocate(stream.raw, 5 << 20);
    for (int i = 0; i < 1100; ++i) pool.deallocate(stream.raw, pool.allocate(stream.raw, 64));
    int* block = static_cast<int*>(pool.allocate(stream.raw, 2 << 20));
    set<<<1, 1, 0, stream.raw>>>(block, round);
    copy<<<1, 1, 0, stream.raw>>>(seen + round, block);
    pool.deallocate(stream.raw, block);
  }
  device.synchronize();
  for (int round = 0; round < 3; ++round) EXPECT(seen[round] == round);
}

void only_an_exportable_pool_has_ipc_handles(const cuvet::Device& device) {
  const cuvet::Pool plain(device, "plain"), shared = cuvet::Pool::exportable(device, "for MPI");
  EXPECT(throws<cuvet::Error>("exportable", [&] { plain.ipc_handle(plain.allocate_sync(8)); }));
  char* first = static_cast<char*>(shared.allocate_sync(8));
  char* second = static_cast<char*>(shared.allocate_sync(8));
  const cuvet_ipc_handle one = shared.ipc_handle(first), other = shared.ipc_handle(second);
  EXPECT(!std::memcmp(one.handle, other.handle, 64) && first - one.offset == second - other.offset);
}

void threads_share_a_pool(const cuvet::Device& device) {
  const cuvet::Pool pool(device, "shared by threads");
  const auto churn = [&](cudaStream_t stream) {
    for (int i = 0; i < 50; ++i) pool.deallocate(stream, pool.allocate(stream, 1000 * i));
  };
  std::thread adopted([&] { churn(cuvet::Stream(device)); }), own(churn, cudaStreamPerThread);
  churn(nullptr);
  adopted.join(), own.join();
  EXPECT(pool.statistics().allocations == 150 && pool.statistics().live == 0);
}

void prefetch_and_advice_decide_by_space(const cuvet::Device& device, bool with_managed) {
  using cuvet::Advice, cuvet::Outcome, cuvet::Side, cuvet::Space;
  const cuvet::Allocator pinned(device, Space::pinned);
  void* taps = pinned.allocate_sync(12);
  EXPECT(device.prefetch(taps, 12, Side::device) == Outcome::does_not_apply);
  EXPECT(device.prefetch(taps, 12, Side::host) == Outcome::already_there);
  EXPECT(throws<cuvet::Error>("not inside", [&] { device.prefetch(taps, 13, Side::host); }));
  EXPECT(device.advise(taps, 12, Advice::prefer_host) == Outcome::already_there);
  EXPECT(device.advise(taps, 12, Advice::read_mostly) == Outcome::does_not_apply);
  EXPECT(throws<cuvet::Error>("not a cuvet_advice", [&] { device.advise(taps, 12, {}); }));
  if (with_managed) {
    const cuvet::Allocator shared(device, Space::shared);
    const Outcome right = shared.space() == Space::shared ? Outcome::moved : Outcome::does_not_apply;
    EXPECT(device.prefetch(shared.allocate_sync(12), 12, Side::device) == right);
    const Outcome advised = right == Outcome::moved ? Outcome::advised : right;
    EXPECT(device.advise(shared.allocate_sync(12), 12, Advice::prefer_device) == advised);
  }
  EXPECT(cudaGetLastError() == cudaSuccess);
}

void arrays_follow_any_stream(const cuvet::Device& device) {
  const cuvet::Arrays arrays(device, cuvet::Arrays::traced);
  cuvet::Array<int> array(arrays, "counts", 4);
  const cuvet::Stream adopted(device);
  adopted.assume_never_captured();
  for (int round = 0; round < 4; ++round) {
    const ForeignStream stream;
    array.write(cuvet::on_host())[3] += 100;
    set<<<1, 1, 0, stream.raw>>>(array.write(cuvet::on_device(stream.raw)).data(), round);
    add<<<1, 4, 0, adopted>>>(array.write(cuvet::on_device(adopted)).data(), 1);
  }
  const int line = __LINE__ + 1;
  const auto counts = array.read(cuvet::on_host());
  EXPECT(counts[0] == 4 && counts[3] == 404);
  EXPECT(arrays.summary().find("behaviour.cu:" + std::to_string(line)) != std::string::npos);
  EXPECT(array.read(cuvet::on_host()).data() == counts.data());
  EXPECT(throws<cuvet::Error>("still lent", [&] { array.write(cuvet::on_device()); }));
  EXPECT(throws<cuvet::Error>("still lent", [&] { array.resize(9); }));
  const auto lent = array.read(cuvet::on_device(adopted));
  EXPECT(cuvet_stream_release(device.get(), cudaStream_t(adopted)) == CUVET_ERROR_IN_USE);
  // Loans outlive their array.
  array = cuvet::Array<int>(arrays, "empty", 0);
  EXPECT(counts[3] == 404 && array.read(cuvet::on_device()).data());
}

void arrays_have_dimensions_and_a_layout(const cuvet::Device& device) {
  using Layout = cuvet::Layout<3>;
  const cuvet::Arrays arrays(device);
  const std::pair<Layout, int> second_elements[] = {{{2, 3, 4}, 1},
                                                    {Layout::column_major({2, 3, 4}), 100},
                                                    {Layout::ordered({2, 3, 4}, {2, 0, 1}), 10}};
  for (const auto& [layout, second] : second_elements) {
    cuvet::Array<int, 3> cube(arrays, "cube", layout);
    number<<<1, dim3(2, 3, 4)>>>(cube.overwrite(cuvet::on_device()));
    const auto seen = cube.read(cuvet::on_host());
    EXPECT(seen.size() == 24 && seen(1, 2, 3) == 123 && seen[1] == second);
  }
  EXPECT((cuvet::Array<char, 6>(arrays, "six", {1, 2, 3, 4, 5, 6}).size() == 720));
  EXPECT((cuvet::Array<char, 2>(arrays, "none", {0, 5}).size() == 0));
  EXPECT(throws<cuvet::Error>("each dimension once", [] { Layout::ordered({2, 3, 4}, {0, 0, 1}); }));
  EXPECT(throws<std::bad_alloc>("addressed", [] { Layout(1 << 30, 1 << 30, 1 << 30); }));
  EXPECT(throws<std::bad_alloc>("addressed", [] { Layout(1, -1, 1); }));
}

int moves(const cuvet::Arrays& arrays) {
  const std::string events = arrays.events();
  int count = 0;
  for (std::size_t at = 0; (at = events.find(" move ", at)) != std::string::npos; ++at) ++count;
  return count;
}

void a_range_moves_alone(const cuvet::Device& device) {
  const cuvet::Arrays arrays(device, cuvet::Arrays::traced);
  cuvet::Array<int> array(arrays, "halves", 8);
  set<<<1, 4>>>(array.overwrite({4, 8}, cuvet::on_device()).data(), 7);
  EXPECT(array.read({0, 4}, cuvet::on_host())[3] == 0 && moves(arrays) == 0);
  EXPECT(array.read({3, 5}, cuvet::on_host())[1] == 7 && moves(arrays) == 1);
  EXPECT(throws<cuvet::Error>("not within 8", [&] { array.read({4, 9}, cuvet::on_host()); }));
  const cuvet::ArrayView<int> earlier = array.view();
  array.resize(2);
  const cuvet::Capture capture(cuvet::on_host());
  EXPECT(throws<cuvet::Error>("which has 8 bytes", [&] { cuvet::ArrayView<int>{earlier}; }));
}

void captured_views_move_their_arrays(const cuvet::Device& device) {
  const cuvet::Arrays arrays(device, cuvet::Arrays::traced);
  const ForeignStream stream;
  cuvet::Array<int> input(arrays, "input", 4), sums(arrays, "sums", 4);
  const auto fill = [to = input.view()](int i) { to[i] = i; };
  {
    const cuvet::Capture capture(cuvet::on_host());
    const auto body = fill;
    for (int i = 0; i < 4; ++i) body(i);
  }
  // One array is captured twice: to read, and then to write.
  const cuvet::ArrayView<const int> from = input.const_view(), before = sums.view();
  const cuvet::ArrayView<int> after = sums.view();
  const auto step = [=] __device__(int i) { const int sum = before[i] + from[i]; after[i] = sum; };
  for (int round = 0; round < 3; ++round) {
    const cuvet::Capture capture(cuvet::on_device(stream.raw));
    for_each<<<1, 4, 0, stream.raw>>>(step);
  }
  EXPECT(moves(arrays) == 1);
  const auto result = sums.read(cuvet::on_host());
  EXPECT(result[3] == 9 && input.read(cuvet::on_host())[3] == 3 && moves(arrays) == 2);
  const cuvet::Capture capture(cuvet::on_device());
  EXPECT(throws<cuvet::Error>("still lent", [&] { cuvet::ArrayView<int>{after}; }));
}

void a_full_row_refuses_and_can_grow(const cuvet::Device& device) {
  using Rows = std::vector<std::vector<int>>;
  const cuvet::Arrays arrays(device);
  cuvet::JaggedArray<int> rows(arrays, "rows", {0, 1, 3});
  EXPECT(rows.to_vectors() == Rows(3));
  append<<<3, 2>>>(rows.write(cuvet::on_device()));
  EXPECT(throws<cuvet::Overflow>("row 0 has capacity 0 and needs 2", [&] { rows.sizes(); }));
  rows.grow(rows.needed());
  append<<<3, 1>>>(rows.write(cuvet::on_device()));
  EXPECT((rows.to_vectors() == Rows{{10}, {11, 11}, {12, 12, 12}}));
  rows.grow({9, 9, 9});
  rows.compress();
  EXPECT(rows.capacity(0) == 1 && rows.capacity(2) == 3);
  EXPECT((rows.to_vectors() == Rows{{10}, {11, 11}, {12, 12, 12}}));
  rows.clear();
  EXPECT(rows.to_vectors() == Rows(3));
  EXPECT(cuvet::JaggedArray<int>(arrays, "none", {}).sizes().empty());
  EXPECT(throws<std::bad_alloc>("add up", [&] { cuvet::JaggedArray<int>(arrays, "", {1, SIZE_MAX}); }));
}

void a_fixed_jagged_array_keeps_its_sizes(const cuvet::Device& device) {
  using Jagged = cuvet::JaggedArray<int>;
  using Rows = std::vector<std::vector<int>>;
  const cuvet::Arrays arrays(device);
  EXPECT((Jagged::fixed(arrays, "zeros", {2, 0}).to_vectors() == Rows{{0, 0}, {}}));
  Jagged rows = Jagged::copied(arrays, "rows", {{1, 2}, {}, {3}});
  rows.write(cuvet::on_host())[2](0) = 4;
  const auto twice = [view = rows.view()] __device__(int row) {
    for (int i = 0; i < view.size(row); ++i) view[row](i) *= 2;
  };
  {
    const cuvet::Capture capture(cuvet::on_device());
    for_each<<<1, 3>>>(twice);
  }
  EXPECT(throws<cuvet::Error>("fixed sizes", [&] { rows.clear(); }));
  EXPECT(throws<cuvet::Error>("fixed sizes", [&] { rows.grow({9, 9, 9}); }));
  append<<<1, 1>>>(rows.write(cuvet::on_device()));
  EXPECT(throws<cuvet::Overflow>("row 0 has capacity 2", [&] { rows.read(cuvet::on_host()); }));
  rows.dismiss_overflow();
  rows.compress();
  EXPECT((rows.is_fixed() && rows.to_vectors() == Rows{{2, 4}, {}, {8}}));
}

void a_nested_array_moves_as_one(const cuvet::Device& device) {
  using Block = cuvet::Array<int, 2>;
  const cuvet::Arrays arrays(device, cuvet::Arrays::traced);
  cuvet::NestedArray<Block> mesh(arrays, "mesh");
  EXPECT(mesh.read(cuvet::on_device()).size() == 0);
  for (int n = 1; n <= 3; ++n) mesh.members().push_back(Block(arrays, "block", {n, n + 1}));
  for (int round = 0; round < 3; ++round) mark_corners<<<1, 3>>>(mesh.write(cuvet::on_device()));
  EXPECT(moves(arrays) == 1);
  EXPECT(mesh.read(cuvet::on_host())[2](2, 3) == 9 && moves(arrays) == 4);
  mesh.members().erase(mesh.members().begin());
  mark_corners<<<1, 2>>>(mesh.write(cuvet::on_device()));
  EXPECT(mesh[0].read(cuvet::on_host())(1, 2) == 7);

  // Two levels, with jagged leaves, captured on each side.
  using Rows = cuvet::JaggedArray<int>;
  cuvet::NestedArray<cuvet::NestedArray<Rows>> regions(arrays, "regions");
  regions.members().emplace_back(arrays, "region");
  regions[0].members().push_back(Rows(arrays, "faces", {1, 1}));
  const auto fill = [all = regions.view()] __device__(int i) { all(0)(0).push_back(i, 5 + i); };
  {
    const cuvet::Capture capture(cuvet::on_device());
    for_each<<<1, 2>>>(fill);
  }
  const auto unresolved = regions.const_view();
  const cuvet::Capture capture(cuvet::on_host());
  const auto all = unresolved;
  EXPECT(all(0)(0)[1](0) == 6);
}

// Managed memory is tried only when the argument is "managed".
int main(int count, char** words) {
  const cuvet::Device device;
  bad_arguments_are_errors(device);
  reuse_waits_for_the_last_user(device, [](auto& pool, auto on, auto it) { pool.deallocate(on, it); });
  reuse_waits_for_the_last_user(device, [](auto& pool, auto, auto it) { pool.deallocate_sync(it); });
  a_free_during_capture_keeps_the_block(device);
  a_graph_keeps_the_blocks_allocated_in_its_capture(device);
  busy_foreign_streams_share_a_pool(device);
  only_an_exportable_pool_has_ipc_handles(device);
  threads_share_a_pool(device);
  prefetch_and_advice_decide_by_space(device, count > 1 && !std::strcmp(words[1], "managed"));
  arrays_follow_any_stream(device);
  arrays_have_dimensions_and_a_layout(device);
  a_range_moves_alone(device);
  captured_views_move_their_arrays(device);
  a_full_row_refuses_and_can_grow(device);
  a_fixed_jagged_array_keeps_its_sizes(device);
  a_nested_array_moves_as_one(device);
  std::puts("ok");
}
