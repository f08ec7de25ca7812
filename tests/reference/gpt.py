"""The losses of 20 steps of the model in examples/ports/gpt.hpp."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from common import Results, fill, wave

VOCAB, BLOCK, LAYERS, HEADS, WIDTH = 13, 8, 2, 2, 16


class CausalSelfAttention(nn.Module):
    bias: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.c_attn = nn.Linear(WIDTH, 3 * WIDTH)
        self.c_proj = nn.Linear(WIDTH, WIDTH)
        self.register_buffer("bias", torch.ones(BLOCK, BLOCK).tril()[None, None])

    def forward(self, x: Tensor) -> Tensor:
        batch, steps, width = x.shape
        q, k, v = self.c_attn(x).chunk(3, 2)
        q = q.view(batch, steps, HEADS, -1).transpose(1, 2)
        k = k.view(batch, steps, HEADS, -1).transpose(1, 2)
        v = v.view(batch, steps, HEADS, -1).transpose(1, 2)
        scores = q @ k.transpose(-2, -1) / math.sqrt(k.size(-1))
        scores = scores.masked_fill(self.bias[..., :steps, :steps] == 0, -math.inf)
        y = scores.softmax(-1) @ v
        return self.c_proj(y.transpose(1, 2).contiguous().view(batch, steps, width))


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.ln_1, self.ln_2 = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.attn = CausalSelfAttention()
        self.mlp = nn.Sequential(
            nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH)
        )

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.attn(self.ln_1(x))
        return x + self.mlp(self.ln_2(x))


class GPT(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.wte, self.wpe = nn.Embedding(VOCAB, WIDTH), nn.Embedding(BLOCK, WIDTH)
        self.h = nn.Sequential(*(Block() for _ in range(LAYERS)))
        self.ln_f = nn.LayerNorm(WIDTH)
        self.lm_head = nn.Linear(WIDTH, VOCAB, bias=False)
        self.wte.weight = self.lm_head.weight

    def forward(self, ids: Tensor) -> Tensor:
        x = self.wte(ids) + self.wpe(torch.arange(ids.size(1)))
        return self.lm_head(self.ln_f(self.h(x)))


def results() -> Results:
    model = GPT()
    parameters = fill(model)
    groups = [
        {"params": [p for p in parameters if p.dim() >= 2], "weight_decay": 0.1},
        {"params": [p for p in parameters if p.dim() < 2], "weight_decay": 0},
    ]
    optimizer = torch.optim.AdamW(groups, lr=0.01, betas=(0.9, 0.95))
    text = (6.4 * (wave(100) + 1)).long()
    losses = []
    for step in range(20):
        at = (torch.arange(4) * 17 + step)[:, None] + torch.arange(BLOCK)
        loss = functional.cross_entropy(model(text[at]).view(-1, VOCAB), text[at + 1].view(-1))
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(parameters, 1.0)
        optimizer.step()
        losses.append(loss.item())
    return {"losses": torch.tensor(losses)}
