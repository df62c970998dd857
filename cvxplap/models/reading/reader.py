"""`from_cvxpy` and `restrict`: from what was written to a program, and what stands beside it."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from cvxplap.arrays import Floats, Mask, frozen
from cvxplap.models.model import Model
from cvxplap.models.reading.conditions import read_conditions, refuse_unless_convex
from cvxplap.models.reading.crosscheck import crosscheck
from cvxplap.models.reading.grounding import both, centring_for_floating, level_by_rows, release
from cvxplap.models.reading.layout import Layout
from cvxplap.models.reading.objective import read_objective
from cvxplap.models.reading.placement import Placement, place
from cvxplap.models.reading.scaling import find_scales
from cvxplap.models.reading.stated import Reading, Stated
from cvxplap.models.reading.terms import add_terms
from cvxplap.models.reading.tree import UnreadableError
from cvxplap.program import Program, Term, Wall
from cvxplap.program.assembly import Assembly
from cvxplap.program.centring import Centring
from cvxplap.program.rows import Rows

_FLOATING = (
    "The minimizer is not unique, so there is no error bound: nothing holds the level of {}. "
    "Each such connected part has been given the mean 0."
)
_LIPSCHITZ = (
    "The minimizer is not unique, so there is no error bound. This is the absolutely minimal extension."
)


def from_cvxpy(problem: cp.Problem) -> Stated:
    """Read a CVXPY problem, with its Parameters at their current values, as a model.

    The objective must be a sum of convex functions of single values and of differences, or a norm or a power of
    one such sum. docs/problems.md lists the spellings. Print the model to see what was read.

    Raises
    ------
    ValueError
        If an atom or a variable cannot be read, or the problem is not convex, or plainly infeasible or unbounded.
    """
    if not isinstance(problem, cp.Problem):
        raise TypeError(f"problem must be a cvxpy.Problem, not a {type(problem).__name__}.")
    layout = Layout([problem.objective, *problem.constraints])
    layout.refuse_exotic()
    if not layout.size:
        raise ValueError("The problem has no variable.")
    with np.errstate(all="ignore"):
        batches, linear, outer, domains = read_objective(problem.objective, layout)
        conditions = read_conditions(problem.constraints, layout, domains)
        scales = find_scales([batch.z for batch in batches], layout.size)
        unknown = np.full(layout.size, np.nan)
        placed = place(conditions.rows.rescaled(scales), conditions.is_equality, unknown, layout)
        assembly, source = Assembly(placed.known), -linear if scales is None else -linear * scales
        for batch in batches:
            add_terms(assembly, batch, scales, layout)
        assembly.add_source(source)
        crosscheck(problem.objective, layout, assembly.program(), scales, outer)
        program = _with_walls(assembly, placed)
        levelled, rows = level_by_rows(
            program, placed.rows, source, _touched(layout, None, conditions.curved)
        )
        is_touched = _touched(layout, placed.rows, conditions.curved)
        floating = centring_for_floating(program, is_touched, source)
    program, caveat = _centred(program, both(levelled, floating)), _caveat(layout, floating)
    if program.has_steepest:
        if len(program.terms) > 1 or is_touched.any() or not program.terms[0].is_plain:
            raise UnreadableError(
                "cl.energy",
                "at p = inf it must be the whole objective, with fixed values as the only constraints",
            )
        program, caveat = replace(program, extension=program.terms[0]), _LIPSCHITZ
    return Stated(
        program, rows, Reading(layout, conditions, placed, is_touched, outer, scales), problem, caveat
    )


def restrict(model: Model, constraints: Callable[[cp.Expression], Any]) -> Stated:
    """Return a model under the CVXPY constraints that `constraints(f)` lists.

    The model's nodes and terms come first. The user's own variables are further nodes, before the anchors.
    """
    if isinstance(model, Stated):
        raise TypeError("constraints= is for cvxplap's own models. Add the constraints to the CVXPY problem.")
    base, f = model.program, cp.Variable(model.program.size, name="f")
    written = _written(constraints, f)
    layout = Layout([f, *written])
    layout.refuse_exotic()
    labels = np.concatenate([base.known[: base.size], np.full(layout.size - base.size, np.nan)])
    with np.errstate(all="ignore"):
        conditions, centring, means = read_conditions(written, layout, []), None, None
        if base.centring is not None:
            is_named = _touched(layout, None, conditions.curved)
            is_named[conditions.rows.nodes] = True
            centring, freed, means = release(base.centring, is_named)
            labels[freed] = np.nan
        placed = place(conditions.rows, conditions.is_equality, labels, layout)
    assembly = Assembly(placed.known)
    assembly.adopt(base)
    program, rows = _with_walls(assembly, placed), _stacked(placed.rows, means)
    is_touched = _touched(layout, rows, conditions.curved)
    floating = centring_for_floating(
        program, is_touched | (np.arange(layout.size) < base.size), np.zeros(layout.size)
    )
    program = _centred(program, both(centring, floating))
    # The Lipschitz solver knows fixed values, or else a penalty, and nothing more.
    is_same = layout.size == base.size and not (len(placed.walling) or is_touched.any())
    if is_same and (len(base.known) == base.size or not len(placed.fixed)):
        program = replace(
            program, extension=program.terms[0] if base.extension in base.terms else base.extension
        )
    reading = Reading(layout, conditions, placed, is_touched)
    return Stated(program, rows, reading, model, _caveat(layout, floating))


def _written(write: Any, f: cp.Variable) -> list[cp.Constraint]:
    if not callable(write):
        raise TypeError(
            f"constraints must be a function such as lambda f: [f <= 1], not a {type(write).__name__}."
        )
    if isinstance(written := write(f), cp.Constraint):
        written = [written]
    if not isinstance(written, Iterable) or isinstance(written, cp.Expression):
        raise TypeError(f"constraints(f) must return a list of CVXPY constraints, not {written!r}.")
    constraints = list(written)
    for number, each in enumerate(constraints):
        if not isinstance(each, cp.Constraint):
            raise TypeError(f"Constraint {number} is a {type(each).__name__}, not a CVXPY constraint on f.")
        refuse_unless_convex(number, each)
        if any(parameter.value is None for parameter in each.parameters()):
            raise ValueError(f"Constraint {number} holds a Parameter that has no value.")
    return constraints


def _with_walls(assembly: Assembly, placed: Placement) -> Program:
    if count := len(placed.walling):
        heads, tails, offsets = placed.walls.anchored(assembly)
        assembly.terms.append(Term(Wall(), heads, tails, np.ones(count), offsets=offsets))
    return assembly.program()


def _stacked(first: Rows | None, second: Rows | None) -> Rows | None:
    if first is None or second is None:
        return first or second
    matrix = sp.csr_array(sp.vstack([first.matrix, second.matrix]))
    return Rows(matrix, np.r_[first.limits, second.limits], np.r_[first.is_equality, second.is_equality])


def _touched(layout: Layout, rows: Rows | None, curved: list[cp.Constraint]) -> Mask:
    """Return the nodes in a row, and all those of each variable in a curved constraint."""
    is_touched = np.zeros(layout.size, bool)
    if rows is not None:
        is_touched[rows.matrix.indices] = True
    for variable in Layout(curved).variables:
        is_touched[layout.nodes(variable)] = True
    return is_touched


def _centred(program: Program, centring: Centring | None) -> Program:
    if centring is None:
        return program
    known: Floats = program.known.copy()
    known[centring.pins] = 0
    return replace(program, known=frozen(known), centring=centring)


def _caveat(layout: Layout, floating: Centring | None) -> str:
    return "" if floating is None else _FLOATING.format(layout.listed(floating.members.nonzero()[0]))
