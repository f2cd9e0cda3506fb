"""examples/python/generate.py beside `transformers`, in the emulator."""

import importlib
import os
import subprocess
import sys

import pytest

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="module")
def llama(torch, root):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(root / "examples/python")
        yield importlib.import_module("llama")


@pytest.fixture(scope="module")
def tiny(torch, tmp_path_factory):
    """The folder of a model with random weights, whose words are numbers."""
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

    torch.manual_seed(0)
    shapes = {"hidden_size": 96, "intermediate_size": 168, "num_attention_heads": 6, "num_key_value_heads": 3}
    config = LlamaConfig(vocab_size=300, num_hidden_layers=2, head_dim=32, initializer_range=0.1, **shapes)
    model, folder = LlamaForCausalLM(config), tmp_path_factory.mktemp("tiny")
    for name, weight in model.named_parameters():
        if "norm" in name:
            weight.data.uniform_(0.5, 1.5)
    model.to(torch.bfloat16).save_pretrained(folder)
    words = Tokenizer(models.WordLevel({str(n): n for n in range(300)}, "0"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    PreTrainedTokenizerFast(tokenizer_object=words).save_pretrained(folder)
    return folder


def compare(torch, llama, name, texts, prompt_length, **options):
    """Our error against float32 is no more than that of their own bf16, and so is the choice where
    it is clear.
    """
    from transformers import AutoModelForCausalLM

    theirs = AutoModelForCausalLM.from_pretrained(name, dtype=torch.bfloat16)
    ours = llama.Llama(theirs, *texts.shape, torch.device("cpu"), **options)
    places = [[(s, p) for s in range(len(texts)) for p in range(prompt_length)]]
    places += [[(s, p) for s in range(len(texts))] for p in range(prompt_length, texts.shape[1])]
    logits, chosen = torch.empty(*texts.shape, theirs.config.vocab_size), torch.empty_like(texts)
    for step in places:
        sequences, positions = map(list, zip(*step, strict=True))
        logits[sequences, positions], words = ours.step(
            texts[sequences, positions].tolist(), sequences, positions
        )
        chosen[sequences, positions] = torch.tensor(words)
    with torch.no_grad():
        rounded = theirs(texts).logits.float()
        exact = theirs.float()(texts).logits
    errors = [(found - exact).square().mean().sqrt().item() for found in (logits, rounded)]
    print("root mean square errors of Twill and of transformers in bf16:", errors)
    assert errors[0] <= errors[1] and torch.equal(chosen, logits.argmax(-1))
    first, second = exact.topk(2).values.unbind(-1)
    clear = first - second > 6 * errors[1]
    assert clear.any() and torch.equal(chosen[clear], exact.argmax(-1)[clear])


def test_a_tiny_model(torch, llama, tiny):
    compare(torch, llama, tiny, torch.randint(300, (2, 6)), prompt_length=4)


@pytest.mark.slow
@pytest.mark.parametrize("machine, launches", [("b200", "one"), ("h100", "each")])
def test_a_batch_of_64(torch, llama, tiny, machine, launches):
    compare(
        torch, llama, tiny, torch.randint(300, (64, 3)), prompt_length=1, machine=machine, launches=launches
    )


@pytest.mark.slow
def test_a_real_model(torch, llama):
    from transformers import AutoTokenizer

    text = AutoTokenizer.from_pretrained(SMOL)("Monday, Tuesday, Wednesday, Thursday,", return_tensors="pt")
    compare(torch, llama, SMOL, text["input_ids"], prompt_length=6)


@pytest.mark.slow
def test_two_processes_continue_a_text_as_transformers_does(torch, root, environment, tiny):
    from transformers import AutoModelForCausalLM

    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    ]
    words = [root / "examples/python/generate.py", f"--model={tiny}", "--prompt=17 250 3", "--tokens=3"]
    env = os.environ | environment | {"GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run([*torchrun, *words], env=env, capture_output=True, text=True, timeout=600)
    theirs = AutoModelForCausalLM.from_pretrained(tiny, dtype=torch.float32)
    wanted = theirs.generate(torch.tensor([[17, 250, 3]]), max_new_tokens=3, do_sample=False)[0, 3:]
    assert done.stdout.split() == [str(word) for word in wanted.tolist()], done.stderr
    assert "token 3 of 3" in done.stderr


def test_another_architecture_is_refused(llama):
    from transformers import GPT2Config

    with pytest.raises(ValueError, match=r"\(gpt2\) is no Llama"):
        llama.check_architecture(GPT2Config())
