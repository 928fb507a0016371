"""Tables as they are published: with text, IDs, no header or another character set."""

import io
import zipfile

import numpy as np
import pytest

from tinygrad_edu import load_table
from tinygrad_edu.data.csv import sheet

PASSENGERS = "name,sex,age,alone,ticket,cabin,body,port,kind\n" + "".join(
    f"P {i},{'fm'[i % 2]},{20 + i % 7},{str(i % 3 == 0).upper()},{'A/5 ' * (i % 4 == 3)}{i * i},"
    f"{'C1' * (i % 5 == 0)},{'7' * (i < 9)},{['S', 'C', '', 'n/a'][i % 4]},{'ab'[i % 2]}\n"
    for i in range(40)
)
HEADLESS = "5.1,3,oak\n4.9,9,elm\n6.3,2,oak\n5.8,4,elm\n"


@pytest.fixture
def read(tmp_path):
    def read(text, target="kind", *args, **options):
        path = tmp_path / "t.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_table(path, target, *args, **options)

    return read


def test_categories_are_one_hot_and_what_is_of_no_use_is_listed(read):
    table = read(PASSENGERS, categories=True)
    assert (
        " ".join(table.features) == "sex=f sex=m age alone=FALSE alone=TRUE port=C port=S port=NA"
    )
    assert (table.skipped, table.dropped) == (["name", "ticket", "cabin", "body"], 0)
    assert table.X[[0, 2]].tolist() == [[1, 0, 20, 0, 1, 0, 1, 0], [1, 0, 22, 1, 0, 0, 0, 1]]
    encoding = table.split().encoding
    assert encoding.columns == ("sex", "age", "alone", "port")
    x = encoding.inputs([["f", 22, False, ""]])[0]
    assert np.delete(x, 2).tolist() == [1, 0, 1, 0, 0, 0, 1] and abs(x[2]) < 1
    assert (x == encoding.inputs(table.X)[2]).all()


def test_a_column_that_is_named_is_encoded_and_one_that_is_ignored_is_left_out(read):
    assert read(PASSENGERS, "kind", ["age", "cabin"]).features == ["age", "cabin=C1", "cabin=NA"]
    assert read(PASSENGERS, ignore=["Ticket", "body"]).features == ["age"]
    assert read(PASSENGERS, "kind", ["age", "sex"], ignore="sex").features == ["age"]


def test_a_category_may_have_30_values_and_some_may_be_numbers(read):
    rows = [f"v{i % 30},v{i % 31},{['0', '1', '2+'][i % 3]},{'ab'[i % 2]}\n" for i in range(62)]
    table = read("thirty,more,children,kind\n" + "".join(rows), categories=True)
    assert (len(table.features), table.features[-1], table.skipped) == (33, "children=2+", ["more"])


def column(cells):
    return "x,age,kind\n" + "".join(f"{x},{i % 7},{'ab'[i % 2]}\n" for i, x in enumerate(cells))


@pytest.mark.parametrize("options", [{"categories": True}, {"features": ["x", "age"]}])
@pytest.mark.parametrize("times", [2, 8, 30, 200])
def test_a_word_that_recurs_among_a_few_numbers_is_a_value(read, options, times):
    text = column([0, 1, 2] * 30 + ["3+"] * times)
    assert read(text, **options).features == ["x=0", "x=1", "x=2", "x=3+", "age"]


@pytest.mark.parametrize("options", [{}, {"categories": True}, {"features": ["x", "age"]}])
@pytest.mark.parametrize(
    ("numbers", "word"),
    [
        *(([f"1.{k}" for k in range(9)], word) for word in ("#DIV/0!", "#VALUE!", "missing")),
        *(([0, 1, 2], word) for word in ("#DIV/0!", "#NAME?", "Err:502", "###")),
        (range(20, 40), "missing"),
    ],
)
def test_a_word_for_no_number_is_refused_however_often_it_occurs(read, options, numbers, word):
    messages = set()
    for times in 1, 2, 9:
        with pytest.raises(ValueError, match="line 2: .* is not a plain number") as refusal:
            read(column([word] * times + [*numbers] * 5), **options)
        messages.add(str(refusal.value))
    assert len(messages) == 1 and "--categories" not in messages.pop()


@pytest.mark.parametrize("values", [[2, 4, "more"], [*range(13), "13+"]])
def test_counts_with_an_open_end_are_a_category(read, values):
    assert len(read(column(values * 5), categories=True).features) == len(values) + 1


def test_a_refusal_names_categories_if_they_would_read_the_column(read):
    with pytest.raises(ValueError, match="line 5: '5more'.*To use x, add --categories.*--ignore x"):
        read(column([2, 3, 4, "5more"] * 9))


@pytest.mark.parametrize("options", [{}, {"categories": True}, {"features": ["x"]}])
@pytest.mark.parametrize(
    "cells",
    [
        [4000, "41OO", *range(4000, 4060)],
        [4000, "41OO", *[4000, 4100] * 30],
        [20, *["unknown"] * 15, *range(20, 80)],
        [20, *["."] * 15, *range(20, 80)],
        [0, "-", 1, 2] * 15,
    ],
)
def test_a_typing_mistake_or_a_mark_for_a_gap_makes_no_category(read, options, cells):
    with pytest.raises(ValueError, match=f"line 3: '{cells[1]}'.*no.* plain number") as refusal:
        read(column(cells), **options)
    assert "--categories" not in str(refusal.value)


def test_a_dash_is_a_value_only_among_words(read):
    assert read(column(["-", "+"] * 5), categories=True).features == ["x=+", "x=-", "age"]
    with pytest.raises(ValueError, match="line 2: '-'"):
        read(column(["-", "-", 1, "-", 2] * 5), categories=True)


def test_a_value_of_one_row_gets_a_warning_but_an_accent_coded_another_way_is_no_new_value(read):
    text = "soil,kind\n" + "l\u00f6ss,oak\nsand,elm\n" * 2 + "lo\u0308ss,oak\nsand.,elm\n"
    with pytest.warns(UserWarning, match=r"line 7: 'sand.'.*only row of its value.*mistake\?$"):
        assert read(text, categories=True).features == ["soil=l\u00f6ss", "soil=sand", "soil=sand."]


def test_a_value_that_only_dropped_rows_have_is_no_input(read):
    text = "soil,kind\n" + "clay,oak\nsand,elm\n" * 2 + "Source: a survey,\n"
    assert read(text, categories=True).features == ["soil=clay", "soil=sand"]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (PASSENGERS, {}, "line 5: 'A/5 9'.*--ignore ticket"),
        (PASSENGERS, {"features": ["name"]}, "line 2: 'P 0'.*over 30 values"),
        (PASSENGERS, {"ignore": ["tiket"]}, "no column 'tiket'"),
        (PASSENGERS.replace(",21,", ",2l,", 1), {"categories": True}, "line 3: '2l'"),
        (PASSENGERS.replace(",m,", ",M,", 1), {"categories": True}, "line 5: 'm'.*letter case"),
        ("soil,kind\nclay,oak\nsand,elm\nclay,elm\n", {}, "To use soil, add --categories"),
        ("soil,kind\nclay,oak\nsand,\nclay,elm\n", {"categories": True}, "same in every row"),
        ("Größe;kind\n1;a\n".encode("cp1252"), {}, '"CSV UTF-8".*--charset'),
        (PASSENGERS, {"charset": "ansi 7"}, "unknown character set"),
    ],
)
def test_a_refusal_names_the_way_out(read, text, options, message):
    with pytest.raises(ValueError, match=message):
        read(text, **options)


@pytest.mark.parametrize("charset", ["cp1252", "utf-16", "mac_roman"])
def test_the_character_set_is_the_one_that_is_named(read, charset):
    text = "Größe;Art\n" + "1,5;Föhre\n2;Eiche\n" * 2
    table = read(text.encode(charset), "Art", charset=charset)
    assert (table.features, table.classes) == (["Größe"], ["Eiche", "Föhre"])


def test_a_renamed_workbook_is_called_one(read):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as book:
        book.writestr("xl/workbook.xml", "<workbook/>")
    with pytest.raises(ValueError, match="is a workbook"):
        read(content.getvalue(), charset="latin-1")


@pytest.mark.parametrize("target", ["9", "3", "oak", "1"])
def test_a_row_of_data_is_not_taken_for_the_header(read, target):
    with pytest.raises(ValueError, match="no header.*--no-header"):
        read(HEADLESS, target)


@pytest.mark.parametrize("marks", [",.", ";,", "\t,"])
def test_with_no_header_the_columns_go_by_number(read, marks):
    table = read(HEADLESS.translate(str.maketrans(",.", marks)), "3", header=False)
    assert (table.features, table.X[:, 0].tolist()) == (["1", "2"], [5.1, 4.9, 6.3, 5.8])


@pytest.mark.parametrize(
    ("titles", "header"), [("0,1,z", None), ("2010,2020,z", None), ("x,7,z", None), ("4,7,z", True)]
)
def test_a_header_may_hold_numbers(read, titles, header):
    table = read(f"{titles}\n{HEADLESS}", titles.split(",")[1], header=header)
    assert table.y.tolist() == [3, 9, 2, 4]


def test_a_column_that_counts_the_rows_gets_a_warning_unless_it_is_named(read, recwarn):
    text = "Row Id,x,kind\n" + "".join(f"{i},{i % 5},{'ab'[i > 9]}\n" for i in range(20) if i != 4)
    read(text, ignore="row_id")
    read(text, "kind", ["Row Id", "x"])
    assert not recwarn
    with pytest.warns(UserWarning, match="counts the rows.*--ignore 'Row Id'"):
        assert read(text).features == ["Row Id", "x"]


@pytest.mark.parametrize("share", [0.01, 0.049, 0.051, 0.06, 0.3])
def test_a_column_that_is_mostly_0_has_no_strays_but_real_ones(read, recwarn, share):
    snow = np.random.default_rng(0).exponential(5, 8000).round(1) + 0.1
    snow[int(8000 * share) :] = 0
    text = "snow,kind\n" + "".join(f"{s:.1f},{'ab'[i % 2]}\n" for i, s in enumerate(snow))
    read(text)
    assert not recwarn
    with pytest.warns(UserWarning, match=r"line 8002: '-999'.*mistake\?$"):
        read(text + "-999,a\n")


def test_the_work_on_a_wide_table_grows_with_its_width(monkeypatch):
    calls = []
    monkeypatch.setattr(sheet, "fold", lambda name: calls.append(name) or name)

    class Title(str):
        __hash__ = str.__hash__

        def __eq__(self, other):
            calls.append(other)
            return str.__eq__(self, other)

    wide = sheet.Sheet("t.csv", ",", [Title(f"c{j}") for j in range(1000)], [], [])
    assert [wide.find(f"c{j}") for j in range(1000)] == list(range(1000))
    assert len(calls) <= 4 * 1000


def test_a_data_frame_loads_like_its_file(read):
    pandas = pytest.importorskip("pandas")
    frame, from_file = pandas.read_csv(io.StringIO(PASSENGERS)), read(PASSENGERS, categories=True)
    for frame_ in (frame, frame.convert_dtypes()):
        table = load_table(frame_, "kind", categories=True)
        assert (table.X == from_file.X).all() and (table.y == from_file.y).all()
        encoding = table.split().encoding
        assert (encoding.inputs(frame_) == encoding.inputs(table.X)).all()
    exact = pandas.DataFrame({0: [0.1 + 0.2, 1e-300, 2.5], 1: [1.5, 2.5, 3.5]})
    assert load_table(exact, 1).X[:, 0].tolist() == exact[0].tolist()
    with pytest.raises(ValueError, match="data frame, row 3: 'A/5 9'"):
        load_table(frame, "kind")
    with pytest.raises(TypeError, match="path or a data frame"):
        load_table([[1, 2]], "kind")
