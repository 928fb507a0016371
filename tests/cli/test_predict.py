import csv
import errno
import io
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tinygrad_edu import MLP, Encoding, save
from tinygrad_edu.cli import main

COMMAND = [sys.executable, "-m", "tinygrad_edu", "predict", "m.json", "t.csv"]
DIFFERENCE = MLP.from_weights([([1, -1], 0)])
UNITS = ["a", "b"], [10, 100], [1, 10]  # so the output is (a − 10) − (b − 100) / 10


@pytest.fixture
def predict(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def predict(text, encoding, *flags):
        save(DIFFERENCE, "m.json", encoding=encoding)
        Path("t.csv").write_bytes(text.encode())
        return main(["predict", "m.json", "t.csv", *flags]), *capsys.readouterr()

    return predict


def rows(text):
    return list(csv.reader(io.StringIO(text, newline="")))


def test_every_row_keeps_its_place_and_gets_a_class_name(predict):
    encoding = Encoding(*UNITS, target="kind", classes=["no", "ja, né"], loss="logistic")
    status, out, error = predict('Title\nB,id,A\n110,007,12\n,x,12\n130,"y\nz",12\n', encoding)
    assert status == 0 and "1 row with a gap, on line 4" in error
    assert rows(out) == [
        ["B", "id", "A", "predicted_kind"],
        ["110", "007", "12", "ja, né"],
        ["", "x", "12", ""],
        ["130", "y\nz", "12", "no"],
    ]


def test_numbers_come_out_in_the_users_units_and_notation(predict):
    encoding = Encoding(*UNITS, target="price", target_mean=1000, target_scale=5)
    assert predict("a;b\n12,5;110\n", encoding, "--out", "o.csv")[0] == 0
    assert Path("o.csv").read_text() == "a;b;predicted_price\n12,5;110;1007,5\n"


def test_text_that_a_spreadsheet_would_run_stays_text(predict):
    encoding = Encoding(*UNITS, classes=["=1+1", "b"])
    _, out, _ = predict("a,b,@c,d\n-5,100,=SUM(A1),-2+3\n", encoding)
    assert rows(out) == [
        ["a", "b", "'@c", "d", "predicted_y"],
        ["-5", "100", "'=SUM(A1)", "'-2+3", "'=1+1"],
    ]


def test_a_model_without_an_encoding_gives_raw_outputs(predict):
    assert rows(predict("name,u,v\nx,5,2\n", None)[1])[1] == ["x", "5", "2", "3.0"]
    assert rows(predict("u,v,w\n5,2,0\n", None, "--features", "w,u")[1])[1][-1] == "-5.0"


@pytest.mark.parametrize(
    ("text", "encoding", "flags", "words"),
    [
        ("a,c\n1,2\n", Encoding(*UNITS), [], "no column 'b'"),
        ("a,b\n1,2\n1,x\n", Encoding(*UNITS), [], "line 3"),
        ("a,b\n1,\n", Encoding(*UNITS), [], "every row"),
        ("a,b\n1,2\n", Encoding(*UNITS), ["--out", "t.csv"], "overwrite"),
        ("a,b\n1,2\n", Encoding(*UNITS), ["--out", "m.json"], "overwrite"),
        ("a,b\n1,2\n", Encoding(*UNITS), ["--features", "a,A"], "twice"),
        ("u,v,w\n5,2,0\n", None, [], "--features"),
        ("1,2\n3,4\n", None, [], "header"),
    ],
)
def test_bad_input_gets_one_line_and_no_rows(predict, text, encoding, flags, words):
    status, out, error = predict(text, encoding, *flags)
    assert (status, out, error.count("\n")) == (2, "", 1) and words in error
    assert Path("t.csv").read_text() == text


def test_the_output_keeps_the_files_notation_and_can_be_predicted_again(predict):
    expected = "\ufeffa\tb\tpredicted_y\r\n12,5\t110\t1,5\r\n"
    assert predict("\ufeffa\tb\n12,5\t110\n", Encoding(*UNITS)) == (0, expected, "")
    assert predict(expected.replace("\t1,5", "\t7"), Encoding(*UNITS)) == (0, expected, "")


def test_an_input_far_from_the_training_rows_gets_a_note(predict):
    status, out, error = predict("a,b\n10,100\n10,0.1\n", Encoding(*UNITS))
    assert (status, len(rows(out)), error.count("\n")) == (0, 3, 1)
    assert "line 3: '0.1' in column 'b'" in error


def test_a_class_that_is_a_number_takes_the_files_decimal_mark(predict):
    encoding = Encoding(*UNITS, classes=["St. Anne", "1.3"], loss="logistic")
    out = predict("a;b\n12,5;110\n9,5;110\n", encoding)[1]
    assert out.splitlines()[1:] == ["12,5;110;1,3", "9,5;110;St. Anne"]


SOILS = Encoding(["soil=-wet", "soil=dry"], [0, 0], [1, 1], categories={"soil": ["-wet", "dry"]})
TREES = Encoding(*UNITS, target="kind", classes=["pin", "chêne"], loss="logistic")


def test_an_unseen_value_gets_an_empty_prediction_and_a_note(predict):
    status, out, error = predict("n,soil\n1,-wet\n2,Dry\n3,peat\n4,\n", SOILS)
    assert status == 0 and [row[-1] for row in rows(out)[1:]] == ["1.0", "-1.0", "", ""]
    assert "line 4: 'peat' in column 'soil'" in error and "No prediction on line 4, 5" in error
    assert predict(out, SOILS)[1] == out
    assert rows(predict("n,soil\n3,peat\n", SOILS)[1])[1] == ["3", "peat", ""]


def numbered(inputs, target):
    return Encoding(inputs, [0, 0], [9, 9], target=target, target_scale=9)


@pytest.mark.parametrize("text", ["9,0\n", "9,0,18\n", "9,0,18\n1,2,3\n4,9,5\n7,-3,0\n"])
def test_rows_by_number_that_may_lack_the_target_are_refused_with_both_flags(predict, text):
    encoding = numbered(["1", "3"], "2")
    status, out, error = predict(text, encoding, "--no-header")
    assert (status, out) == (2, "") and "column 2 was the target" in error
    assert "add --features 1,2. If they have it, add --features 1,3" in error
    _, out, note = predict(text, encoding, "--no-header", "--features", "1,2")
    assert (rows(out)[1][-1], note) == ("9.0", "")


@pytest.mark.parametrize("text", ["9,?,18\n", "9,999,18\n", "9,-8,18\n1,-1,3\n9,5,4\n"])
def test_rows_by_number_that_show_the_targets_column_need_no_flag(predict, text):
    status, out, note = predict(text, numbered(["1", "3"], "2"), "--no-header")
    assert (status, rows(out)[1][-1]) == (0, "-9.0") and "taken for the target" in note


def test_by_number_the_targets_column_must_hold_classes(predict):
    encoding = Encoding(["2", "3"], [0, 0], [9, 9], target="1", classes=["0", "1"])
    assert rows(predict("0,9,2\n", encoding, "--no-header")[1])[1] == ["0", "9", "2", "1"]
    assert predict("9,2,7\n", encoding, "--no-header")[0] == 2


def test_columns_before_the_target_cannot_shift_and_named_ones_need_their_numbers(predict):
    assert predict("9,0\n", numbered(["1", "2"], "3"), "--no-header")[::2] == (0, "")
    status, _, error = predict("9,0\n", Encoding(*UNITS), "--no-header")
    assert status == 2 and "inputs are a, b" in error and "--features" in error


def test_a_file_with_new_accents_is_marked_as_utf8_for_excel_and_can_be_read_again(predict):
    expected = "\ufeffa,b,predicted_kind\r\n12,110,chêne\r\n"
    predict("a,b\n12,110\n", TREES, "--out", "o.csv")
    assert Path("o.csv").read_bytes() == expected.encode()
    with open("redirected.csv", "wb") as file:
        subprocess.run(COMMAND, stdout=file, check=True)
    assert Path("redirected.csv").read_bytes() == expected.encode()
    assert predict(expected, TREES)[1] == expected


@pytest.mark.skipif(os.name != "posix", reason="only POSIX has these file modes")
def test_a_private_file_stays_private(predict):
    Path("o.csv").touch(0o600)
    predict("a,b\n12,110\n", TREES, "--out", "o.csv")
    assert Path("o.csv").stat().st_size and Path("o.csv").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_output_that_is_cut_short_is_an_error(predict, unbuffered):
    resource = pytest.importorskip("resource")
    predict("a,b\n" + "12,110\n" * 100, TREES)
    with open("o.csv", "wb") as file:
        done = subprocess.run(
            COMMAND,
            stdout=file,
            stderr=subprocess.PIPE,
            env=os.environ | {"PYTHONUNBUFFERED": unbuffered, "PYTHONDONTWRITEBYTECODE": "1"},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (512, 512)),
        )
    assert (done.returncode, done.stderr.count(b"\n")) == (2, 1) and b"too large" in done.stderr


@pytest.mark.parametrize(("flags", "status"), [((), 141), (("--out", "o.csv"), 0)])
def test_a_closed_pipe_is_quiet_also_where_it_gives_einval(predict, monkeypatch, flags, status):
    class Closed(io.FileIO):
        def write(self, content):
            raise OSError(errno.EINVAL, "Invalid argument")

    with Closed("pipe", "w") as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", io.TextIOWrapper(pipe, "utf-8", write_through=True))
        assert predict("a,b\n12,110\n", TREES, *flags) == (status, "", "")


@pytest.mark.parametrize("out", ["t.csv", "./t.csv", "m.json", "train.csv", "notes.py"])
def test_only_earlier_predictions_are_written_over(predict, out):
    Path("train.csv").write_text("a,b,y\n1,2,3\n")
    Path("notes.py").write_text("predicted_y = 1\n")
    for _ in range(2):
        assert predict("a,b\n11,110\n", Encoding(*UNITS), "--out", "new.csv")[0] == 0
    before = Path(out).read_bytes()
    status, _, error = predict("a,b\n11,110\n", Encoding(*UNITS), "--out", out)
    assert status == 2 and "would overwrite" in error and Path(out).read_bytes() == before
