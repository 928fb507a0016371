"""A class as downloaded gives one piece of work for each student."""

import pytest
from handed_in import GOOD, write, zipped

from tinygrad_edu.grading.submissions import downloads
from tinygrad_edu.grading.submissions.downloads import copy, students
from tinygrad_edu.grading.submissions.reading import Unreadable

CLASSES = {
    "Canvas": (
        ["ann_123_456_engine.py", "ann_123_457_nn.py", "bo_LATE_124_458_engine.py"],
        {"ann": ["engine.py", "nn.py"], "bo": ["engine.py"]},
    ),
    "Canvas, with namesakes and an essay": (
        ["li_123_456_e.py", "li_124_457_e.py", "cy_125_458_essay.pdf"],
        {"cy": ["essay.pdf"], "li_123": ["e.py"], "li_124": ["e.py"]},
    ),
    "Moodle": (
        [
            "Ann Ó_12_assignsubmission_file/e.py", "Ann Ó_12_assignsubmission_onlinetext/t.html",
            "Bo_13_assignsubmission_file_/e.py", "Cy_14_assignsubmission_file_e.py",
        ],
        {"Ann Ó": ["e.py", "t.html"], "Bo": ["e.py"], "Cy": ["e.py"]},
    ),
    "Gradescope": (
        [f"assignment_1_export/submission_{n}" for n in ("7/e.py", "8/e.py", "metadata.yml")],
        {"submission_7": ["e.py"], "submission_8": ["e.py"]},
    ),
    "nbgrader": (
        ["submitted/ann/hw/e.ipynb", "submitted/bo/hw/e.ipynb", "source/e.ipynb", "gradebook.db"],
        {"ann": ["hw/e.ipynb"], "bo": ["hw/e.ipynb"]},
    ),
    "GitHub Classroom": (
        [f"hw-submissions/hw-{n}" for n in ("ann/e.py", "ann/.git/x.py", "bo/e.py")],
        {"hw-ann": ["e.py"], "hw-bo": ["e.py"]},
    ),
    "virtual environments": (
        ["a/e.py", "a/venv/micrograd/engine.py", "b/e.py", "b/env/pyvenv.cfg", "b/env/x.py"],
        {"a": ["e.py"], "b": ["e.py"]},
    ),
}  # fmt: skip


def unpacked(work, folder):
    copy(work, folder)
    return sorted(p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file())


@pytest.mark.parametrize("given", ["class", "class.zip"])
@pytest.mark.parametrize("site", CLASSES)
def test_a_download_gives_each_student_their_files(tmp_path, site, given):
    files = dict.fromkeys(CLASSES[site][0], "")
    write(write(tmp_path, {"class.zip": zipped(files)}) / "class", files)
    works = students(tmp_path / given, one=False)
    assert {w.name: unpacked(w, tmp_path / "to" / w.name) for w in works} == CLASSES[site][1]


def test_files_that_only_look_alike_stay_apart_and_an_empty_folder_has_a_row(tmp_path):
    (write(tmp_path, {"hw_1_2_ann.py": "", "hw_1_2_bo.py": "", "m.csv": ""}) / "cy").mkdir()
    works = students(tmp_path, one=False, ours=[(tmp_path / "m.csv").resolve()])
    assert [work.name for work in works] == ["cy", "hw_1_2_ann.py", "hw_1_2_bo.py"]


def test_a_package_is_one_submission_and_so_is_a_folder_if_asked(tmp_path):
    write(tmp_path, {"a.py": "", "b.py": ""})
    assert len(students(tmp_path, one=True)) == 1
    assert len(students(write(tmp_path, {"__init__.py": ""}), one=False)) == 1


def test_the_latest_upload_to_canvas_wins_and_loses_its_number(tmp_path):
    files = {"cy_123_999_e.py": "old", "cy_123_1000_e-2.py": "new", "cy_123_1001_ops-2.py": ""}
    cy, di = students(write(tmp_path / "c", files | {"di/part-1.py": ""}), one=False)
    assert unpacked(cy, tmp_path / "cy") == ["e.py", "ops.py"]
    assert (tmp_path / "cy/e.py").read_text() == "new"
    assert unpacked(di, tmp_path / "di") == ["part-1.py"]


def test_a_damaged_zip_beside_a_starter_is_not_passed_over(tmp_path):
    files = {"e.py": "class Value:\n    def __add__(self, other): pass", "hw.zip": "?"}
    with pytest.raises(Unreadable, match="damaged"):
        copy(*students(write(tmp_path / "c", files), one=True), tmp_path / "to")


def nested(depth):
    return zipped({"in.zip": nested(depth - 1)} if depth > 1 else {"e.py": GOOD})


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (zipped({"../e.py": GOOD}), "path that leaves"),
        (zipped({"a\\..\\..\\e.py": GOOD}), "path that leaves"),
        (zipped({"e.py": "#" * 100_001}), "limit"),
        (zipped({f"{k}.py": "" for k in range(21)}), "limit"),
        (nested(3), "nested"),
        (zipped({"e.py": GOOD})[:99], "damaged"),
        (zipped({"e.py": GOOD})[:60] + b"?" + zipped({"e.py": GOOD})[61:], "could not be unpacked"),
    ],
    ids=range(7),
)
def test_a_bad_zip_spoils_only_its_own_student(tmp_path, monkeypatch, content, words):
    monkeypatch.setattr(downloads, "MOST_BYTES", 100_000)
    monkeypatch.setattr(downloads, "MOST_ENTRIES", 20)
    write(tmp_path, {"class.zip": zipped({"ann.zip": content, "bo.zip": nested(2)})})
    ann, bo = students(tmp_path / "class.zip", one=False)
    with pytest.raises(Unreadable, match=words):
        copy(ann, tmp_path / "to/ann")
    assert unpacked(bo, tmp_path / "to/bo") == ["bo.zip/in.zip/e.py"]


def test_a_damaged_zip_beside_a_complete_engine_is_taken_for_data(tmp_path):
    (ann,) = students(write(tmp_path, {"c/ann/e.py": GOOD, "c/ann/data.zip": "?"}) / "c", one=False)
    assert unpacked(ann, tmp_path / "to") == ["data.zip", "e.py"]
