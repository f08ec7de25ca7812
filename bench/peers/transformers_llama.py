"""The other side of bench/llama.cpp, with spool's weights. usage: transformers_llama.py FILE

Each kind of work first tries each setting once, and then keeps the fastest.
"""

import sys
from collections.abc import Callable
from functools import cache, partial

from protocol import optional_imports, seconds, serve

with optional_imports():
    import torch
    from safetensors import safe_open
    from safetensors.torch import load_file
    from torch import Tensor
    from torch.nn.functional import cross_entropy
    from torch.nn.utils.rnn import pad_sequence
    from transformers import LlamaConfig, LlamaForCausalLM

torch.set_num_threads(1)
file = load_file(sys.argv[1])
new_tokens = int(safe_open(sys.argv[1], "pt").metadata()["new_tokens"])
config = LlamaConfig(
    vocab_size=len(file["embed_tokens.weight"]),
    hidden_size=256,
    intermediate_size=688,
    num_hidden_layers=4,
    num_attention_heads=4,
    num_key_value_heads=2,
    pad_token_id=None,
    eos_token_id=None,
)


def weights() -> dict[str, Tensor]:
    named = {
        "model.embed_tokens": file["embed_tokens.weight"],
        "model.norm": file["decoder.norm.weight"],
        "lm_head": file["lm_head.weight"],
    }
    for i in range(config.num_hidden_layers):
        ours, theirs = f"decoder.layers.{i}", f"model.layers.{i}"
        parts = file[f"{ours}.self_attn.in_proj_weight"].split([256, 128, 128])
        for letter, part in zip("qkv", parts, strict=True):
            named[f"{theirs}.self_attn.{letter}_proj"] = part
        for source, target in {
            "self_attn.out_proj": "self_attn.o_proj",
            "gate": "mlp.gate_proj",
            "linear1": "mlp.up_proj",
            "linear2": "mlp.down_proj",
            "norm1": "input_layernorm",
            "norm2": "post_attention_layernorm",
        }.items():
            named[f"{theirs}.{target}"] = file[f"{ours}.{source}.weight"]
    return {f"{name}.weight": weight for name, weight in named.items()}


def sentences(name: str, batch: int) -> list[Tensor]:
    return list(file[f"{name}/{batch}"].split(file[f"lengths/{batch}"].tolist()))


model = LlamaForCausalLM(config)
model.load_state_dict(weights())
optimizer = torch.optim.Adam(model.parameters(), fused=True)
batches = [
    (pad_sequence(sentences("ids", i), True), pad_sequence(sentences("labels", i), True, -100))
    for i in range(sum(name.startswith("ids/") for name in file))
]


def loss(ids: Tensor, labels: Tensor) -> Tensor:
    # Causal attention never sees padding on the right, so it needs no mask.
    logits = model(ids, use_cache=False).logits
    return cross_entropy(logits.flatten(0, 1), labels.flatten())


def train(attention: str) -> float:
    def epoch() -> None:
        for batch in batches:
            optimizer.zero_grad()
            loss(*batch).backward()
            optimizer.step()

    model.train().set_attn_implementation(attention)
    return seconds(epoch) / len(batches)


def generate(count: int, attention: str, cache_kind: str) -> float:
    ids = pad_sequence(sentences("ids", 0)[:count], True, -1, "left")
    model.eval().set_attn_implementation(attention)
    with torch.inference_mode():
        return seconds(
            lambda: model.generate(
                ids.clamp(min=0),
                attention_mask=(ids >= 0).long(),
                max_new_tokens=new_tokens,
                do_sample=False,
                cache_implementation=cache_kind,
            )
        )


@cache
def fastest_training() -> Callable[[], float]:
    train("sdpa")  # the first steps allocate Adam's state
    return min((partial(train, attention) for attention in ("sdpa", "eager")), key=lambda f: f())


@cache
def fastest_generation(count: int) -> Callable[[], float]:
    settings = (("sdpa", "dynamic"), ("sdpa", "static"), ("eager", "dynamic"))
    return min((partial(generate, count, *setting) for setting in settings), key=lambda f: f())


serve(
    loss=lambda: loss(*batches[0]).item(),
    train=lambda: fastest_training()(),
    generate=lambda count: fastest_generation(int(count))(),
)
