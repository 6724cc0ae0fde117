"""The operators inside PyTorch's and JAX's graphs: their shapes, batching and gradients."""
