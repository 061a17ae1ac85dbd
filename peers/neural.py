"""PyTorch as a worker for the table of docs/performance.md: neural.py PyTorch FOLDER.

It loads the untrained models that covary's worker saved in the folder, and runs the same layers.
A task returns their loss before training, and times the mean of STEPS steps of Adam on a batch of BATCH.
"""

import json
import math
import sys
import time

import torch
import torch.nn.functional as F
from safetensors import safe_open

from workers import Answer, serve

STEPS, BATCH, HEADS, TO_BLANK = 25, 16, 8, 0.25


def loss(w, x, y, queries, truth):
    dense = lambda name, h: F.linear(h, w[f"{name}.weight"].T, w[f"{name}.bias"][0])

    def features(x):
        phases = x @ w["frequencies"]
        return torch.cat([x, phases.sin(), phases.cos()], -1)

    def modulated(name, features, condition):
        return dense(f"{name}.first", features) * (1 + dense(f"{name}.gain", condition)) + dense(f"{name}.shift", condition)

    residual = lambda name, h: h + dense(f"{name}.1", dense(f"{name}.0", h.relu()).relu())

    seen, asked = features(x), features(queries)
    codes = residual("encoder", modulated("encoder", seen, y))
    summary = (codes.sum(1, keepdim=True) + w["blank"]) / (x.shape[1] + 1)
    for name in ("summary.0", "summary.1"):
        summary = summary + dense(f"{name}.output", dense(f"{name}.value", summary) * dense(f"{name}.gate", summary).tanh())
    units = modulated("decoder", asked, summary)

    if "attention.log_slopes" in w:
        by_head = lambda h: h.unflatten(-1, (HEADS, -1)).transpose(1, 2)
        after_blank = lambda name, h: by_head(torch.cat([w[f"attention.blank_{name}"].expand(len(h), 1, -1), dense(f"attention.{name}", h)], 1))
        distances = F.pad((queries - x.mT).abs(), (1, 0), value=TO_BLANK)
        nearness = -w["attention.log_slopes"].exp().view(1, HEADS, 1, 1) * distances[:, None]
        read = F.scaled_dot_product_attention(by_head(dense("attention.query", asked)), after_blank("key", seen), after_blank("value", codes), nearness)
        units = units + dense("attention.output", read.transpose(1, 2).flatten(2))

    mean, raw = dense("output", residual("decoder", units)).chunk(2, -1)
    std_dev = 0.01 + F.softplus(raw)
    return (0.5 * ((truth - mean) / std_dev).square() + std_dev.log()).mean() + 0.5 * math.log(math.tau)


def training(name, n):
    def run():
        with safe_open(f"{sys.argv[2]}/{name}-{n}.safetensors", "pt") as file:
            w = {key: file.get_tensor(key).clone().requires_grad_(key != "frequencies") for key in file.keys()}
            model = json.loads(file.metadata()["covary"])["model"]
        x = torch.arange(2.0 * n, dtype=torch.float64).sin()
        standard = lambda values, units: ((values - units["centres"][0]) / units["spreads"][0]).float().repeat(BATCH, 1)[..., None]
        (x, queries), (y, truth) = standard(x, model["x"]).chunk(2, 1), standard((5 * x).sin(), model["y"]).chunk(2, 1)

        learned = [matrix for matrix in w.values() if matrix.requires_grad]
        adam, losses = torch.optim.Adam(learned, 1e-3, betas=(0.9, 0.99), fused=True), []
        began = time.perf_counter()
        for _ in range(STEPS):
            adam.zero_grad()
            (value := loss(w, x, y, queries, truth)).backward()
            torch.nn.utils.clip_grad_norm_(learned, 1.0, foreach=True)
            adam.step()
            losses.append(value.item())
        return Answer((time.perf_counter() - began) / STEPS, [losses[0] + math.log(model["y"]["spreads"][0])])

    return run


serve(training)
