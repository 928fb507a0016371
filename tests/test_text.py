import io

import pytest
from support import xor_net

import tinygrad_edu as tg
from tinygrad_edu.support.text import number


@pytest.mark.parametrize(
    ("x", "shown"),
    [
        (-0.0, "0"),
        (-1.2345, "−1.23"),
        (12345, "12345"),
        (1234.4, "1234"),
        (1.5e-7, "1.5e−7"),
        (2e10, "2e10"),
    ],
)
def test_numbers_have_three_significant_digits_and_all_their_units(x, shown):
    assert number(x) == shown


def test_every_result_prints_on_an_ascii_console(monkeypatch):
    net = xor_net()
    flow = tg.error_flow(net, [1, 0], 0.4)
    report = tg.compare(net, [1, 0], 0.4, mine=[None, ([-0.6, 0], -0.6)])
    chain, steps = tg.chain_rule(flow.root, net.parameters()[3]), tg.backward_steps(flow.root)
    findings = tg.diagnose(tg.MLP(1, [1] * 9 + [1], activation="sigmoid", seed=0), [1, 2], [0, 1])
    console = io.TextIOWrapper(io.BytesIO(), "ascii")
    monkeypatch.setattr("sys.stdout", console)
    print(flow, report, report.rows, report.mine, report.mine.slips, *report.mine.slips)
    print(chain, chain.reason, steps, next(steps), findings, *findings, flush=True)
    text = console.buffer.getvalue()
    assert b"delta = (f - y) w2 (.) g'(z)" in text and b"dh2/dz2 = 0" in text
    assert b"\\u" not in text
