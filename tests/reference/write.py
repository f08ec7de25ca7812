"""Writes what PyTorch computes into the .safetensors files here, which the tests compare with.

usage: python tests/reference/write.py    (needs numpy, torch, transformers, peft and safetensors)
"""

from pathlib import Path

import torch
from safetensors.torch import save_file

import arrays
import bert
import dtypes
import gpt
import indexing
import layers
import llama
import lora
import losses
import ops
import optimizers
import recurrent
import roberta

if __name__ == "__main__":
    arrays.write()
    torch.set_default_dtype(torch.float64)
    modules = (bert, dtypes, gpt, indexing, layers, llama, losses, ops, optimizers, recurrent)
    for module in (*modules, roberta, lora):  # each of the last two reads what came before
        path = Path(__file__).with_name(f"{module.__name__}.safetensors")
        save_file(module.results(), path, {"torch": str(torch.__version__)})
