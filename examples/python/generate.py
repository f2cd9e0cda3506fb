#!/usr/bin/env python3
"""Continues a text with a Llama-architecture model, in one launch for each token: on a GPU, or else
in the emulator.

Under torchrun each layer is shared among the processes.
"""

import argparse
import os
import sys
import time
from collections.abc import Iterator

import torch
import torch.distributed as distributed
import twill
from llama import MOST_TOKENS, Llama, check_architecture
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer


def generate(model: Llama, prompts: list[list[int]], count: int) -> Iterator[list[int]]:
    """Gives the likeliest next token of every sequence, `count` times."""
    entries = [(token, s, place) for s, prompt in enumerate(prompts) for place, token in enumerate(prompt)]
    tokens = [0] * len(prompts)
    for first in range(0, len(entries), MOST_TOKENS):
        given, sequences, positions = zip(*entries[first : first + MOST_TOKENS], strict=True)
        for sequence, token in zip(sequences, model.step(given, sequences, positions)[1], strict=True):
            tokens[sequence] = token
    yield tokens
    for made in range(count - 1):
        tokens = model.step(tokens, range(len(prompts)), [len(prompt) + made for prompt in prompts])[1]
        yield tokens


def choose_device() -> torch.device:
    has_gpu = torch.cuda.is_available() and torch.cuda.get_device_capability() in ((9, 0), (10, 0))
    device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0))) if has_gpu else torch.device("cpu")
    if has_gpu:
        torch.cuda.set_device(device)
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        distributed.init_process_group("nccl" if has_gpu else "gloo")
    return device


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True, help="its name on Hugging Face, or its folder")
    parser.add_argument(
        "--prompt", required=True, action="append", help=f"up to {MOST_TOKENS} of them make a batch"
    )
    parser.add_argument("--tokens", type=int, default=16, help="the most to add")
    parser.add_argument("--launches", choices=["one", "each"], default="one")
    parser.add_argument("--machine", help="to emulate: h100 or b200")
    arguments = parser.parse_args()
    if arguments.tokens < 1 or len(arguments.prompt) > MOST_TOKENS:
        parser.error(f"it takes at least one token, and at most {MOST_TOKENS} prompts")
    return arguments


def continue_texts(arguments: argparse.Namespace, device: torch.device, speaks: bool) -> list[str]:
    check_architecture(AutoConfig.from_pretrained(arguments.model))
    tokenizer = AutoTokenizer.from_pretrained(arguments.model)
    prompts = tokenizer(arguments.prompt)["input_ids"]
    if not all(prompts):
        raise ValueError("a prompt is empty")
    theirs = AutoModelForCausalLM.from_pretrained(arguments.model, dtype=torch.bfloat16)
    positions = max(map(len, prompts)) + arguments.tokens
    model = Llama(
        theirs, len(prompts), positions, device, launches=arguments.launches, machine=arguments.machine
    )
    ends = set(torch.tensor(theirs.generation_config.eos_token_id or []).flatten().tolist())
    if speaks:
        print(
            "compiling, and reading the prompt",
            "on the GPU" if device.type == "cuda" else "in the emulator",
            file=sys.stderr,
        )
    made: list[list[int]] = [[] for _ in prompts]
    before = time.perf_counter()
    for number, tokens in enumerate(generate(model, prompts, arguments.tokens), 1):
        made = [
            own if ends.intersection(own) else [*own, token] for own, token in zip(made, tokens, strict=True)
        ]
        if speaks:
            print(
                f"token {number} of {arguments.tokens}, in {time.perf_counter() - before:.3g} s",
                file=sys.stderr,
            )
        before = time.perf_counter()
        if all(map(ends.intersection, made)):
            break
    return tokenizer.batch_decode(made, skip_special_tokens=True)


def main() -> None:
    arguments, device = parse_arguments(), choose_device()
    speaks = not distributed.is_initialized() or distributed.get_rank() == 0
    try:
        texts = continue_texts(arguments, device, speaks)
    except (OSError, ValueError, twill.Error) as error:
        sys.exit(f"error: {error}")
    finally:
        if distributed.is_initialized():
            distributed.destroy_process_group()
    if speaks:
        print(*texts, sep="\n")


if __name__ == "__main__":
    main()
