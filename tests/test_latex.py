"""`describe --latex`. The printed text is read back as Python, and must give the model's numbers."""

import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from own_systems import PREAMBLE, Still

import lagrange_envs
from lagrange_envs.cli import main
from lagrange_envs.latex import latex
from lagrange_envs.latex.symbols import symbol
from lagrange_envs.physics.equations import load_equations

IDS = ["CartPendulum-v0", "RPRArm-v0", "Excavator-v0", "double_pendulum_env:DoublePendulum-v0", "furuta_env:Furuta-v0"]
AWKWARD = r"""
    a = m.parameter("a", 0.7, "m", symbol=r"\alpha & 50% {x")
    b = m.parameter("b", 1.3, "m", symbol="k-1*(#$^~)")
    c = m.parameter("länge_2", 0.4, "m")
    d = m.parameter("d", 1.5, "", symbol="質ρ₂")
    long = m.parameter("a_very_long_name_of_a_spring_constant", 3, "N")
    x, y = m.slide("x", symbol="pos"), m.hinge("y", symbol="φ")
    m.tip = point(x + a * sp.sin(y), sp.sqrt(b + x**2) / c)
    m.body("bob", mass=1e-5 + d / (a + b), com=m.tip, inertia=a**2.5 * sp.pi, angle=y)
    m.add_energy(kinetic=a * x * m.rate(y), potential=long * (2 + sp.cos(y)) ** d + sp.Max(x, 0) ** 2 * sp.E)
    m.add_energy(potential=sp.sqrt(long + x**2) + sp.atan2(x, b) + sp.exp(-x / a) + 2**x + sp.log(b + y**2))
"""
FUNCTIONS = {"sin": np.sin, "cos": np.cos, "exp": np.exp, "ln": np.log, "sqrt": np.sqrt, "atan2": np.arctan2}
TOKEN = r"@\d+@|[0-9.]+|\\operatorname\{\w+\}|\\text\{ \w+ \}|\\[a-z]+|\\[,;]|\S"


def value_of(tex, values):
    """Shares nothing with the package's reader: it rewrites the text for `eval`."""
    known = sorted(values, key=len, reverse=True)
    pattern = "|".join([*map(re.escape, known), r"\\operatorname\{\w+\}|\\text\{ \w+ \}|\\[a-z]+"])
    tex = re.sub(pattern, lambda found: f"@{known.index(found[0])}@" if found[0] in known else found[0], tex)
    plain = {r"\,": "*", r"\cdot": "*", "^": "**", "[": "(", "]": ")", r"\pi": "np.pi", r"\text{ if }": " if "}
    plain |= {r"\;": "*", r"\text{ else }": " else ", r"\frac": "fraction", r"\tfrac": "fraction", "{": "(", "}": ")"}
    code = "".join(
        f"values[{known[int(token[1:-1])]!r}]" if token[0] == "@" else plain.get(token, token.lstrip("\\"))
        for token in re.findall(TOKEN, tex)
    )
    code = re.sub(r"operatorname\{(\w+)\}", r"\1", code).replace("0, else", "0 else")
    return eval(code, FUNCTIONS | {"np": np, "values": values, "fraction": lambda top: lambda bottom: top / bottom})


def matrices_in(text, values):
    """M, C and G at the values of the symbols, which are found through the comments."""
    values = {tex: values[name] for tex, name in re.findall(r"^% (.*): (\S+)$", text, re.MULTILINE) if name in values}
    values[r"\mathrm{e}"] = np.e
    joined = re.sub(r" \\\\\n  &\\quad \{\}", " ", text)
    for label, right in reversed(re.findall(r"^  (\S+) &= (.*?)(?: \\\\)?$", joined, re.MULTILINE)):
        values[label] = value_of(right, values)
    for body in re.findall(r"= \\begin\{bmatrix\}\n(.*?)\n\\end", text, re.DOTALL):
        rows = [row.strip().removeprefix("{}") for row in body.split(" \\\\\n")]
        yield np.array([[value_of(cell, values) for cell in row.split(" & ")] for row in rows])


def check(id, capsys, rng):
    main(["describe", id, "--latex"])
    text, default = capsys.readouterr().out, lagrange_envs.make_model(id)
    assert text.isascii()
    changed = {name: (value or 0.1) * rng.uniform(0.8, 1) for name, value in default.params.items()}
    model = lagrange_envs.make_model(id, changed)
    for state in rng.uniform(-1, 1, (3, len(model.state_names))):
        q, qd = np.split(state, 2)
        values = dict(model.params) | dict(zip(model.state_names, state, strict=True))
        escaped = {name.encode("ascii", "backslashreplace").decode(): value for name, value in values.items()}
        expected = model.mass_matrix(q), model.coriolis_matrix(q, qd), model.gravity_forces(q)[:, None]
        for printed, matrix in zip(matrices_in(text, escaped), expected, strict=True):
            np.testing.assert_allclose(printed, matrix, rtol=1e-9, atol=1e-12)
    return text


@pytest.mark.parametrize("id", IDS)
def test_the_printed_entries_are_the_models(id, capsys, rng):
    check(id, capsys, rng)


def test_a_file_of_format_1(build, capsys, rng):
    system = lagrange_envs.System(load_equations("stored.format_1_equations"), {"task": Still})
    lagrange_envs.register("Own-v0", system)
    assert r"m_{1} + m_{2} & -m_{2}\,l\,\cos(\theta)" in check("Own-v0", capsys, rng)


def test_awkward_symbols_and_functions(build, capsys, rng, tmp_path):
    text = check(build(AWKWARD, header=PREAMBLE), capsys, rng)
    assert r"\text{\textbackslash{}alpha \& 50\% \{x}" in text
    if shutil.which("pdflatex"):
        texts = [text, *(latex(lagrange_envs.make_model(id).equations) for id in IDS)]
        body = "\n".join([r"\documentclass{article}\usepackage{amsmath}\begin{document}", *texts, r"\end{document}"])
        (tmp_path / "paper.tex").write_text(body)
        command = ["pdflatex", "-interaction=nonstopmode", "paper.tex"]
        run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
        assert run.returncode == 0 and "Overfull" not in run.stdout, run.stdout


@pytest.mark.parametrize(
    ("text", "tex"),
    [
        ("θ̇₂", r"\dot{\theta}_{2}"),
        ("ẋ", r"\dot{x}"),
        ("mₚ", "m_{p}"),
        ("M_bo", r"M_{\mathrm{bo}}"),
        ("arm_length", r"\text{arm\_length}"),
        ("länge", r"\text{l\"{a}nge}"),
        ("x_}", r"\text{x\_\}}"),
    ],
)
def test_symbols(text, tex):
    assert symbol(text) == tex


def test_it_needs_no_sympy():
    code = "import sys; sys.modules['sympy'] = None; from lagrange_envs.cli import main; main(sys.argv[1:])"
    command = [sys.executable, "-c", code, "describe", "CartPendulum-v0", "--latex"]
    assert "bmatrix" in subprocess.run(command, capture_output=True, text=True, check=True, timeout=60).stdout
