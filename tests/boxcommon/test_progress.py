from _boxcommon.progress import reported


def test_a_terminal_gets_a_bar_with_the_latest_status(monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    with reported(4) as report:
        report(2, "[bold]half")
    output, errors = capsys.readouterr()
    has_bar = "━" in errors or "-----" in errors  # the second is for Windows' old console
    assert (output, "[bold]half" in errors, has_bar) == ("", True, True)
