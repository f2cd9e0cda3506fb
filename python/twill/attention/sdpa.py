"""Scaled dot-product attention, for PyTorch and for `transformers`."""

import math
from typing import Any

import torch

from .._context import InputError
from .function import Request, attend
from .tracing import Unsupported


def _with_four_dimensions(tensor: torch.Tensor, batch: torch.Size) -> torch.Tensor:
    tensor = tensor[(None,) * (3 - tensor.dim())]
    if math.prod(tensor.shape[:-3]) == 1:
        return tensor.reshape(1, *tensor.shape[-3:])
    return tensor.expand(*batch, -1, -1, -1).reshape(-1, *tensor.shape[-3:])


def _mod_of(mask: torch.Tensor) -> dict[str, Any]:
    """A dimension of one element serves every index."""
    varies = [extent > 1 for extent in mask.shape]

    def element(*indices: torch.Tensor) -> torch.Tensor:
        return mask[tuple(index if varies[dimension] else 0 for dimension, index in enumerate(indices))]

    if mask.dtype == torch.bool:
        return {"mask_mod": element}
    return {"score_mod": lambda score, *indices: score + element(*indices)}


@torch.compiler.disable  # type: ignore[untyped-decorator]
def scaled_dot_product_attention(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attn_mask: torch.Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> torch.Tensor:
    """As torch.nn.functional.scaled_dot_product_attention.

    Dropout follows PyTorch's seed, with its own numbers.
    """
    if not 0 <= dropout_p <= 1:
        raise InputError(f"dropout_p is from 0 to 1, not {dropout_p}")
    if min(query.dim(), key.dim(), value.dim()) < 2:
        raise InputError("the query, the key and the value need at least two dimensions")
    leading = torch.broadcast_shapes(query.shape[:-2], (*key.shape[:-3], 1)[: key.dim() - 2])
    batch, heads = leading[:-1], math.prod(leading[-1:])
    mods = {}
    if attn_mask is not None:
        whole = (*leading, query.shape[-2], key.shape[-2])
        if attn_mask.dim() > len(whole) or any(
            own not in (1, wanted) for own, wanted in zip(attn_mask.shape[::-1], whole[::-1], strict=False)
        ):
            raise InputError(f"attn_mask is {tuple(attn_mask.shape)}, which does not broadcast to {whole}")
        mods = _mod_of(_with_four_dimensions(attn_mask, batch))
    query, key, value = (_with_four_dimensions(tensor, batch) for tensor in (query, key, value))
    query = query.expand(math.prod(batch), heads, -1, -1)
    request = Request(scale, causal=is_causal, dropout=dropout_p, **mods)
    output: torch.Tensor = attend(request, query, key, value, enable_gqa or key.shape[1] == 1)[0]
    return output.reshape(*leading, *output.shape[-2:])


def _for_transformers(
    module: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor | None,
    dropout: float = 0.0,
    scaling: float | None = None,
    is_causal: bool | None = None,
    **others: Any,
) -> tuple[torch.Tensor, None]:
    """A model leaves the mask out where it would be causal, or for one query would keep every key."""
    for name in ("softcap", "s_aux", "position_bias"):
        if others.get(name) is not None:
            raise Unsupported(f"this model's attention has '{name}', which Twill's does not take")
    is_causal = getattr(module, "is_causal", True) if is_causal is None else is_causal
    causal = bool(is_causal) and attention_mask is None and query.shape[2] > 1
    mask = None if attention_mask is None else attention_mask[..., : key.shape[2]]
    output = scaled_dot_product_attention(query, key, value, mask, dropout, causal, scaling, enable_gqa=True)
    return output.transpose(1, 2).contiguous(), None


def register_with_transformers(name: str = "twill") -> str:
    """After this, `from_pretrained(..., attn_implementation=name)` uses Twill. Gives the name."""
    from transformers import AttentionInterface, AttentionMaskInterface
    from transformers.masking_utils import sdpa_mask

    AttentionInterface.register(name, _for_transformers)
    AttentionMaskInterface.register(name, sdpa_mask)
    return name
