"""Writes docs/api.md from the source, without importing it: `python tests/api_reference.py`."""

import re
import textwrap
from functools import cache
from pathlib import Path

import griffe

ROOT = Path(__file__).parent.parent
PAGE = ROOT / "docs/api.md"

# Each public module, and the page that explains it.
PUBLIC = {
    "boxjump": "rules.md",
    "boxjump.box_env": "original.md",
    "boxjump.boxjump_v0": "original.md",
    "boxjump.boxjump_v1": "original.md",
    "boxjump.boxjump_v2": "rules.md",
    "boxjump.vector_env": "batch.md",
    "boxjump.policies": "leaderboard.md",
    "boxjump.train": "training.md",
    "boxjump.adapters.gymnasium": "trainers.md",
    "boxjump.adapters.sb3": "trainers.md",
    "boxjump.adapters.torchrl": "trainers.md",
    "boxesworld": "boxesworld/model.md",
    "boxesworld.world": "boxesworld/model.md",
    "boxesworld.solver": "boxesworld/solver.md",
    "boxesworld.plot": "boxesworld/pictures.md",
    "boxesworld.export": "boxesworld/export.md",
    "boxesworld.adapters.pomdp_py": "boxesworld/export.md",
}
# Types that public calls hand out or `gymnasium.make` builds, and that no `__all__` lists.
RETURNED = [
    "boxjump.config.Config",
    "boxjump.simulation.Snapshot",
    "boxjump.policies.evaluation.Evaluation",
    "boxjump.policies.estimates.Estimate",
    "boxjump.policies.saved.Cost",
    "boxesworld.env.BoxesWorldEnv",
    "boxesworld.matrices.Matrices",
    "boxesworld.simulation.Step",
]
# Classes that a function builds, so that their constructors are not shown.
BUILT_FOR_YOU = {
    *("Config", "Evaluation", "Policy", "Snapshot", "TrainSettings"),
    *("Belief", "History", "Matrices", "Solution", "Step"),
}
OPAQUE = {"Snapshot"}
PRIVATE_MEMBERS = {"arrays", "close_extras", "floor_left", "knowledge", "reads_observations", "rules", "view"}
# For what has no docstring of its own.
NOTES = {
    "boxjump.box_env.parallel_env": "Another name for `BoxJumpEnvironment`.",
    "boxjump.box_env.v0_kwargs": "A dict of the options that v1 changed, at v0's values.",
    "boxjump.policies.loading.POLICY_NAMES": "The names that `load_policy` takes: scripted teams, then trained.",
    "boxjump.train.settings.LEARNERS": "A dict from each learner's name to the defaults that depend on it.",
    "boxesworld.values.Point": "A position in the plane.",
    "boxesworld.values.Action": "The type `Move | Take`.",
    "boxesworld.values.Observation": "The type `str | None`: an item's name, or nothing.",
    "boxesworld.evaluation.Evaluation": "What `evaluate` returns.",
    "boxesworld.simulation.History": "One episode, as `simulate` returns it.",
    "boxesworld.matrices.Matrices": "What `sparse_matrices` returns.",
    "boxesworld.adapters.pomdp_py.PomdpAction": "A `pomdp_py.Action` whose `value` is a `Move` or `Take`.",
    "boxesworld.adapters.pomdp_py.PomdpObservation": "A `pomdp_py.Observation` whose `value` is an item, or None.",
    "boxesworld.adapters.pomdp_py.PomdpState": "A `pomdp_py.State` whose `value` is a `State`.",
}
INTRODUCTION = """\
<!-- Generated: edit the docstrings, and run `python tests/api_reference.py`. -->
# API reference

These names and the two command lines are the public interface. Everything else may change. Methods that PettingZoo,
Gymnasium or a trainer defines keep their usual meaning. The source has every argument's type.
"""


@cache
def packages():
    loader = griffe.GriffeLoader(search_paths=[ROOT / "src"], allow_inspection=False)
    for name in ("boxjump", "boxesworld"):
        loader.load(name)
    return loader.modules_collection


def exports(module):
    return [str(name) for name in packages()[module].exports]


def _defined(thing):
    return thing.final_target if thing.is_alias else thing


def _prose(thing):
    """Its docstring as Markdown, with any `Args:` as a list."""
    text = thing.docstring.value if thing.docstring else NOTES.get(thing.path, "")
    text = re.sub(r"docs/([\w/-]+\.md)", r"[\1](\1)", text)
    text, _, arguments = text.partition("Args:\n")
    return text + re.sub(r"^(\w+):", r"- `\1`:", textwrap.dedent(arguments), flags=re.M)


def _default(value, module):
    """The value itself, where the source gives a constant's name."""
    constant = module.members.get(str(value))
    return _defined(constant).value if constant is not None and str(value).isupper() else value


def _call(name, function):
    parts, kinds = [], griffe.ParameterKind
    for parameter in function.parameters:
        if parameter.kind is kinds.keyword_only and not any(part.startswith("*") for part in parts):
            parts.append("*")
        if stars := {kinds.var_positional: "*", kinds.var_keyword: "**"}.get(parameter.kind):
            parts.append(stars + parameter.name)
        elif parameter.default is not None:
            parts.append(f"{parameter.name}={_default(parameter.default, function.module)}")
        elif parameter.name not in ("self", "cls"):
            parts.append(parameter.name)
    returns = "" if str(function.returns) == "None" else f" -> {function.returns}"
    return f"{name}({', '.join(parts)}){returns}"


def _comment(attribute):
    return attribute.source.partition("  # ")[2].partition("\n")[0]


def _members(kind):
    """A table of the members that have a description, then a list of those whose names say enough."""
    rows, others = [], []
    for name, member in (kind.members | kind.inherited_members).items():
        member = _defined(member)
        if name in PRIVATE_MEMBERS or (name.startswith("_") and name != "__call__"):
            continue
        if member.is_function:
            shown, meaning = _call(name, member), _prose(member)
        else:
            shown, meaning = name, _prose(member) or ("" if "noqa" in member.source else _comment(member))
        if meaning:
            cells = [f"`{shown}`", " ".join((meaning[0].upper() + meaning[1:]).split()).removesuffix(".")]
            rows.append("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |")
        else:
            others.append(f"`{shown.partition(' -> ')[0]}`")
    table = "\n".join(["| Member | Meaning |", "|---|---|", *rows]) if rows else ""
    return [table, f"{'Also' if rows else 'Members'}: {', '.join(others)}." if others else ""]


def _entry(name, thing):
    if not (prose := _prose(thing)):
        raise ValueError(f"{thing.path} is public, so give it a docstring, or a line in NOTES.")
    function = thing if thing.is_function else None
    if thing.is_class and thing.name not in BUILT_FOR_YOU and "__init__" in thing.all_members:
        function = _defined(thing.all_members["__init__"])
    signature = ""
    if function is not None:
        lines = textwrap.wrap(_call(thing.name, function), 110, subsequent_indent="    ", break_on_hyphens=False)
        signature = "\n".join(["```text", *lines, "```"])
    return [f"### {name}", signature, prose, *(_members(thing) if thing.is_class and thing.name not in OPAQUE else [])]


def _section(module, described):
    """`described` maps each definition to the module under which it has appeared, so that it appears once."""
    blocks, repeats = [], {}
    for name in exports(module):
        if version := re.fullmatch(r"boxjump\.boxjump_(v\d)", module):  # made at run time
            repeats.setdefault(f'`boxjump`, with `version="{version[1]}"`', []).append(f"`{name}`")
            continue
        thing = _defined(packages()[module][name])
        if thing.path in described:
            repeats.setdefault(f"`{described[thing.path]}`", []).append(f"`{name}`")
        else:
            described[thing.path] = module
            blocks += _entry(name, thing)
    sentences = [f"{', '.join(names)}: as in {home}." for home, names in repeats.items()]
    return [f"## {module}", " ".join([*sentences, f"See [{PUBLIC[module]}]({PUBLIC[module]})."]), *blocks]


def reference():
    described, blocks = {}, [INTRODUCTION.strip()]
    for package in ("boxjump", "boxesworld"):
        for module in PUBLIC:
            if module.partition(".")[0] == package:
                blocks += _section(module, described)
        blocks.append(f"## Other types in {package}")
        for path in RETURNED:
            if path.partition(".")[0] == package:
                blocks += _entry(path, packages()[path])
    return "\n\n".join(block.strip() for block in blocks if block) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8", newline="\n")
