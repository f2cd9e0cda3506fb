"""A Llama-architecture model of `transformers`, run by examples/programs/llama.yaml."""

import functools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import torch.distributed as distributed
import twill
import yaml

PROGRAM = Path(__file__).resolve().parents[1] / "programs" / "llama.yaml"
MOST_TOKENS = 64  # in one step
EMULATED_SMS = 4


def check_architecture(config: Any) -> None:
    lacking = {
        "is no Llama": config.model_type not in ("llama", "mistral"),
        "has biases": getattr(config, "attention_bias", False) or getattr(config, "mlp_bias", False),
        "has a sliding window": getattr(config, "sliding_window", None),
        "does not use SiLU": getattr(config, "hidden_act", None) != "silu",
    }
    for cause, holds in lacking.items():
        if holds:
            raise ValueError(f"this model ({config.model_type}) {cause}")


def share(count: int, rank: int, ranks: int) -> slice:
    """As even as can be."""
    return slice(count * rank // ranks, count * (rank + 1) // ranks)


def take_weights(model: Any, positions: int, rank: int, ranks: int) -> dict[str, torch.Tensor]:
    """The layers' are stacked.

    Each rank has its share of the key heads, with their queries, and of the hidden units.
    """
    config, layers = model.config, model.model.layers
    keys, width = config.num_key_value_heads, layers[0].self_attn.head_dim
    if keys < ranks:
        raise ValueError(f"this model has {keys} key heads, which {ranks} devices cannot share")
    heads = share(keys, rank, ranks)
    chunks = share(math.ceil(config.intermediate_size / 8), rank, ranks)  # so that rows stay aligned
    hidden = slice(8 * chunks.start, 8 * chunks.stop)

    def of_heads(weight: torch.Tensor) -> torch.Tensor:
        return torch.unflatten(weight, 0, (keys, -1))[heads].flatten(0, 1)

    def qkv(attention: Any) -> torch.Tensor:
        parts = [of_heads(part.weight) for part in (attention.q_proj, attention.k_proj, attention.v_proj)]
        return torch.unflatten(torch.cat(parts), 0, (-1, 2, width // 2))

    norms = [norm for layer in layers for norm in (layer.input_layernorm, layer.post_attention_layernorm)]
    rotation = torch.cat(model.model.rotary_emb(torch.zeros(1), torch.arange(positions)[None]))
    return {
        "EMBEDDING": model.get_input_embeddings().weight,
        "ROTATION": rotation[..., : width // 2],
        "GAIN": torch.stack([norm.weight for norm in [*norms, model.model.norm]]),
        "QKV": torch.stack([qkv(layer.self_attn) for layer in layers]),
        "OUT": torch.stack([of_heads(layer.self_attn.o_proj.weight.T).T for layer in layers]),
        "UP": torch.stack(
            [torch.stack([la.mlp.gate_proj.weight[hidden], la.mlp.up_proj.weight[hidden]]) for la in layers]
        ),
        "DOWN": torch.stack([layer.mlp.down_proj.weight[:, hidden] for layer in layers]),
        "HEAD": model.get_output_embeddings().weight,
    }


def cut_at_all_reduces() -> dict[str, dict[str, Any]]:
    """The program in pieces, for one layer each. All but the last end with a part of a sum, in SUM."""
    whole = yaml.safe_load(PROGRAM.read_text())
    embed, loop, *last = whole["steps"]
    qkv, attend, out, gate, down = loop["steps"]

    def variant(step: dict[str, Any], kind: str, names: str, **more: str) -> dict[str, Any]:
        given = {name: step["with"][name] for name in ("BM", "BN", *names.split())}
        return {"kernel": f"llama/project_{kind}.yaml", "with": given | {"SUM": "SUM"} | more}

    def rest(gain: int) -> dict[str, Any]:
        return variant(out, "rest", "X NORMED SQUARES", GAIN=f"GAIN[{gain}]")

    attention = [qkv, attend, variant(out, "part", "A W")]
    pieces = {
        "first": [embed, *attention],
        "attention": [rest(0), *attention],
        "mlp": [rest(1), gate, variant(down, "part", "A W")],
        "last": [rest(2), *last],
    }
    residual = {"type": "f32", "shape": ["B", "DIM"]}
    programs = {}
    for name, steps in pieces.items():
        used = {str(value).partition("[")[0] for step in steps for value in step["with"].values()}
        tensors = whole["tensors"] | {"X": residual, "SUM": residual}
        programs[name] = whole | {
            "name": f"llama_{name}",
            "params": whole["params"] | {"l": 0},
            "tensors": {key: tensor for key, tensor in tensors.items() if key in used},
            "steps": [step | {"kernel": PROGRAM.parent / step["kernel"]} for step in steps],
        }
    return programs


class Llama:
    """It has a cache for so many sequences and positions.

    Under torch.distributed each layer is shared out.
    """

    def __init__(
        self, model: Any, sequences: int, positions: int, device: torch.device, **options: object
    ) -> None:
        check_architecture(model.config)
        rank, self.ranks = (
            (distributed.get_rank(), distributed.get_world_size()) if distributed.is_initialized() else (0, 1)
        )
        with torch.no_grad():
            weights = take_weights(model, positions, rank, self.ranks)
        self.tensors = {name: tensor.detach().contiguous().to(device) for name, tensor in weights.items()}
        self.device, self.options = device, options
        self.sms = (
            torch.cuda.get_device_properties(device).multi_processor_count
            if device.type == "cuda"
            else EMULATED_SMS
        )

        config = model.config
        layers, heads, _, half, self.dim = weights["QKV"].shape
        group = config.num_attention_heads // config.num_key_value_heads
        keys, self.width = heads // (group + 2), 2 * half
        if half % 8:
            raise ValueError(f"this model's heads are {self.width} wide, and not a multiple of 16")
        self.tensors["CACHE"] = self.tensors["QKV"].new_zeros(
            layers, sequences, 2 * keys, positions, self.width
        )
        self.numbers = {
            "HK": keys,
            "G": group,
            "eps": config.rms_norm_eps,
            "SEQUENCES": sequences,
            "S": positions,
        }
        self.numbers |= {"HIDDEN": weights["UP"].shape[2], "VOCABULARY": weights["HEAD"].shape[0]}
        self.programs = functools.cache(self.compile)

    def columns(self, count: int, most: int) -> int:
        """Of a work tile: the power of two that gives the SMs about one each."""
        return max(16, min(most, 1 << (math.ceil(count / self.sms) - 1).bit_length()))

    def compile(self, rows: int) -> dict[str, twill.Kernel]:
        params: dict[str, Any] = {
            "T": {torch.bfloat16: "bf16", torch.float16: "f16"}[self.tensors["QKV"].dtype],
            "DIM": self.dim,
            "D": self.width,
            "BM": rows,
            "BN": self.columns(self.dim, 64),
            "ROTATED": math.gcd(
                self.width // 2, self.columns(self.tensors["QKV"].shape[1] * self.width // 2, 32)
            ),
            "GATED": self.columns(self.numbers["HIDDEN"], 64),
        }
        options = self.options | ({} if self.device.type == "cuda" else {"sms": self.sms})
        sources: dict[str, Any] = cut_at_all_reduces() if self.ranks > 1 else {"whole": PROGRAM}
        return {name: twill.compile(source, options, **params) for name, source in sources.items()}

    def launch(self, program: twill.Kernel, tensors: dict[str, torch.Tensor], **sizes: int) -> None:
        given = {name: tensors[name] for name in (*program.inputs, *program.outputs)}
        program(**given, **self.numbers, **sizes)

    def step_in_pieces(self, programs: dict[str, twill.Kernel], tensors: dict[str, torch.Tensor]) -> None:
        count = len(tensors["TOKEN"])
        tensors |= {name: torch.empty(count, self.dim, device=self.device) for name in ("X", "SUM")}
        for layer in range(len(tensors["QKV"])):
            own = tensors | {
                name: tensors[name][layer : layer + 1] for name in ("QKV", "OUT", "UP", "DOWN", "CACHE")
            }
            own["GAIN"] = tensors["GAIN"][2 * layer : 2 * layer + 3]
            for piece in ("attention" if layer else "first", "mlp"):
                self.launch(programs[piece], own, LAYERS=1)
                distributed.all_reduce(tensors["SUM"])
        self.launch(programs["last"], own, LAYERS=1)

    def arguments(
        self, tokens: Sequence[int], sequences: Sequence[int], positions: Sequence[int]
    ) -> dict[str, torch.Tensor]:
        given = torch.tensor([tokens, sequences, positions], dtype=torch.int32)
        names = ("TOKEN", "SEQUENCE", "POSITION")
        tensors = self.tensors | {
            name: row.to(self.device, copy=True) for name, row in zip(names, given, strict=True)
        }
        tensors["LOGITS"] = torch.empty(len(tokens), self.numbers["VOCABULARY"], device=self.device)
        tensors["NEXT"] = torch.empty_like(tensors["TOKEN"])
        return tensors

    def step(
        self, tokens: Sequence[int], sequences: Sequence[int], positions: Sequence[int]
    ) -> tuple[torch.Tensor, list[int]]:
        """Gives the logits after each token, and the likeliest next one.

        A sequence's earlier tokens have had their step.
        """
        tensors = self.arguments(tokens, sequences, positions)
        programs = self.programs(8 if len(tokens) <= 8 else MOST_TOKENS)
        if self.ranks > 1:
            self.step_in_pieces(programs, tensors)
        else:
            self.launch(programs["whole"], tensors)
        return tensors["LOGITS"], tensors["NEXT"].tolist()
