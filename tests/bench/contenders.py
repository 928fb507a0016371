"""The same training runs, written for each library as a practised user of it would write them.

A contender takes a problem and returns `run(steps)`. That starts from the problem's weights, takes
SGD steps on its one batch, keeps the loss of each, and returns the weights as one flat array.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

LR = 0.01
GRAVITY, DT, EULER_STEPS = 9.81, 0.01, 200


@dataclass
class Problem:
    name: str
    X: np.ndarray
    y: np.ndarray
    weights: list  # W₁, b₁, W₂, …, or for the pendulum its length and damping
    activation: str | None  # None for the pendulum
    loss: str


def network(sizes, activation, batch):
    rng = np.random.default_rng(0)
    weights = []
    for nin, nout in zip(sizes, sizes[1:]):
        weights += [rng.normal(size=(nout, nin)) / nin**0.5, rng.normal(size=nout) / 10]
    X, softmax = rng.normal(size=(batch, sizes[0])), sizes[-1] > 1
    y = rng.integers(sizes[-1], size=batch) if softmax else rng.normal(size=(batch, 1))
    name = f"{'-'.join(map(str, sizes))} {activation.replace('relu', 'ReLU')}"
    name += f"{' softmax' if softmax else ''}, {batch}"
    return Problem(name, X, y, weights, activation, "cross_entropy" if softmax else "squared")


def swing(angle, length, damping, sin):
    speed, pull = 0.0, GRAVITY / length
    for _ in range(EULER_STEPS):
        speed = speed - DT * (pull * sin(angle) + damping * speed)
        angle = angle + DT * speed
    return angle


def pendulum():
    X = np.random.default_rng(0).uniform(-1.5, 1.5, size=(256, 1))
    start = [np.array(1.1), np.array(0.2)]
    return Problem("pendulum, 256", X, swing(X, 1.0, 0.3, np.sin), start, None, "squared")


PROBLEMS = [
    partial(network, (2, 4, 1), "tanh", 4),
    partial(network, (2, 16, 16, 1), "relu", 100),
    partial(network, (4, 30, 3), "relu", 20),
    partial(network, (64, 32, 10), "relu", 128),
    partial(network, (784, 64, 10), "relu", 128),
    pendulum,
]


def flat(arrays):
    return np.concatenate([np.ravel(array) for array in arrays])


def ours(backend, problem):
    import tinygrad_edu as tg

    class Pendulum(tg.Module):
        def __init__(self, length, damping):
            self.length, self.damping = tg.Value(length), tg.Value(damping)

        def __call__(self, x):
            return swing(x[0], self.length, self.damping, tg.Value.sin)

        def parameters(self):
            return [self.length, self.damping]

    if problem.activation:
        pairs = zip(problem.weights[::2], problem.weights[1::2])
        model = tg.MLP.from_weights(pairs, problem.activation)
    else:
        model = Pendulum(*map(float, problem.weights))
    params = model.parameters()
    start = [p.data for p in params]

    def run(steps):
        for p, data in zip(params, start):
            p.data = data
        options = {"optimizer": tg.SGD(params, LR), "backend": backend, "progress": False}
        tg.fit(model, problem.X, problem.y, problem.loss, epochs=steps, **options)
        return flat(model.state_dict().values() if problem.activation else [p.data for p in params])

    return run


def jax_scan(problem, batch_last=False, unroll=1):
    import jax

    jax.config.update("jax_enable_x64", True)
    import jax.numpy as jnp

    def affine(W, b, h):
        return W @ h + b[:, None] if batch_last else h @ W + b

    def network_output(weights, h):
        for W, b in zip(weights[:-2:2], weights[1:-2:2]):
            h = getattr(jax.nn, problem.activation)(affine(W, b, h))
        return affine(*weights[-2:], h)

    def pendulum_output(weights, angle):
        pull, damping = GRAVITY / weights[0], weights[1]

        def euler(state, _):
            angle, speed = state
            speed = speed - DT * (pull * jnp.sin(angle) + damping * speed)
            return (angle + DT * speed, speed), None

        return jax.lax.scan(euler, (angle, jnp.zeros_like(angle)), length=EULER_STEPS)[0][0]

    def loss(weights, X, y):
        f = (network_output if problem.activation else pendulum_output)(weights, X)
        if problem.loss == "squared":
            return 0.5 * jnp.mean((f - y) ** 2)
        return -jnp.sum(jax.nn.log_softmax(f, axis=0 if batch_last else 1) * y) / len(problem.y)

    @partial(jax.jit, static_argnums=3)
    def train(weights, X, y, steps):
        def step(weights, _):
            value, grads = jax.value_and_grad(loss)(weights, X, y)
            return [w - LR * g for w, g in zip(weights, grads)], value

        return jax.lax.scan(step, weights, length=steps, unroll=unroll)

    y = problem.y if problem.loss == "squared" else np.eye(len(problem.weights[-1]))[problem.y]
    turn = np.asarray if batch_last else np.transpose
    data = [np.ascontiguousarray(a.T if batch_last else a) for a in (problem.X, y)]
    arrays = jax.device_put(([turn(w) for w in problem.weights], *data))
    return lambda steps: flat(turn(np.asarray(w)) for w in train(*arrays, steps)[0])


def by_hand(problem):
    X, y, n = problem.X, problem.y, len(problem.X)
    rows, tanh = np.arange(n), problem.activation == "tanh"

    def network_step(weights):
        hs = [X]
        for W, b in zip(weights[:-2:2], weights[1:-2:2]):
            z = hs[-1] @ W + b
            hs.append(np.tanh(z) if tanh else np.maximum(z, 0))
        f = hs[-1] @ weights[-2] + weights[-1]
        if problem.loss == "squared":
            delta = f - y
            loss = 0.5 * np.vdot(delta, delta) / n
        else:
            delta = np.exp(f - f.max(axis=1, keepdims=True))
            delta /= delta.sum(axis=1, keepdims=True)
            loss = -np.log(delta[rows, y]).sum() / n
            delta[rows, y] -= 1
        delta *= LR / n
        for k in reversed(range(len(hs))):
            dW, db = hs[k].T @ delta, delta.sum(axis=0)
            if k:
                delta = (delta @ weights[2 * k].T) * (1 - hs[k] ** 2 if tanh else hs[k] > 0)
            weights[2 * k] -= dW
            weights[2 * k + 1] -= db
        return loss

    def pendulum_step(weights):
        length, damping = map(float, weights)
        kick, keep = DT * GRAVITY / length, 1 - DT * damping
        angle, speed, past = X[:, 0], np.zeros(n), []
        for _ in range(EULER_STEPS):
            sin = np.sin(angle)
            past.append((angle, speed, sin))
            speed = keep * speed - kick * sin
            angle = angle + DT * speed
        error = angle - y[:, 0]
        d_angle, d_speed, d_kick, d_keep = error / n, 0.0, 0.0, 0.0
        for angle, speed, sin in reversed(past):
            d_speed = d_speed + DT * d_angle
            d_kick, d_keep = d_kick - d_speed @ sin, d_keep + d_speed @ speed
            d_angle, d_speed = d_angle - kick * np.cos(angle) * d_speed, keep * d_speed
        weights[0] += LR * d_kick * kick / length
        weights[1] += LR * d_keep * DT
        return 0.5 * (error @ error) / n

    def run(steps):
        weights, losses = [w.T.copy() for w in problem.weights], []
        for _ in range(steps):
            losses.append(network_step(weights) if problem.activation else pendulum_step(weights))
        return flat(w.T for w in weights)

    return run


def torch_eager(problem):
    import torch
    import torch.nn.functional as F

    torch.set_num_threads(1)
    X, y = torch.tensor(problem.X), torch.tensor(problem.y)

    def output(weights):
        if not problem.activation:
            return swing(X, *weights, torch.sin)
        h = X
        for W, b in zip(weights[:-2:2], weights[1:-2:2]):
            h = getattr(torch, problem.activation)(F.linear(h, W, b))
        return F.linear(h, *weights[-2:])

    def run(steps):
        weights, losses = [torch.tensor(w, requires_grad=True) for w in problem.weights], []
        for _ in range(steps):
            f = output(weights)
            loss = 0.5 * F.mse_loss(f, y) if problem.loss == "squared" else F.cross_entropy(f, y)
            grads = torch.autograd.grad(loss, weights)
            with torch.no_grad():  # quicker than torch.optim at these sizes
                for w, g in zip(weights, grads):
                    w.sub_(g, alpha=LR)
            losses.append(loss.item())
        return flat(w.detach().numpy() for w in weights)

    return run


# JAX is credited with the quickest of these and its plain form.
JAX_TUNINGS = [{"unroll": 4}, {"batch_last": True}, {"batch_last": True, "unroll": 4}]

CONTENDERS = {
    "`native`": partial(ours, "native"),
    "JAX `scan`": jax_scan,
    "`numpy`": partial(ours, "numpy"),
    "NumPy by hand": by_hand,
    "torch eager": torch_eager,
}
