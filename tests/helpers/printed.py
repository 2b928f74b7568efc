"""Checks on how a result prints."""

SCRIPT = "<script>alert(1)</script>"


def assert_readable(result):
    """It fits a screen, and names that hold escape codes or `SCRIPT` stay text."""
    lines = str(result).splitlines()
    assert len(lines) <= 60
    assert max(map(len, lines)) <= 110
    assert "\x1b" not in str(result)
    assert "<script" not in result._repr_html_()
    assert "&lt;script" in result._repr_html_()
