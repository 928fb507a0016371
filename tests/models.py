"""Modules as a user writes them."""

from tinygrad_edu import Embedding, Layer, Module, Neuron


class Recurrent(Module):
    def __init__(self, seed=0):
        self.cell = Layer(4, 3, activation="tanh", init="torch", seed=seed)
        self.head = Neuron(3, False, seed=seed)

    def __call__(self, xs):
        h = [0, 0, 0]
        for x in xs:
            h = self.cell([x, *h])
        return self.head(h)


class Residual(Module):
    def __init__(self, seed=0, depth=3):
        self.blocks = [Layer(3, 3, activation="sigmoid", seed=seed + k) for k in range(depth)]
        self.head = Neuron(3, False, seed=seed)

    def __call__(self, x):
        for block in self.blocks:
            x = [a + b for a, b in zip(x, block(x))]
        return self.head(x)


class Autoencoder(Module):
    def __init__(self, seed=0):
        self.encoder = Layer(3, 2, activation="tanh", seed=seed)
        self.decoder = Layer(2, 3, nonlin=False, seed=seed + 1)

    def __call__(self, x):
        return self.decoder(self.encoder(x))


class Tagger(Module):
    def __init__(self, seed=0):
        self.emb, self.out = Embedding(4, 2, seed=seed), Layer(2, 3, nonlin=False, seed=seed)

    def __call__(self, tokens):
        return [self.out(self.emb(token)) for token in tokens]
