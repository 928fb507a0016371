"""A picture keeps the promises of the graphviz package, whatever `dot` the machine has."""

import os

import graphviz
import pytest

from tinygrad_edu import Value, draw_dot


@pytest.fixture(params=["missing", "broken"])
def picture(request, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    if request.param == "broken":
        if os.name != "posix":
            pytest.skip("the broken dot is a shell script")
        (tmp_path / "dot").write_text(
            "#!/bin/sh\necho 'Format: \"svg\" not recognized' >&2; exit 1"
        )
        (tmp_path / "dot").chmod(0o755)
    return draw_dot(Value(1).exp())


def test_the_bundled_graphviz_stands_in(picture, tmp_path):
    assert b"<svg" in picture.pipe(format="svg", renderer=None, formatter=None, quiet=True)
    assert picture.render(outfile=tmp_path / "a.png") == str(tmp_path / "a.png")
    assert (tmp_path / "a.png").read_bytes()[1:4] == b"PNG"


def test_render_overwrites_nothing_that_it_is_told_to_keep(picture, tmp_path):
    (tmp_path / "a.svg").write_text("mine")
    with pytest.raises(graphviz.FileExistsError):
        picture.render(tmp_path / "a", format="svg", raise_if_result_exists=True)
    with pytest.raises(ValueError, match="must be different"):
        picture.render(tmp_path / "b.svg", outfile=tmp_path / "b.svg")
    assert (tmp_path / "a.svg").read_text() == "mine"
