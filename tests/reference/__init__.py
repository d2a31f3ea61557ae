"""Slow twins of the kernels: plain PyTorch, differentiated by autograd, sharing no code with the product."""
