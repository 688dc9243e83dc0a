"""The step's machine code for common CPUs has no instruction that is slow there, and keeps its vectors whole."""

import json
import re
import subprocess
import sys
from pathlib import Path

import assembly
import pytest

X86, AVX2 = "x86_64-unknown-linux-gnu", "+avx2,+fma"
ARM = "aarch64-unknown-linux-gnu"  # for Apple's too: the system changes only the object format and the calls
AVX512 = f"{AVX2},+avx512f,+avx512bw,+avx512dq,+avx512vl"
MASKED_STORE, GATHER, SCATTER = r"vp?maskmov\w+\s.*\)$", r"vp?gather", r"vp?scatter"
# Each CPU's triple and features, its slow instructions, and the masked operations that it need not do lane by lane.
CPUS = {
    "znver3": (X86, AVX2, [MASKED_STORE, GATHER], set()),
    "znver4": (X86, AVX512, [MASKED_STORE, GATHER, SCATTER], {"store"}),
    "skylake-avx512": (X86, AVX512, [GATHER], {"store", "scatter"}),
    "apple-m1": (ARM, "", [], set()),
    "neoverse-n1": (ARM, "", [], set()),
}
GENERAL_FIXED = {"fixed_rotation": True, "include_body": True}

ARITHMETIC = r"v(add|sub|mul|div|min|max|sqrt|round|rndscale|fn?m(add|sub)\d+)"
ARM_ARITHMETIC = r"f(add|sub|mul|div|min\w*|max\w*|sqrt|rintm|n?madd|n?msub|mla|mls)"
VECTOR = rf"{ARITHMETIC}p[sd]\s|{ARM_ARITHMETIC}\s+v"
SCALAR = rf"{ARITHMETIC}s[sd]\s|{ARM_ARITHMETIC}\s+[sd]"
# ARM's move of one half of a register into another's is left out: it is a shuffle, as `zip1` is.
LANE_MOVE = r"vp(extr|insr)|v(extract|insert)ps|[su]?mov\s(?!v\d+\.d\[1\], v\d+\.d\[0\]).*\.[bhsd]\[[1-9]"


def count(pattern, text):
    return len(re.findall(rf"^\t(?:{pattern})", text, re.M))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cpu", "options"),
    [*((cpu, {}) for cpu in CPUS if cpu != "znver4"), ("znver3", GENERAL_FIXED), ("znver4", {"fixed_rotation": True})],
    ids=lambda value: "-".join(value) or "rotating" if isinstance(value, dict) else value,
)
def test_the_step_suits(cpu, options):
    triple, features, slow, masked = CPUS[cpu]
    command = [sys.executable, Path(assembly.__file__), triple, cpu, features, json.dumps(options)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    code = json.loads(done.stdout)
    text = re.sub(r"\s*(#\s|//).*", "", code["assembly"])

    assert not {pattern: count(pattern, text) for pattern in slow if count(pattern, text)}
    assert set(re.findall(r"@llvm\.masked\.(\w+)", code["ir"])) <= masked
    called = set(re.findall(r"^\t(?:bl\t|movabsq\t\$)([A-Za-z_]\w*)", text, re.M))
    assert called
    assert not {name for name in called if not name.startswith(("_ZN", "boxjump_", "memset", "memcpy"))}  # libm

    # One scalarised operation in a loop makes as many instructions as there are lanes. A few scalar ones are expected:
    # they work out constants. Spawning is rare, and its 128-bit products have no vector form.
    _, *parts = re.split(r"^(_ZN7boxjump\w+):", text, flags=re.M)
    functions = {name[:70]: body for name, body in zip(parts[::2], parts[1::2], strict=True) if "5spawn" not in name}
    assert count(VECTOR, text) > 300
    for name, body in functions.items():
        vector = count(VECTOR, body)
        assert count(SCALAR, body) < 8 + vector / 8, name
        if "7physics" in name:  # the rules' actions and results do go lane by lane
            assert count(LANE_MOVE, body) < 7 + vector / 50, name
