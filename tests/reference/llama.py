"""A small LlamaForCausalLM from transformers: its weights, logits, gradients and greedy tokens."""

import torch
from torch.nn.functional import cross_entropy
from transformers import LlamaConfig, LlamaForCausalLM

from common import Results

PROMPTS = [[3, 14, 15, 9, 2, 6], [5], [8, 9, 7]]


def results() -> Results:
    config = LlamaConfig(
        vocab_size=19,
        hidden_size=16,
        intermediate_size=24,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        initializer_range=0.3,
        eos_token_id=None,
    )
    torch.manual_seed(0)
    model = LlamaForCausalLM(config).float()
    for name, weight in model.named_parameters():
        if "norm" in name:
            torch.nn.init.uniform_(weight, 0.5, 1.5)

    prompts = [torch.tensor([prompt]) for prompt in PROMPTS]
    logits = torch.cat([model(ids).logits[0] for ids in prompts])
    targets = torch.cat(prompts, 1)[0].roll(1)
    cross_entropy(logits, targets).backward()
    greedy = [model.generate(ids, max_new_tokens=12, do_sample=False)[0, -12:] for ids in prompts]
    return {
        "logits": logits.detach(),
        "targets": targets,
        "greedy": torch.stack(greedy),
        **{f"prompt.{i}": ids[0] for i, ids in enumerate(prompts)},
        **{f"weight.{name}": weight.detach() for name, weight in model.named_parameters()},
        **{f"gradient.{name}": weight.grad for name, weight in model.named_parameters()},
    }
