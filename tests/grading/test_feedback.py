"""The rules that every report on a student's code obeys."""

from tinygrad_edu.check.slip import Slip
from tinygrad_edu.grading.feedback import Report, unchecked


def test_a_report_is_no_pass_until_something_is_tried():
    report = Report("MLP")
    assert not report and [slip.kind for slip in report.slips] == ["unchecked"]
    assert str(report).startswith("MLP: not checked.")
    report.tried.append("one row")
    report.untried.append("training")
    assert report.ok and report.slips == []
    assert str(report) == "MLP: no bug found.\n\ntried: one row\nnot tried: training"


def test_what_could_not_be_judged_is_not_counted_as_a_bug():
    report = Report("MLP", [unchecked("it takes no row of 3")])
    assert not report.ok and str(report) == "MLP: not checked.\n\nIt takes no row of 3."


def test_a_students_text_stays_text_in_a_notebook():
    report = Report("<i>", [Slip("raises", "<i>", "<i>", "<i>", "<i>")], ["<i>"], ["<i>"], ["<i>"])
    assert "1 bug found" in str(report)
    assert report._repr_html_().count("&lt;i&gt;") == 8 and "<i>" not in report._repr_html_()
