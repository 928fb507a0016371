"""The idea behind each kind of slip in a network or a loop. None of it gives the fix."""

from typing import NamedTuple

from ...check.slip import Slip
from ...foreign.held import Path
from ...support.symbols import shown, symbol

_IDEAS = {
    "unlisted": "A training loop updates and clears only what parameters() gives it. Any other "
    "weight keeps its first number for good, which is right only if you mean to freeze it.",
    "unregistered": "PyTorch lists only an nn.Parameter or a module that is itself an attribute. "
    "It does not look into a plain list or dict, so the optimiser never sees what lies there.",
    "listed_twice": "A loop makes one update for each entry of parameters(). A weight that stands "
    "there twice takes two steps, as if it had twice the learning rate.",
    "shared": "Multiplying a list repeats a reference, and makes nothing new. A default argument "
    "and an attribute of the class are also made only once. Places that hold one weight can never "
    "learn different numbers, which is right only if you mean to tie them.",
    "symmetric": "Units with the same weights in and out compute the same number and get the same "
    "gradient. Every step changes them alike, so together they can do no more than one unit.",
    "unused": "A weight can learn only if the output is computed from it. Follow x through your "
    "code: does each layer read the one before, and is each bias added? zip stops silently at the "
    "end of the shorter list, so also compare each neuron's size with the row that it gets.",
    "cut": "backward follows the links from each node to its parents. A plain number has none, so "
    "the path ends wherever one is taken out of a node, as by .data, .item(), .detach() or a "
    "function of math, even if it is then put into a new node.",
    "linear": "{W2}({W1}x + {b1}) + {b2} is ({W2}{W1})x + ({W2}{b1} + {b2}), which is one layer "
    "again. Only an activation "
    "between the layers lets a network do more than a single layer does, such as XOR.",
    "derivative": "Each weight gets a gradient, but not the true one. Look for an op of your own "
    "whose backward step is wrong, and for a number that is taken out of a node on one of several "
    "paths. gradcheck says which weights are affected. It is right only if you mean to stop a part "
    "of the gradient, as detach does.",
    "zero_grad": "backward adds to the gradient that a weight already has. Whatever zero_grad "
    "leaves standing becomes part of the next step.",
    "redrawn": "Learning is kept in the weights. If each call draws new ones, the weights that a "
    "step has just improved are never used again.",
    "overwritten": "A call should only read the weights. If it assigns to one, as += does, the "
    "next call starts from this call's result, and the weight that was there is no longer listed.",
    "plain": "Only a node has a .grad, and a .data that a step can change. A plain number cannot "
    "learn, and the usual loop over parameters() crashes at it.",
    "raises": "Read the error, and follow your code to that line with the same row. If the row "
    "has not the size or the type that the network is made for, the fault may be the row's.",
    "no_backward": "The forward pass only computes the loss. No weight has a gradient to follow "
    "until the chain rule is taken back from that loss.",
    "cut loss": "Either the loss is made from plain numbers, as .data, .item() and .detach() give "
    "them, so that no path leads back from it, or it comes from another model than this one.",
    "old_loss": "A graph records one forward pass, with the weights as they were then. Each step "
    "needs the loss of the present weights, and of nothing earlier.",
    "frozen": "There may be no update, or its rate may be 0. The gradients may be cleared before "
    "it reads them. Or it changes something else than these weights: p = p - … only gives the "
    "name p to a new node, and an optimiser may hold the weights of an earlier model.",
    "stale": "backward adds to .grad, since a node that is used twice needs the sum. So a step "
    "that starts from the old gradients follows the sum of all so far, and overshoots.",
    "uphill": "The gradient points the way in which the loss grows fastest. A step along it is "
    "right only if you mean to make that number larger.",
    "off_gradient": "A step of gradient descent starts from the weight as it is, and changes it by "
    "a small amount that depends on that weight's own gradient.",
    "data": "NaN or an infinity in one input spreads to the loss, and with the next step to every "
    "weight. No learning rate helps. Drop that row or fill its gap before you train.",
    "one row": "The loss must be built from every row of the batch. A name that is assigned anew "
    "in a loop keeps only the last thing that it was given.",
    "ignored": "A loss must grow when any output is wrong. Look for a formula that has a term for "
    "one class only, or one that is made for the labels −1 and +1 but gets 0 and 1.",
    "misaimed": "A step moves each output the way that the loss pulls it, so the loss must be "
    "lowest at the target. Look for an error that is not squared, a plus for a minus, a lost "
    "minus sign, and targets that were shuffled apart from their rows.",
    "broadcast": "An array of the shape (n, 1) minus one of the shape (n,) is an n × n table of "
    "all the pairs. The best that the model can then do is to give the mean for every row. Outputs "
    "and targets must have the same shape.",
    "squashed_twice": "This loss turns raw scores into probabilities itself. Given numbers between "
    "0 and 1, it can never get near certainty, so the loss stays high and learning is slow. Squash "
    "in the model or in the loss, not in both.",
    "unbounded": "A negative log-likelihood takes log-probabilities, in which one class can gain "
    "only what the others lose. On raw scores nothing holds the other classes down.",
    "mixed_rows": "A softmax makes the numbers along one axis add up to 1. That axis must be the "
    "classes of one example, and not the examples of the batch.",
    "constant": "A softmax divides by the sum over the outputs, so over a single output it gives 1 "
    "whatever the score is. One output for two classes takes a sigmoid.",
    "constant 0": "No weight can learn if none changes the output. A log-softmax over a single "
    "output does this, and so does a factor of 0.",
    "rate": "A gradient holds only near the point where it was taken. A step that is too long "
    "lands higher on the far side of the valley, where the next gradient is larger still. The "
    "learning rate is too large for inputs and a loss of this size.",
}


class Marked(NamedTuple):
    """For a picture: every weight's place, and the places that a slip is about."""

    paths: list[Path]
    marked: set[Path]
    meaning: str


class Shared(NamedTuple):
    """For a picture: the names of the places that hold one thing."""

    places: list[str]
    thing: str


def slip(kind: str, headline: str, evidence: str, picture: object = None, idea: str = "") -> Slip:
    symbols = {f"{letter}{k}": shown(symbol(letter, k)) for letter in "Wb" for k in (1, 2)}
    return Slip(kind, headline, evidence, _IDEAS[idea or kind].format(**symbols), picture=picture)
