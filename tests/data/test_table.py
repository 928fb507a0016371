import numpy as np
import pytest

from tinygrad_edu import MLP, fit, load_table
from tinygrad_edu.data.csv import sheet

CLEAN = """\
kind,place,leaf length,mass
oak,north,1.5,3000
elm,south,2.25,4100
oak,NA,-0.5,2900
elm,south,NA,3900
ash,north,4,5000
"""
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
TREES = "kind,height,girth\n" + "".join(
    f"oak,{20 + i},30{i}\nelm,{10 + i},10{i}\n" for i in range(6)
)
lone_classes = pytest.mark.filterwarnings("ignore:.*only row of its class")


@pytest.fixture
def read(tmp_path):
    def read(text, target="kind", *args, **options):
        path = tmp_path / "trees.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_table(path, target, *args, **options)

    return read


@lone_classes
@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        SEMICOLONS,
        "sep=;\n" + SEMICOLONS,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",,\n"),
        "Trees, by kind, 2024\n\n" + CLEAN,
        "Kind;;;\n" + SEMICOLONS,
        CLEAN.replace("\n", "\n\n,,,\n"),
        CLEAN.replace("kind", "KIND"),
        CLEAN.replace("south,NA", "south,"),
        CLEAN.replace("-0.5", "−5e-1").replace("south", '"far,\n""south"""'),
    ],
)
def test_a_file_as_people_save_it_reads_like_the_clean_one(read, text):
    table = read(text)
    assert table.X.tolist() == [[1.5, 3000], [2.25, 4100], [-0.5, 2900], [4, 5000]]
    assert (table.y.tolist(), table.classes) == ([2, 1, 2, 0], ["ash", "elm", "oak"])
    assert (table.features, table.skipped, table.dropped) == (["leaf length", "mass"], ["place"], 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("4100", "41OO"), "line 3: '41OO' in column 'mass'"),
        ("Title\n\n" + CLEAN.replace("4100", "inf"), "line 5: 'inf'"),
        (CLEAN.replace("4100", "1e999"), "line 3.*beyond the limit"),
        (CLEAN.replace("00\n", "00%\n"), "line 2: '3000%'"),
        (CLEAN.replace("4100", '"4,100"'), "line 3: '4,100'.*thousands"),
        (SEMICOLONS.replace("4100", "4.100"), "line 3: '4.100'.*thousands"),
        ("kind;mass\noak;3.000\nelm;950\n", "line 2.*ambiguous"),
        ('kind,mass\noak,"3,000"\nelm,950\n', "line 2.*ambiguous"),
        ("kind\tmass\noak\t1.200\nelm\t950\n", "line 2: '1.200'.*ambiguous"),
        ("kind,a,mass\noak,2.5,950\nelm,1,1.200\n", "line 3: '1.200'.*ambiguous"),
        ("kind;a;mass\noak;25,5;1,200\nelm;1;950\n", "line 2: '1,200'.*ambiguous"),
        (TREES + "Total,210,2430\n", "line 14: '210'.*sum of the rows above"),
        (TREES + "Total,210,2430\nMean,17.5,202.5\n", "line 14: '210'.*sum of the rows above"),
        (TREES + "Total,210,2430\nSource: us,,\n", "line 14: '210'.*sum of the rows above"),
        (TREES.replace("oak,21", '"oak,21').replace("oak,23", 'oak",23'), "line 4.*several lines"),
        ("kind,a,notes\noak,1,5\nelm,2,\nelm,3,\n", r"has 1.*gaps in notes \(2\)"),
        ("kind,a\n" + "".join(f"{i} cm,1\n" for i in range(12)), "every row is its own class"),
        (CLEAN.replace("2.25", "2,25"), "line 3: the row has 5 cells"),
        (CLEAN[:-8], "line 6: the row has 2 cells"),
        (CLEAN.replace("ash", '"ash'), "line 6.*quotation"),
        (CLEAN.replace("ash", "Oak"), "line 6: 'Oak'.*'oak' on line 2.*letter case"),
        (CLEAN.replace("ash", "é").encode("cp1252"), "line 6.*UTF-8"),
        (CLEAN.replace("kind", "sort"), "no column 'kind'.*sort, place, leaf length, mass"),
        (CLEAN.replace("place", "mass"), "2 columns named 'mass'"),
        ("kind,place\noak,north\nelm,south\n", "no column of numbers.*place"),
        ("kind,a,b\noak,1,\nelm,,2\n", r"every row.*a \(1\), b \(1\)"),
        ("kind,mass\noak,1\noak,2\n", "2 to 100 classes.*has 1"),
        ("kind,mass\n" + "".join(f"k{i},1\n" for i in range(101)), "has 101"),
        ("kind,mass\n" + "0,1\n1,2\n" * 3 + "l,3\n", "line 8: 'l'.*task to classification"),
        ("kind,mass\n", "no rows"),
        ("", "no rows"),
    ],
)
def test_a_fault_is_named_with_its_line(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


@lone_classes
@pytest.mark.filterwarnings("ignore:.*is read as a gap")
def test_only_a_gap_in_a_used_column_drops_a_row(read):
    assert read(CLEAN, "kind", ["mass"]).dropped == 0
    assert read(CLEAN, "place", ["mass"]).dropped == 1
    assert read(CLEAN, "place", ["Mass", "leaf_length"]).X[0].tolist() == [3000, 1.5]
    with pytest.raises(ValueError, match="differ from each other and from the target"):
        read(CLEAN, "mass", ["mass"])


@lone_classes
def test_dates_and_unnamed_row_numbers_are_skipped(read):
    table = read(",kind,day,mass\n0,oak,01.02.2024,5\n1,elm,2024-02-03,6\n")
    assert (table.features, table.skipped) == (["mass"], ["column 1", "day"])


@lone_classes
def test_a_few_whole_numbers_are_classes_unless_the_task_says_otherwise(read):
    text = "x,y\n1,10\n2,9\n3,10.0\n4,9\n"
    assert (read(text, "y").classes, read(text, "y").y.tolist()) == (["9", "10"], [1, 0, 1, 0])
    assert read(text, "y", task="regression").y.tolist() == [10, 9, 10, 9]
    assert read(text, "x").classes is None
    assert read(text, "x", task="classification").classes == ["1", "2", "3", "4"]


def test_a_million_cells_load_and_more_than_the_limit_are_refused(read, monkeypatch):
    header = "kind," + ",".join(f"c{j}" for j in range(99)) + "\n"
    rows = "".join(kind + ",1" * 99 + "\n" for kind in "ab")
    assert read(header + rows * 5000).X.shape == (10_000, 99)
    with pytest.raises(ValueError, match="limit of 2,000,000 cells"):
        read(header + rows * 10_000)
    monkeypatch.setattr(sheet, "MAX_BYTES", 10**6)
    with pytest.raises(ValueError, match="limit of 1 MB"):
        read(header + rows * 5000)


@pytest.fixture
def sorted_table(read):
    kinds = ["a"] * 80 + ["b"] * 16 + ["c"] * 4
    return read(
        "kind,row,same\n" + "".join(f"{k},{i},0.1\n" for i, k in enumerate(kinds)),
        "kind",
        ["row", "same"],
    )


@pytest.mark.parametrize("seed", range(5))
def test_the_split_is_shuffled_stratified_and_standardised_on_the_train_rows(sorted_table, seed):
    (X, y), (X_test, y_test), encoding = sorted_table.split(seed=seed)
    assert np.bincount(y_test.astype(int)).tolist() == [20, 4, 1]
    assert (X[:, 0].mean(), X[:, 0].std()) == pytest.approx((0, 1))
    assert abs(X[:, 1]).max() < 1e-15  # a constant column is not blown up
    rows = np.round(np.r_[X, X_test][:, 0] * encoding.scale[0] + encoding.mean[0]).astype(int)
    assert sorted(rows) == list(range(100)) and sorted(rows[:75]) != rows[:75].tolist()
    assert (sorted_table.y[rows] == np.r_[y, y_test]).all()
    assert (sorted_table.split(seed=seed).test[0] == X_test).all()


@pytest.mark.parametrize(
    ("loss", "of_b"), [("cross_entropy", 1), ("logistic", [0, 1, 0]), ("hinge", [-1, 1, -1])]
)
def test_the_targets_suit_the_loss(sorted_table, loss, of_b):
    encoding = sorted_table.split(loss=loss).encoding
    assert encoding.targets(["b"]).tolist() == [of_b]
    assert encoding.decode([[0, 1, 2], [5, 1, 2]]) == ["c", "a"]


def test_a_numeric_target_is_standardised_and_decoded(read):
    table = read("x,y\n" + "".join(f"{i},{1000 + 7 * i}\n" for i in range(20)), "y")
    (_, y), (_, y_test), encoding = table.split()
    assert (y.mean(), y.std()) == pytest.approx((0, 1))
    assert sorted(encoding.decode(np.r_[y, y_test])) == pytest.approx(table.y)
    with pytest.raises(ValueError, match="for classes"):
        table.split(loss="hinge")
    with pytest.raises(ValueError, match="between 0 and 1"):
        table.split(25)


@pytest.mark.parametrize("marks", [",.", "\t.", ";,"])
def test_numbers_with_three_decimals_load_beside_whole_ones_of_their_size(read, marks):
    text = "kind,a,b,c\nx,1.200,1.200,0.5\nx,2.345,2.345,1\ny,3,3,1\ny,0.125,7,950\n"
    table = read(text.translate(str.maketrans(",.", marks)))
    assert table.X[:, :2].T.tolist() == [[1.2, 2.345, 3, 0.125], [1.2, 2.345, 3, 7]]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("oak,21", "oka,21", "line 4: 'oka'.*only row of its class"),
        ("oak,21", "oak\u200b,21", r"line 4: 'oak\\u200b'.*only row of its class"),
        ("301", "30100", "line 4: '30100' in column 'girth' lies far outside"),
        ("oak,21", "oak,-999", "line 4: '-999'.*far outside"),
    ],
)
def test_a_cell_that_looks_like_a_mistake_is_kept_with_a_warning(read, recwarn, old, new, message):
    read(TREES)
    assert not recwarn
    with pytest.warns(UserWarning, match=message) as caught:
        assert len(read(TREES.replace(old, new)).y) == 12
    assert [warning.filename for warning in caught] == [__file__]


def test_too_few_rows_to_split_are_blamed_on_the_column_with_gaps(read):
    with pytest.raises(ValueError, match=r"Kept 1 of 3 rows.*gaps in notes \(2\)"):
        read("y,a,notes\n1.5,1,5\n2.5,2,\n3.5,3,\n", "y").split()


def test_a_row_of_averages_is_kept_with_a_warning(read):
    with pytest.warns(UserWarning, match="line 14: '17.5'.*averages"):
        assert len(read(TREES + "Mean,17.5,202.5\n", "girth").y) == 13


def test_class_names_that_look_like_numbers_keep_their_digits_and_are_not_merged(read):
    def classes(*names):
        text = "kind;x\n" + "".join(f"{name};{i}\n" for i, name in enumerate(2 * names))
        return read(text, task="classification").classes

    assert classes("007", "01", "3,10", "2,0") == ["01", "2", "3.10", "007"]
    with pytest.raises(ValueError, match=r"line 3: '3.10'.*'3.1' on line 2"):
        classes("3.1", "3.10")


def test_signed_numbers_that_add_up_by_chance_are_no_total(read):
    assert len(read("kind,x\na,3\nb,-2\na,2\nb,-1\na,2\nb,1\n").y) == 6


@pytest.mark.parametrize(("saved", "charset"), [("utf-8-sig", "utf-8"), ("utf-16", "utf-16")])
def test_a_charset_that_the_files_mark_contradicts_is_refused(read, saved, charset):
    with pytest.raises(ValueError, match=f"not cp1252. Read it with --charset {charset} "):
        read(TREES.encode(saved), "girth", charset="cp1252")
    assert read(TREES.encode(saved), charset=charset).features == ["height", "girth"]


def test_a_class_that_is_spelled_like_a_gap_is_named(tmp_path):
    path = tmp_path / "regions.csv"
    rows = "".join(f"{('NA', 'EU', 'AS')[i % 3]},{i % 7}\n" for i in range(30))
    path.write_text(f"region,size\n{rows}")
    with pytest.warns(UserWarning, match="line 2: 'NA'.*leaves out 10 rows.*such as NA_"):
        assert load_table(path, "region").classes == ["AS", "EU"]
    path.write_text(f"region,size\n{rows.replace('NA', 'NA_')}")
    assert load_table(path, "region").classes == ["AS", "EU", "NA_"]


def test_fit_refuses_its_default_loss_for_targets_that_were_coded_for_another(tmp_path):
    rows = "".join(f"{'ab'[i % 2]},{i % 2 + i % 7 / 10}\n" for i in range(40))
    (path := tmp_path / "t.csv").write_text(f"kind,size\n{rows}")
    table, model = load_table(path, "kind"), MLP(1, [1], seed=0)
    with pytest.raises(ValueError, match="coded for the logistic loss"):
        fit(model, *table.split().train)
    train, _, encoding = table.split(loss="squared")
    fit(model, *train)
    assert encoding.decode(model.predict(encoding.inputs([[0.2], [1.2]]))) == ["a", "b"]
