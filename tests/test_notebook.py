import nbformat
from nbclient import NotebookClient

SETUP = """
from tinygrad_edu import *
net = MLP(2, [3, 1], activation="tanh", seed=0)
flow = error_flow(net, [1, 0], 0.4)
X, y = toy_data("moons", 40)
"""
SHOWN = {
    "draw_dot(flow.root)": ("image/svg+xml", "W₁[1,1]"),
    "draw_flow(flow)": ("image/svg+xml", "blame"),
    "draw_network(net)": ("image/svg+xml", "h₃"),
    "flow": ("image/svg+xml", "blame"),
    "flow.latex()": ("text/latex", "bmatrix"),
    "compare(net, [1, 0], 0.4)": ("text/html", "closed form"),
    "chain_rule(flow.root, net.parameters()[0])": ("text/latex", r"\partial L"),
    "backward_steps(flow.root)": ("text/html", "<iframe"),
    "diagnose(net, X, y, 'logistic')": ("text/html", "of 40 rows"),
    "lab(net, X, y, 'logistic', epochs=20)": ("text/html", "<iframe"),
}


def test_pictures_and_reports_show_in_a_real_kernel():
    cells = [nbformat.v4.new_code_cell(code) for code in (SETUP, *SHOWN)]
    NotebookClient(nbformat.v4.new_notebook(cells=cells), timeout=120).execute()
    for cell, (mime, words) in zip(cells[1:], SHOWN.values(), strict=True):
        (output,) = cell.outputs
        assert words in output.data[mime], cell.source
        assert " object at 0x" not in output.data["text/plain"], cell.source
