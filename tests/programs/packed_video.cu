// The video instructions on packed numbers, which programs write in assembly.
#include "expect.h"

#define VIDEO(instruction) asm(instruction " %0, %1, %2, %3;" : "=r"(*out++) : "r"(a), "r"(b), "r"(1000))

__global__ void compute(unsigned a, unsigned b, unsigned* out) {
  VIDEO("vabsdiff4.u32.u32.u32.add");
  VIDEO("vabsdiff4.s32.s32.s32");
  VIDEO("vadd4.u32.u32.u32.sat");
  VIDEO("vsub4.s32.s32.s32.sat");
  VIDEO("vsub4.s32.u32.u32.add");
  VIDEO("vmin2.s32.s32.s32");
  VIDEO("vmax2.u32.u32.u32");
}

int main() {
  unsigned* out;
  cudaMallocHost(&out, 7 * sizeof(unsigned));
  compute<<<1, 1>>>(0x80f00102, 0x01200510, out);
  EXPECT(cudaDeviceSynchronize() == cudaSuccess);
  EXPECT(out[0] == 1000 + 127 + 208 + 4 + 14);
  EXPECT(out[1] == 0x8130040e);
  EXPECT(out[2] == 0x81ff0612);
  EXPECT(out[3] == 0x80d0fcf2);
  EXPECT(out[4] == 1000 + 127 + 208 - 4 - 14);
  EXPECT(out[5] == 0x80f00102 && out[6] == 0x80f00510);
  return finish();
}
