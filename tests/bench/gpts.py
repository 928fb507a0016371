"""One GPT, written for four engines: one layer, 16 wide, 4 heads, 16 places, RMS norm, no biases.

A trainer takes the first weights and some rows, each a name's tokens between two 0s. It takes one
Adam step per row, and returns the weights as one flat array.
"""

import math

import numpy as np
from lean import Lean

import tinygrad_edu as tg

TOKENS, WIDTH, HEADS, PLACES, LR = 27, 16, 4, 16, 0.001
HEAD, EPS = WIDTH // HEADS, 1e-5
SHAPES = [(TOKENS, WIDTH), (PLACES, WIDTH), *[(WIDTH, WIDTH)] * 4]
SHAPES += [(4 * WIDTH, WIDTH), (WIDTH, 4 * WIDTH), (TOKENS, WIDTH)]


def first_weights():
    rng = np.random.default_rng(0)
    return [0.08 * rng.normal(size=shape) for shape in SHAPES]


def plain_sum(ws, xs):
    return sum(w * x for w, x in zip(ws, xs))


def scalar_gpt(embedded, matrices, dot, softmax):
    """The scores at each position, from the sum of its two embeddings."""
    Wq, Wk, Wv, Wo, W1, W2, Wout = matrices

    def linear(W, x):
        return [dot(row, x) for row in W]

    def norm(x):
        scale = (dot(x, x) * (1 / WIDTH) + EPS) ** -0.5
        return [xi * scale for xi in x]

    keys, values, scores = [], [], []
    for x in map(norm, embedded):
        h = norm(x)
        q, mixed = linear(Wq, h), []
        keys.append(linear(Wk, h))
        values.append(linear(Wv, h))
        for start in range(0, WIDTH, HEAD):
            part = slice(start, start + HEAD)
            shares = softmax([dot(q[part], k[part]) * HEAD**-0.5 for k in keys])
            mixed += [dot(shares, [v[j] for v in values]) for j in range(start, start + HEAD)]
        x = [a + b for a, b in zip(x, linear(Wo, mixed))]
        hidden = [z.relu() for z in linear(W1, norm(x))]
        scores.append(linear(Wout, [a + b for a, b in zip(x, linear(W2, hidden))]))
    return scores


class GPT(tg.Module):
    def __init__(self, weights, dot=plain_sum):
        self.token, self.place = tg.Embedding(TOKENS, WIDTH), tg.Embedding(PLACES, WIDTH)
        self.token.W, self.place.W = weights[:2]
        self.matrices = [[[tg.Value(w) for w in row] for row in W] for W in weights[2:]]
        self.dot = dot

    def __call__(self, row):
        embedded = [
            [a + b for a, b in zip(self.token(i), self.place(t))] for t, i in enumerate(row)
        ]
        return scalar_gpt(embedded, self.matrices, self.dot, tg.softmax)

    def train(self, rows, backend, epochs=1):
        X, y = [row[:-1] for row in rows], [row[1:] for row in rows]
        options = {"optimizer": tg.Adam(self.parameters(), LR), "backend": backend, "seed": 0}
        tg.fit(self, X, y, "cross_entropy", epochs=epochs, batch_size=1, progress=False, **options)
        return np.array([p.data for p in self.parameters()])


def lean(weights, rows, node=Lean):
    """The whole script as one writes it for a scalar engine, with a loop of its own."""
    token, place, *matrices = [[[node(w) for w in row] for row in W.tolist()] for W in weights]
    params = [p for W in (token, place, *matrices) for row in W for p in row]
    m, v = [0.0] * len(params), [0.0] * len(params)

    def softmax(scores):
        top = max(s.data for s in scores)
        exps = [(s + -top).exp() for s in scores]
        share = sum(exps) ** -1
        return [e * share for e in exps]

    for step, row in enumerate(rows, 1):
        embedded = [[a + b for a, b in zip(token[i], place[t])] for t, i in enumerate(row[:-1])]
        scores = scalar_gpt(embedded, matrices, plain_sum, softmax)
        (sum(softmax(s)[i].log() for s, i in zip(scores, row[1:])) * (-1 / len(scores))).backward()
        scale1, scale2 = 1 - 0.9**step, 1 - 0.999**step
        for i, p in enumerate(params):
            m[i], v[i] = 0.9 * m[i] + 0.1 * p.grad, 0.999 * v[i] + 0.001 * p.grad * p.grad
            p.data -= LR * m[i] / scale1 / (math.sqrt(v[i] / scale2) + 1e-8)
            p.grad = 0.0
    return np.array([p.data for p in params])


def tensor_gpt(weights, tokens, relu, causal_softmax):
    token, place, Wq, Wk, Wv, Wo, W1, W2, Wout = weights

    def norm(x):
        return x * ((x * x).mean(-1)[:, None] + EPS) ** -0.5

    x = norm(token[tokens] + place[: len(tokens)])
    h = norm(x)
    q, k, v = ((h @ W.T).reshape(-1, HEADS, HEAD).swapaxes(0, 1) for W in (Wq, Wk, Wv))
    mixed = causal_softmax(q @ k.swapaxes(1, 2) * HEAD**-0.5) @ v
    x = x + mixed.swapaxes(0, 1).reshape(-1, WIDTH) @ Wo.T
    return (x + relu(norm(x) @ W1.T) @ W2.T) @ Wout.T


def torch_eager(weights, rows):
    import torch

    torch.set_num_threads(1)
    params = [torch.tensor(W, requires_grad=True) for W in weights]
    optimizer = torch.optim.Adam(params, LR, fused=True)
    future = torch.full((PLACES, PLACES), -math.inf, dtype=torch.float64).triu(1)

    def causal_softmax(scores):
        return (scores + future[: scores.shape[1], : scores.shape[1]]).softmax(-1)

    for row in map(torch.tensor, rows):
        optimizer.zero_grad()
        scores = tensor_gpt(params, row[:-1], torch.relu, causal_softmax)
        torch.nn.functional.cross_entropy(scores, row[1:]).backward()
        optimizer.step()
    return np.concatenate([p.detach().numpy().ravel() for p in params])


def make_jax_scan():
    """All steps run in one compiled `scan`, which needs every name padded to one length."""
    import jax

    jax.config.update("jax_enable_x64", True)
    import jax.numpy as jnp

    future = np.triu(np.full((PLACES, PLACES), -np.inf), 1)

    def loss(weights, row, shares):
        scores = tensor_gpt(weights, row[:-1], jax.nn.relu, lambda s: jax.nn.softmax(s + future))
        return -jax.nn.log_softmax(scores)[jnp.arange(PLACES), row[1:]] @ shares

    def step(state, example):
        weights, m, v, t = state
        grads = jax.grad(loss)(weights, *example)
        m = [0.9 * a + 0.1 * g for a, g in zip(m, grads)]
        v = [0.999 * b + 0.001 * g * g for b, g in zip(v, grads)]
        rate, scale = LR / (1 - 0.9**t), 1 / (1 - 0.999**t)
        weights = [w - rate * a / (jnp.sqrt(b * scale) + 1e-8) for w, a, b in zip(weights, m, v)]
        return (weights, m, v, t + 1), None

    @jax.jit
    def scan(weights, examples):
        zeros = [jnp.zeros_like(W) for W in weights]
        return jax.lax.scan(step, (weights, zeros, zeros, 1.0), examples)[0][0]

    def train(weights, rows):
        padded = np.array([row + [0] * (PLACES + 1 - len(row)) for row in rows])
        lengths = np.array([[len(row) - 1] for row in rows])
        examples = padded, (np.arange(PLACES) < lengths) / lengths
        return np.concatenate([np.ravel(W) for W in scan(weights, examples)])

    return train
