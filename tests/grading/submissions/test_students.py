"""A class as downloaded gives one piece of work for each student."""

import pytest
from handed_in import GOOD, write, zipped

from tinygrad_edu.grading.submissions import entries
from tinygrad_edu.grading.submissions.statements import Unreadable
from tinygrad_edu.grading.submissions.students import students as grouped

ATTEMPT = "HW_1_{}_attempt_2025-03-0{}-10-15-00{}"
CLASSES = {
    "Canvas": (
        ["ann_123_456_engine.py", "ann_123_457_nn.py", "bo_LATE_124_458_engine.py"],
        {"ann": ["engine.py", "nn.py"], "bo": ["engine.py"]},
    ),
    "Canvas, with namesakes and an essay": (
        ["li_123_456_e.py", "li_124_457_e.py", "cy_125_458_essay.pdf", "di_1_2_e.py"],
        {"cy": ["essay.pdf"], "li_123": ["e.py"], "li_124": ["e.py"], "di": ["e.py"]},
    ),
    "Canvas, with small ids and a resubmission": (
        ["ann_4_90_e-2.py", "ann_4_91_nn.py", "bo_late_57_92_part-1.py", "bo_late_57_93_part-2.py"],
        {"ann": ["e.py", "nn.py"], "bo": ["part-1.py", "part-2.py"]},
    ),
    "Canvas, anonymous": (
        ["anon_qX3kP_51_e.py", "anon_qX3kP_52_n.py", "LATE_anon_73028_53_e.py"],
        {"anon_qX3kP": ["e.py", "n.py"], "anon_73028": ["e.py"]},
    ),
    "only like Canvas": (
        ["cs_231_1001_e.py", "cs_231_1002_e.py"],
        {"cs_231_1001_e.py": ["cs_231_1001_e.py"], "cs_231_1002_e.py": ["cs_231_1002_e.py"]},
    ),
    "Blackboard": (
        [ATTEMPT.format(*parts) for parts in [
            ("ann_7", 1, ".txt"), ("ann_7", 1, "_e.py"), ("ann_7", 1, "_n.py"), ("bo", 1, "_e.py"),
        ]],
        {"ann_7": [".txt", "e.py", "n.py"], "bo": ["e.py"]},
    ),
    "Moodle, in groups": (
        [f"{group}_assignsubmission_file/e.py" for group in ("Default group", "Red_3")],
        {"Default group": ["e.py"], "Red": ["e.py"]},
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


def students(path, **options):
    return grouped(path, **options).works


def copy(work, folder):
    return entries.copy(work.entries, folder)


def unpacked(work, folder):
    copy(work, folder)
    return sorted(p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file())


def download(folder, files):
    """The same class as class.zip and as the folder class."""
    write(write(folder, {"class.zip": zipped(files)}) / "class", files)


@pytest.mark.parametrize("wrapper", ["", "hw 1/"])
@pytest.mark.parametrize("given", ["class", "class.zip"])
@pytest.mark.parametrize("site", CLASSES)
def test_a_download_gives_each_student_their_files(tmp_path, site, given, wrapper):
    download(tmp_path, {wrapper + name: "class Value: pass" for name in CLASSES[site][0]})
    works = students(tmp_path / given)
    assert {w.name: unpacked(w, tmp_path / "to" / w.name) for w in works} == CLASSES[site][1]


@pytest.mark.parametrize("given", ["class", "class.zip"])
@pytest.mark.parametrize(
    ("files", "depth", "names"),
    [
        (["mon/ann/e.py", "mon/bo/e.py", "tue/cy/e.py"], 2, ["mon/ann", "mon/bo", "tue/cy"]),
        (["mon/ann.py", "mon/bo.py", "tue/cy.py"], 2, ["mon/ann.py", "mon/bo.py", "tue/cy.py"]),
        (["ann/v1/e.py", "ann/v2/e.py", "bo/e.py"], 1, ["ann", "bo"]),
        (["cs_231_1_ann.py", "cs_231_2_bo.py"], 1, ["cs_231_1_ann.py", "cs_231_2_bo.py"]),
        (["__init__.py", "ann.py", "bo.py"], 1, ["__init__.py", "ann.py", "bo.py"]),
    ],
)
def test_a_grouping_in_doubt_is_refused_and_a_flag_decides(tmp_path, given, files, depth, names):
    download(tmp_path, dict.fromkeys(files, GOOD))
    with pytest.raises(ValueError, match=f"--depth {depth} if"):
        students(tmp_path / given)
    assert [work.name for work in students(tmp_path / given, depth=depth)] == names


def test_one_students_files_from_canvas_get_their_own_names_back(tmp_path):
    write(tmp_path / "c", {"cy_1_2_e.py": "", "cy_1_3_nn.py": ""})
    with pytest.raises(ValueError, match="--one"):
        students(tmp_path / "c")
    assert unpacked(*students(tmp_path / "c", one=True), tmp_path / "to") == ["e.py", "nn.py"]


def test_one_students_backup_puts_no_class_in_doubt(tmp_path):
    files = ["ann/e.py", "ann/old.py", "bo/e.py", "bo/e.ipynb", "cy/e.py"]
    works, how = grouped(write(tmp_path, dict.fromkeys(files, GOOD)))
    assert len(works) == 3 and "3 students with a folder each" in how


def test_blackboards_last_attempt_is_marked_and_the_others_are_named(tmp_path):
    files = {ATTEMPT.format("ann", day, "_e.py"): f"# day {day}" for day in (1, 2)}
    (ann,) = students(write(tmp_path / "c", files))
    assert unpacked(ann, tmp_path / "to") == ["e.py"] and "not 2025-03-01" in ann.note
    assert (tmp_path / "to/e.py").read_text() == "# day 2"


METADATA = """---
submission_7:
  :submitters:
  - :name: 'Zoë O''Neil: TA'
    :sid: '1'
  - :name: "B\\xF6"
  :history:
  - :submitters:
    - :name: Zoë
submission_8:
  :submitters:
  - :name: Li
submission_9:
  :submitters:
  - :name: Li
"""


def test_gradescopes_students_go_by_their_names(tmp_path):
    files = {f"a_export/submission_{n}/e.py": "" for n in (7, 8, 9)}
    write(tmp_path, files | {"a_export/submission_metadata.yml": METADATA})
    names = [work.name for work in students(tmp_path)]
    assert names == ["Li_submission_8", "Li_submission_9", "Zoë O'Neil: TA and Bö"]


def test_a_zip_that_does_not_say_that_its_names_are_utf8(tmp_path):
    content = zipped({"Zo??/e.py": "", "Bj!rn/e.py": ""})
    content = content.replace(b"??", "ë".encode()).replace(b"j!r", "jör".encode("cp437"))
    works = students(write(tmp_path, {"c.zip": content}) / "c.zip")
    assert [work.name for work in works] == ["Björn", "Zoë"]


def test_files_that_only_look_alike_stay_apart_and_an_empty_folder_has_a_row(tmp_path):
    (write(tmp_path, {"hw_1_2_ann.py": "", "hw_1_2_bo.py": "", "m.csv": ""}) / "cy").mkdir()
    works = students(tmp_path, is_ours=lambda path: path.name == "m.csv")
    assert [work.name for work in works] == ["cy", "hw_1_2_ann.py", "hw_1_2_bo.py"]


def test_a_package_is_one_submission_and_so_is_a_folder_if_asked(tmp_path):
    write(tmp_path, {"a.py": "", "b.py": ""})
    assert len(students(tmp_path, one=True)) == 1
    assert len(students(write(tmp_path, {"__init__.py": ""}))) == 1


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
    monkeypatch.setattr(entries, "MOST_BYTES", 100_000)
    monkeypatch.setattr(entries, "MOST_ENTRIES", 20)
    write(tmp_path, {"class.zip": zipped({"ann.zip": content, "bo.zip": nested(2)})})
    ann, bo = students(tmp_path / "class.zip")
    with pytest.raises(Unreadable, match=words):
        copy(ann, tmp_path / "to/ann")
    assert unpacked(bo, tmp_path / "to/bo") == ["bo.zip/in.zip/e.py"]


def test_a_damaged_zip_beside_a_complete_engine_is_taken_for_data(tmp_path):
    (ann,) = students(write(tmp_path, {"c/ann/e.py": GOOD, "c/ann/data.zip": "?"}) / "c")
    assert unpacked(ann, tmp_path / "to") == ["data.zip", "e.py"]
    assert copy(ann, tmp_path / "again")[0].startswith("data.zip was passed over")


def test_code_in_a_form_that_is_not_read_is_no_stray_file(tmp_path):
    code = "class Value: pass"
    files = {"ann.py": code, "bo.py.txt": "", "cy.txt": code, "di.rar": "", "notes.txt": "Hello"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert [work.name for work in students(tmp_path) if work.stray] == ["notes.txt"]
