"""FlexAttention."""

from collections.abc import Callable
from typing import Any

import torch
from torch.nn.attention import flex_attention as theirs

from .._context import InputError
from .function import Request, attend


@torch.compiler.disable  # type: ignore[untyped-decorator]
def flex_attention(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    score_mod: Callable[..., torch.Tensor] | None = None,
    block_mask: theirs.BlockMask | None = None,
    scale: float | None = None,
    enable_gqa: bool = False,
    return_lse: bool = False,
    kernel_options: dict[str, Any] | None = None,
    *,
    return_aux: Any = None,
) -> Any:
    """As torch.nn.attention.flex_attention.flex_attention.

    `kernel_options` are for its kernels, and are ignored.
    """
    if return_lse and return_aux is not None:
        raise InputError("give return_lse or return_aux, not both")
    mask_mod = None
    if block_mask is not None:
        if query.dim() == 4 and tuple(block_mask.shape[-2:]) != (query.shape[2], key.shape[2]):
            raise InputError(
                f"the block mask is for {block_mask.shape[-2]} queries and {block_mask.shape[-1]} keys,"
                f" but there are {query.shape[2]} and {key.shape[2]}"
            )
        mask_mod = None if block_mask.mask_mod is theirs.noop_mask else block_mask.mask_mod
    with_maxima = bool(return_aux and return_aux.max_scores)
    request = Request(scale, score_mod, mask_mod, block_mask, with_maxima=with_maxima)
    output, lse, *maxima = attend(request, query, key, value, enable_gqa)
    if return_aux is not None:
        return output, theirs.AuxOutput(
            lse=lse if return_aux.lse else None, max_scores=maxima[0] if maxima else None
        )
    return (output, lse) if return_lse else output
