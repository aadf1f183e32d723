// Each type of conditional node, with bodies that are captured.
#include <vector>

#include "expect.h"

__global__ void decide(cudaGraphConditionalHandle handle, const int* value) { cudaGraphSetConditional(handle, *value); }
__global__ void add(int* sum, int term) { *sum += term; }
__global__ void count_down(cudaGraphConditionalHandle handle, int* left) { cudaGraphSetConditional(handle, --*left); }

// Adds the node after all that `stream` has captured, and gives its bodies.
cudaGraph_t* add_node(cudaStream_t stream, cudaConditionalNodeParams conditional) {
  cudaStreamCaptureStatus status;
  cudaGraph_t graph;
  const cudaGraphNode_t* after;
  size_t count;
  cudaStreamGetCaptureInfo(stream, &status, nullptr, &graph, &after, nullptr, &count);
  cudaGraphNodeParams parameters{cudaGraphNodeTypeConditional};
  parameters.conditional = conditional;
  cudaGraphNode_t node;
  EXPECT(cudaGraphAddNode(&node, graph, after, nullptr, count, &parameters) == cudaSuccess);
  cudaStreamUpdateCaptureDependencies(stream, &node, nullptr, 1, cudaStreamSetCaptureDependencies);
  return parameters.conditional.phGraph_out;
}

// For each value, the sum that a launch leaves. Body n adds n + 1.
std::vector<int> sums(cudaGraphConditionalNodeType type, unsigned size, std::vector<int> values) {
  int *value, *sum;
  cudaMallocHost(&value, sizeof(int));
  cudaMallocHost(&sum, sizeof(int));
  cudaStream_t stream;
  cudaStreamCreate(&stream);
  auto capture = [&](cudaGraph_t graph, auto work) {
    EXPECT(!cudaStreamBeginCaptureToGraph(stream, graph, nullptr, nullptr, 0, cudaStreamCaptureModeGlobal));
    work();
    EXPECT(!cudaStreamEndCapture(stream, nullptr));
  };
  cudaGraph_t graph, *bodies;
  cudaGraphCreate(&graph, 0);
  cudaGraphConditionalHandle handle;
  const bool loops = type == cudaGraphCondTypeWhile;
  EXPECT(!cudaGraphConditionalHandleCreate(&handle, graph, loops, loops ? cudaGraphCondAssignDefault : 0));
  capture(graph, [&] {
    if (!loops) decide<<<1, 1, 0, stream>>>(handle, value);
    bodies = add_node(stream, {handle, type, size});
  });
  for (unsigned body = 0; body < size; body++) {
    capture(bodies[body], [&] {
      add<<<1, 1, 0, stream>>>(sum, body + 1);
      if (loops) count_down<<<1, 1, 0, stream>>>(handle, value);
    });
  }
  cudaGraphExec_t executable;
  EXPECT(!cudaGraphInstantiate(&executable, graph) && !cudaGraphDestroy(graph));
  for (int& each : values) {
    *value = each, *sum = 0;
    EXPECT(!cudaGraphLaunch(executable, stream) && !cudaStreamSynchronize(stream));
    each = *sum;
  }
  return values;
}

int main() {
  EXPECT(sums(cudaGraphCondTypeIf, 1, {0, 5}) == std::vector{0, 1});
  EXPECT(sums(cudaGraphCondTypeIf, 2, {0, 5}) == std::vector{2, 1});
  EXPECT(sums(cudaGraphCondTypeSwitch, 3, {2, 0, 3}) == std::vector{3, 1, 0});
  EXPECT(sums(cudaGraphCondTypeWhile, 1, {4, 1}) == std::vector{4, 1});
  return finish();
}
