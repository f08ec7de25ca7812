"""Each narrow dtype at its edges, beside what it widens to."""

import torch

from common import Results


def results() -> Results:
    found = {}
    for dtype in (torch.float16, torch.bfloat16):
        info = torch.finfo(dtype)
        edges = [0, -1.5, 0.1, info.max, info.tiny, info.tiny / 8, -torch.inf, torch.nan]
        found[str(dtype)] = torch.tensor(edges).to(dtype)
        found[f"{dtype} widened"] = found[str(dtype)].float()
    for kind in ("int8", "int16", "int32", "uint8", "uint16", "uint32", "uint64"):
        bounds = torch.iinfo(getattr(torch, kind))
        found[f"{kind} widened"] = torch.tensor([bounds.min, 1, min(bounds.max, 2**62)])
        found[kind] = found[f"{kind} widened"].to(getattr(torch, kind))
    return found
