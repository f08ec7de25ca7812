"""The other side of bench/pretrained_llama.cpp. usage: peft_llama.py MODEL FILE

llama.cpp is timed if llama-cpp-python and gguf are installed.
"""

import sys
import tempfile
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from typing import Any

from protocol import optional_imports, peak_memory_of, seconds, serve

with optional_imports():
    import torch
    from peft import LoraConfig, get_peft_model
    from safetensors.torch import load_file
    from transformers import AutoModelForCausalLM, PreTrainedModel, logging

logging.set_verbosity_error()
logging.disable_progress_bar()
torch.set_num_threads(1)
file = load_file(sys.argv[2])
prompt, count = file["prompt"][None], len(file["greedy"])


def load(dtype: torch.dtype = torch.float32) -> PreTrainedModel:
    return AutoModelForCausalLM.from_pretrained(sys.argv[1], dtype=dtype)


plain = cache(load)


def greedy() -> torch.Tensor:
    tokens = plain().generate(prompt, max_new_tokens=count, do_sample=False, eos_token_id=[])
    return torch.as_tensor(tokens)[0, -count:]


@cache
def trainer(mode: str) -> tuple[Any, torch.optim.AdamW]:
    base = load(torch.bfloat16 if mode == "bfloat16" else torch.float32)
    model = get_peft_model(base, LoraConfig(r=8, target_modules="all-linear")).train()
    trained = [p for p in model.parameters() if p.requires_grad]
    return model, torch.optim.AdamW(trained, lr=1e-4, fused=True)


def step(mode: str) -> None:
    """Padded on the right, where a causal model needs no mask."""
    model, optimizer = trainer(mode)
    optimizer.zero_grad()
    with torch.autocast("cpu", enabled=mode == "autocast"):
        logits = model(file["ids"].clamp(min=0), use_cache=False).logits
    counted = file["targets"] >= 0
    torch.nn.functional.cross_entropy(logits[counted].float(), file["targets"][counted]).backward()
    optimizer.step()


@cache
def llama_cpp_run(kind: str) -> Callable[[], None]:
    """On the same weights as a GGUF file, with no tokenizer."""
    import gguf
    import llama_cpp

    config = plain().config
    with tempfile.NamedTemporaryFile() as path:
        writer = gguf.GGUFWriter(path.name, "llama")
        writer.add_tokenizer_model("none")
        writer.add_vocab_size(config.vocab_size)
        writer.add_context_length(config.max_position_embeddings)
        writer.add_embedding_length(config.hidden_size)
        writer.add_block_count(config.num_hidden_layers)
        writer.add_feed_forward_length(config.intermediate_size)
        writer.add_head_count(config.num_attention_heads)
        writer.add_head_count_kv(config.num_key_value_heads)
        writer.add_layer_norm_rms_eps(config.rms_norm_eps)
        writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
        names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
        for name, parameter in plain().named_parameters():
            weight = parameter.detach()
            if "q_proj" in name or "k_proj" in name:  # llama.cpp rotates neighbouring features
                halves = weight.view(-1, 2, config.head_dim // 2, config.hidden_size)
                weight = halves.transpose(1, 2).reshape(weight.shape)
            form = gguf.GGMLQuantizationType[kind if weight.dim() == 2 else "F32"]
            stored = gguf.quantize(weight.numpy(), form)
            writer.add_tensor(names.get_name(name, (".weight",)), stored, raw_dtype=form)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        threads = {"n_threads": 1, "n_threads_batch": 1}
        model = llama_cpp.Llama(path.name, n_ctx=256, use_mmap=False, verbose=False, **threads)

    def run() -> None:
        """It is fed the greedy tokens, and so is spared the choosing."""
        model.reset()
        model.eval(prompt[0].tolist())
        for token in file["greedy"][:-1].tolist():
            model.eval([token])

    return run


def llama_cpp_seconds(kind: str) -> float:
    return seconds(llama_cpp_run(kind)) if find_spec("llama_cpp") and find_spec("gguf") else 0


serve(
    logits=lambda: (plain()(prompt).logits[0] - file["logits"]).abs().max().item(),
    differing=lambda: (greedy() != file["greedy"]).sum().item(),
    transformers=lambda: seconds(greedy),
    llama_cpp=llama_cpp_seconds,
    peft=lambda mode: seconds(lambda: step(mode)),
    memory=lambda mode: peak_memory_of(lambda: step(mode)),
)
