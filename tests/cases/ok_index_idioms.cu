// Correct: last fields that were allocated longer, and reads past an array whose values are dropped.
// needs: sim
#include <cstdio>
#include <cuda_runtime.h>

struct Row { int length, items[2]; };
struct Table { int id; Row last; };

struct Stack {
  int below[8], items[8], depth;
  __device__ int pop() { return items[--depth]; }
};

__global__ void sum_rows(Table* table, char* packed, int count, int* out) {
  for (int i = 0; i < count; i++) table->last.items[i] = ((Row*)(packed + 4 * count))->items[i] = i;
  for (int i = 0; i < count; i++) *out += table[0].last.items[i];
}

__global__ void walk(int count, int stray, int* out) {
  Stack stack = {};
  for (int i = 0; i < count; i++) stack.items[stack.depth++] = i;
  for (;;) {
    int node = stack.pop();
    if (stack.depth < 0) break;
    *out += node;
    if (stray < 8) *out += stack.items[stray];
  }
  int unused = stack.items[--stack.depth];
  (void)unused;
}

int main() {
  Table* table;
  char* packed;
  int* out;
  cudaMallocHost(&table, 64);
  cudaMallocHost(&packed, 64);
  cudaMallocHost(&out, 4);
  *out = 0;
  sum_rows<<<1, 1>>>(table, packed, 6, out);
  walk<<<1, 1>>>(5, 9, out);
  cudaDeviceSynchronize();
  puts(*out == 25 ? "ok" : "wrong");
}
