"""A token outside its table trips an assertion in one of PyTorch's kernels, seen much later."""

import sys

import torch

# SAYS `aten::embedding`
# SAYS ` is false, at
# SAYS `int64[1, 4]`
table = torch.nn.Embedding(100, 16).cuda()  # NAMED
tokens = torch.tensor([[3, 7, 99 if "mended" in sys.argv else 100, 5]], device="cuda")  # NAMED
hidden = table(tokens)  # FAULT device-assert
for _ in range(50):
    hidden = hidden.relu() + 1
print(hidden.sum().item())
