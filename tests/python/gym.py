"""Every mod and mask of the attn-gym package, at a size that the emulator runs quickly."""

import importlib

import torch

B, H, S, D = 1, 2, 256, 64


def module(name):
    return importlib.import_module(f"attn_gym.{name}")


def integers(high, *shape):
    return torch.randint(high, shape)


def masks():
    def made(path, *arguments, **named):
        file, name = path.split(".")
        return lambda: getattr(module(f"masks.{file}"), f"generate_{name}")(*arguments, **named)

    causal, offsets = module("masks.causal").causal_mask, torch.tensor([0, 70, 75, 200, S])
    tree = torch.eye(56, dtype=torch.bool) | (torch.rand(56, 56) < 0.3).tril()
    chosen = torch.rand(B, H, 4, 4).argsort(-1)[..., :2]
    return {
        "causal": lambda: causal,
        "batchify": lambda: module("masks.batchify").batchify_mask_mod(causal, 96),
        "block_diffusion": made("block_diffusion.block_diffusion_mask", S // 2, 16),
        "dilated_sliding_window": made("dilated_sliding_window.dilated_sliding_window", 40, 3),
        "document": made("document_mask.doc_mask_mod", causal, offsets),
        "packed_causal_document": made("document_mask.packed_causal_doc_mask_mod", offsets),
        "flamingo": made(
            "flamingo.vision_cross_attention_mask_mod", torch.tensor([[0, 100], [60, 200]]), S // 2
        ),
        "global_sliding_window": made(
            "global_sliding_window.global_sliding_window", 20, torch.rand(S) < 0.05
        ),
        "jetspec_tree": made("jetspec.jetspec_tree_causal_mask_mod", 200, tree),
        "jetspec_training": made("jetspec.jetspec_training_mask_mod", 100, 16),
        "natten": made("natten.natten", 16, 16, 5, 5),
        "tiled_natten": made("natten.tiled_natten", 16, 16, 5, 5, 8, 8),
        "morton_natten": made("natten.morton_natten", 16, 16, 5, 5),
        "prefix_lm": made("prefix_lm.prefix_lm_mask", 70),
        "shared_prefix": made("shared_prefix.shared_prefix_mask_mod", offsets, torch.tensor([0, 0, 0, 3])),
        "sliding_window": made("sliding_window.sliding_window", 50),
        "sta_2d": made("sta.sta_mask_mod_2d", (12, 16), (4, 12), (4, 4), 64),
        "sta_3d": made("sta.sta_mask_mod_3d", (4, 8, 8), (2, 6, 6), (2, 2, 2)),
        "svg_spatial": made("svg.spatial_head_mask_mod", 16, 4, 60, 1, True, 16),
        "svg_temporal": made("svg.temporal_head_mask_mod", 16, 4, 60, 1),
        "vsa": made("vsa.vsa_mask_mod", chosen, 64, torch.tensor([64, 50, 64, 9])),
        "vsa_padding": made("vsa.vsa_padding_mask_mod", torch.tensor([64, 50, 64, 9]), 64),
    }


def mods():
    def made(path, *arguments, **named):
        file, name = path.split(".")
        return lambda: getattr(module(f"mods.{file}"), f"generate_{name}")(*arguments, **named)

    paths = torch.randn(H, 2, 5), integers(5, B, S, S, 2), integers(3, B, S, S)
    return {
        "activation": made("activation.activation_score_mod"),
        "alibi": made("alibi.alibi_bias", H),
        "graphormer_spatial": made(
            "graphormer.graphormer_spatial_bias", torch.randn(H, 9), integers(9, B, S, S)
        ),
        "graphormer_edge": made("graphormer.graphormer_edge_bias", *paths),
        "mla_rope": made(
            "latent_attention.mla_rope_score_mod", torch.randn(B, H, S, 8), torch.randn(B, 1, S, 8), H, 0.3
        ),
        "sandwich": made("sandwich.sandwich_bias", H, S, 16),
        "softcap": made("softcapping.tanh_softcap", 2),
        "softcap_approx": made("softcapping.tanh_softcap", 2, approx=True),
    }
