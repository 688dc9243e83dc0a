"""How to get an optional library."""


def missing_extra(feature: str, extra: str) -> ImportError:
    """By path, not by name: the name on PyPI is not ours."""
    return ImportError(f'{feature} needs the {extra} extra: run `pip install ".[{extra}]"` in the project\'s folder.')
