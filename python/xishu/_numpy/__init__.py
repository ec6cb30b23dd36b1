"""The operators on NumPy arrays. PyTorch's operators run these too, on views of their tensors.

Dense operands arrive in the type that the operator computes in. Each `*_shape` function checks the
operands' shapes and gives the result's, from shapes alone, so that it also serves for tracing.
"""
