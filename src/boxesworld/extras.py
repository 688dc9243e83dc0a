"""How to get an optional library."""


def missing_extra(feature: str, extra: str) -> ImportError:
    """By path, not by name: the name on PyPI is not ours. Without -e, a copy would replace an editable install."""
    remedy = f'run `pip install -e ".[{extra}]"` in the project\'s folder'
    return ImportError(f"{feature} needs the {extra} extra: {remedy}.")
