"""Names and counts in a line of text. It loads no NumPy, so the commands may import it."""


def counted(count: int, one: str, many: str) -> str:
    return f"{count:,} {one if count == 1 else many}"


def printable(name: str) -> str:
    """A user's name for something, without the control characters that would break a line or drive a terminal."""
    return "".join(ascii(letter)[1:-1] if letter < " " or "\x7f" <= letter <= "\x9f" else letter for letter in name)
