from _boxcommon.tables import csv_text, markdown_text

ROWS = [["name", "score"], ["a long one", "1"]]


def test_markdown_sets_figures_to_the_right():
    assert markdown_text(ROWS, [1]).splitlines() == ["| name | score |", "|---|--:|", "| a long one | 1 |"]
    padded = ["| name       | score |", "| ---------- | ----: |", "| a long one |     1 |"]
    assert markdown_text(ROWS, [1], padded=True).splitlines() == padded


def test_a_csv_row_may_leave_columns_out():
    assert csv_text([{"a": 1}, {"a": "x,y", "b": 2}], ["a", "b"]) == 'a,b\n1,\n"x,y",2\n'
