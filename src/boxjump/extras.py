"""How to get an optional library."""


def install_hint(extra: str) -> str:
    """By path, not by name: the name on PyPI is not ours. Without -e, a copy would replace an editable install."""
    return f'run `pip install -e ".[{extra}]"` in the project\'s folder'


def missing_extra(feature: str, extra: str, alternative: str = "") -> ImportError:
    return ImportError(f"{feature} needs the {extra} extra: {install_hint(extra)}{alternative}.")
