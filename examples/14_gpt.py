# %% [markdown]
# # 14. A GPT
#
# **Claim.** A GPT is the same sums and products as every network so far. Its one new idea,
# *attention*, lets each letter look back at the letters before it. So it predicts the next letter
# better than counting pairs can.
#
# It learns invented words that say everything twice, such as *kubi-kubi*. For words of your own,
# one on each line of a text file, set `FILE` below to its name.

# %%
import random
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from tinygrad_edu import Adam, Embedding, Module, Value, dot, fit, softmax

WIDTH, HEADS, PLACES = 16, 4, 16
FILE = "".join(sys.argv[1:2])
pictures = Path("lesson_pictures")
pictures.mkdir(exist_ok=True)
rng = random.Random(0)


def invented_word():
    half = "".join(rng.choice("bdklmnrst") + rng.choice("aeiou") for _ in range(rng.randint(2, 3)))
    return f"{half}-{half}"


if FILE and not FILE.startswith("-"):  # a notebook has options of its own there
    try:
        words = Path(FILE).read_text(encoding="utf-8-sig").split()
    except UnicodeDecodeError:
        sys.exit(f"{FILE} is not UTF-8 text. Save it as UTF-8, and try again.")
else:
    words = [invented_word() for _ in range(4000)]
words = [word for word in words if len(word) < PLACES]
if len(words) < 10:
    sys.exit(f"{FILE} needs 10 or more words of under {PLACES} letters")
rng.shuffle(words)

# A token is a letter's number, and token 0 marks the start and the end of a word. At each position,
# the label is the next token.
letters = ["·", *sorted(set("".join(words)))]
X = [[0, *(letters.index(letter, 1) for letter in word)] for word in words]
y = [[*row[1:], 0] for row in X]
cut = len(words) - min(len(words) // 10, 1000)
train, test = (X[:cut], y[:cut]), (X[cut:], y[cut:])
print(f"{len(words):,} words of under {PLACES} letters, such as {', '.join(words[:4])}")

# %% [markdown]
# ## The model
#
# An `Embedding` is a table of learned vectors: one for each letter, and one for each place. From
# their sum, a position makes a *query* (what it looks for), a *key* (what it offers) and a *value*
# (what it hands over). Attention is the mean of the values so far, weighted by how well each key
# matches the query. Four *heads* do that side by side, each with a quarter of the numbers.
# Attention only gathers, so a small network with one hidden layer then works on what it found.
#
# Two more habits keep such a model trainable. Neither has weights of its own.
#
# - A *residual sum*, x + block(x), lets each block add a correction to x in place of replacing it.
#   A sum hands its gradient unchanged to both terms, so the error also has a short cut around the
#   block, and reaches the embeddings undiminished. Lesson 5 shows what happens without one.
# - The *norm* divides a vector by the root mean square of its numbers, so that their typical size
#   is 1. The sums make x grow, and large scores would push the softmax onto its flat parts, where
#   no gradient passes. Each block starts with one, and so do the embeddings. The 1e-5 only keeps it
#   from dividing by 0.
#
# `softmax` turns scores into shares that are positive and add up to 1. Dividing the scores by the
# root of their number of terms keeps those, too, at a size of about 1.


# %%
def matrix(rows, columns):
    return [[Value(rng.gauss(0, 0.08)) for _ in range(columns)] for _ in range(rows)]


def linear(W, x):
    return [dot(row, x) for row in W]


def add(xs, ys):
    return [a + b for a, b in zip(xs, ys)]


def norm(x):
    scale = (dot(x, x) / len(x) + 1e-5) ** -0.5
    return [xi * scale for xi in x]


class GPT(Module):
    def __init__(self):
        self.letter = Embedding(len(letters), WIDTH, std=0.08, seed=1)
        self.place = Embedding(PLACES, WIDTH, std=0.08, seed=2)
        self.Wq, self.Wk, self.Wv, self.Wo = (matrix(WIDTH, WIDTH) for _ in range(4))
        self.W1, self.W2 = matrix(4 * WIDTH, WIDTH), matrix(WIDTH, 4 * WIDTH)
        self.Wout = matrix(len(letters), WIDTH)

    def read(self, token, keys, values):
        """Take in one more token. Return the scores for the next, and where each head looked."""
        x = norm(add(self.letter(token), self.place(len(keys))))
        h, size, found, looks = norm(x), WIDTH // HEADS, [], []
        query = linear(self.Wq, h)
        keys.append(linear(self.Wk, h))
        values.append(linear(self.Wv, h))
        for start in range(0, WIDTH, size):
            head = slice(start, start + size)
            shares = softmax([dot(query[head], key[head]) / size**0.5 for key in keys])
            found += [dot(shares, column) for column in zip(*(value[head] for value in values))]
            looks.append(shares)
        x = add(x, linear(self.Wo, found))  # a residual sum
        x = add(x, linear(self.W2, [z.relu() for z in linear(self.W1, norm(x))]))  # the network
        return linear(self.Wout, x), looks

    def __call__(self, row):
        keys, values = [], []
        return [self.read(token, keys, values)[0] for token in row]


# %% [markdown]
# ## Train it, and compare it with counting pairs
#
# The rows differ in length, and the model returns one list of scores per position. The loss of a
# word is the mean of the cross-entropies at its positions: of −log p, where p is the probability
# that the model gave to the right letter. This cell is the slow one, and shows its progress.

# %%
gpt = GPT()
history = fit(
    gpt, *train, "cross_entropy", optimizer=Adam(gpt.parameters(), 0.005),
    epochs=6, batch_size=32, validation=test, seed=0,
)  # fmt: skip

pairs = np.full((len(letters), len(letters)), 0.1)  # so that an unseen pair is not impossible
np.add.at(pairs, (np.concatenate(train[0]), np.concatenate(train[1])), 1)
surprise = -np.log(pairs / pairs.sum(axis=1, keepdims=True))
pair_loss = np.mean([surprise[row, labels].mean() for row, labels in zip(*test)])
print(f"loss on words kept from training: counting pairs {pair_loss:.2f}")
print(f"the GPT, with {len(gpt.parameters()):,} weights: {history.val_loss[-1]:.2f}")

# %% [markdown]
# ## Let it write
#
# Draw a letter by the model's probabilities, feed it back in, and go on until it draws the end.


# %%
def write():
    word, token, keys, values = "", 0, [], []
    while len(keys) < PLACES:
        chances = [p.data for p in softmax(gpt.read(token, keys, values)[0])]
        token = rng.choices(range(len(letters)), chances)[0]
        if token == 0:
            break
        word += letters[token]
    return word


samples = [write() for _ in range(20)]
print("it writes:", " ".join(samples))

# %% [markdown]
# ## Where one head looks
#
# Each row of the picture is one position, and its shares add up to 1. It cannot look ahead. We
# draw the head that picks most sharply. On the invented words, look for a diagonal after the
# hyphen: a position looks back at the letter that it must write next. A row that breaks the
# diagonal may be one that another head takes care of: set `head` to see theirs.

# %%
row, keys, values = max(test[0], key=lambda row: len(set(row))), [], []
attention = np.full((HEADS, len(row), len(row)), np.nan)
for t, token in enumerate(row):
    attention[:, t, : t + 1] = [[p.data for p in ps] for ps in gpt.read(token, keys, values)[1]]
head = np.nanmax(attention, axis=2).sum(axis=1).argmax()

fig, ax = plt.subplots(figsize=(6.4, 5.2), layout="constrained")
fig.colorbar(ax.imshow(attention[head], cmap="Oranges", vmin=0, vmax=1), label="share of attention")
ax.set_xticks(range(len(row)), [letters[token] for token in row], size=13)
ax.set_yticks(range(len(row)), [letters[token] for token in row], size=13)
ax.set(xlabel="looks back at", ylabel="the letter just read", facecolor="lightgrey")
ax.set_title(f"Head {head + 1} of {HEADS}. Grey is the future; · is the start.")
fig.savefig(pictures / "14_attention.png")

# %% [markdown]
# **Try it.** Replace `shares` with equal ones, `[Value(1 / len(keys)) for key in keys]`. How much
# does the loss suffer, and do the halves of its words still match? Then put `shares` back, and
# write `linear` with `sum(w * xi for w, xi in zip(row, x))`. `fit` runs your code once to record
# its graph, and then replays that. Recording now takes longer, but a step does not.
