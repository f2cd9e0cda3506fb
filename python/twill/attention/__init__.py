"""PyTorch's attention functions, on kernels that are generated for each variant."""

from .flex import flex_attention
from .sdpa import register_with_transformers, scaled_dot_product_attention

__all__ = ["flex_attention", "register_with_transformers", "scaled_dot_product_attention"]
