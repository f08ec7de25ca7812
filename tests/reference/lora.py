"""A tiny Llama folder with random weights in bfloat16 shards, and its results under PEFT."""

import shutil
from pathlib import Path

import torch
import transformers as tf
from peft import LoraConfig, get_peft_model
from torch.nn.functional import cross_entropy

from common import Results, wave

HERE = Path(__file__).parent
FOLDER = HERE / "tiny-llama"
# Each is a prompt, and then the tokens that the loss covers.
SAMPLES = [([40, 41, 270], [7, 280, 2]), ([99], [2]), ([5, 6, 7, 8, 9], [10, 2])]


def results() -> Results:
    torch.manual_seed(0)
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2}
    sizes = {"vocab_size": 300, "hidden_size": 16, "intermediate_size": 40, "num_hidden_layers": 2}
    config = tf.LlamaConfig(
        **sizes, **heads, initializer_range=0.3, tie_word_embeddings=True, bos_token_id=0
    )
    config.max_position_embeddings = 64
    made = tf.LlamaForCausalLM(config)
    for name, weight in made.named_parameters():
        if "norm" in name:
            torch.nn.init.uniform_(weight, 0.5, 1.5)
    made.bfloat16().save_pretrained(FOLDER, max_shard_size="12KB")
    shutil.copy(HERE / "split-tokenizer.json", FOLDER / "tokenizer.json")

    base = tf.LlamaForCausalLM.from_pretrained(FOLDER, dtype=torch.float32)
    found = {"logits": base(torch.tensor([SAMPLES[2][0]])).logits[0].detach()}
    model = get_peft_model(base, LoraConfig(r=2, lora_alpha=3, target_modules="all-linear"))
    trained = [(name, p) for name, p in model.named_parameters() if p.requires_grad]
    for _, parameter in trained:
        parameter.data.copy_(0.3 * wave(*parameter.shape))
    total = torch.zeros(())
    for prompt, completion in SAMPLES:
        logits = model(torch.tensor([prompt + completion[:-1]])).logits[0, len(prompt) - 1 :]
        total += cross_entropy(logits, torch.tensor(completion), reduction="sum")
    loss = total / sum(len(completion) for _, completion in SAMPLES)
    loss.backward()
    gradients = {name[name.index("layers") : name.index(".default")]: p.grad for name, p in trained}
    return found | gradients | {"loss": loss.detach()}
