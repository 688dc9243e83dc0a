import csv
import io

import pytest

from _boxcommon.tables import csv_text, markdown_text, print_table

ROWS = [["name", "score"], ["a long one", "1"]]


def test_markdown_sets_figures_to_the_right():
    assert markdown_text(ROWS, [1]).splitlines() == ["| name | score |", "|---|--:|", "| a long one | 1 |"]
    padded = ["| name       | score |", "| ---------- | ----: |", "| a long one |     1 |"]
    assert markdown_text(ROWS, [1], padded=True).splitlines() == padded


def test_a_csv_row_may_leave_columns_out():
    assert csv_text([{"a": 1}, {"a": "x,y", "b": 2}], ["a", "b"]) == 'a,b\n1,\n"x,y",2\n'


@pytest.mark.parametrize("name", ["a\rb", "a\nb", "a\r\n", 'a"b', "-1.5e-07", "é"])
def test_text_is_read_back_from_one_csv_row(name):
    assert list(csv.reader(io.StringIO(csv_text([{name: name, "n": -1}]), newline=""))) == [[name, "n"], [name, "-1"]]


@pytest.mark.parametrize("name", ["=1", "+1", "-1+1", "@a", " =1", "\n=1", "\ta", "\ra"])
def test_text_does_not_become_a_formula(name):
    assert list(csv.reader(io.StringIO(csv_text([{name: name}]), newline=""))) == [[f"'{name}"]] * 2


def test_text_stays_in_its_markdown_cell():
    assert markdown_text([["h"], ["a\\|b\n<i>[c](d)"]], []).splitlines()[2:] == [r"| a\\\|b\n\<i>[c]\(d) |"]


def test_no_part_of_a_table_drives_the_terminal(capsys):
    print_table(["a\x1b[2J", "two\nlines"], [["b\r\x9b\u202e", "1"]], title="c\x1b", caption="d\x07")
    output = capsys.readouterr().out
    assert all(text in output for text in (r"a\x1b[2J", r"b\r\x9b\u202e", r"c\x1b", r"d\x07", "two", " lines"))
