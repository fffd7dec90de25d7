"""What a likelihood means by its fitted numbers, as plain data that no layout or starting value changes."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import fields
from fractions import Fraction
from typing import Any

import numpy as np

from icthmc_dsl.analysis.fitting.marks import number_named
from icthmc_dsl.diagnostics.catalogue.wording import number
from icthmc_dsl.model.fitting import FittedNumber
from icthmc_dsl.model.formulas.expression import Expression, Variable
from icthmc_dsl.model.formulas.lookup import LookupTable
from icthmc_dsl.model.outputs import Density, Distribution, Varying
from icthmc_dsl.model.parameters.joint import Joint, Role
from icthmc_dsl.model.specification import Specification

_MOST_ENTRIES = 2000  # of one kind; more are stored as one digest, so that a saved fit stays small
_DIGEST_LENGTH = 16  # hexadecimal digits: it need only tell a slip, and must fit in a message


def signature(
    symbolic: Specification, numbers: Sequence[FittedNumber], chances: Sequence[Mapping[int, Expression]]
) -> dict[str, Any]:
    """`chances` has the formulas of each action's edges that hold a fitted number."""
    chain, speller = symbolic.chain, _Speller([each.name for each in numbers])
    states, joint = chain.states, chain.joint
    assert joint is not None
    used = {*chain.rate_covariates, *chain.initial_covariates}
    used.update(*(output.covariates for output in symbolic.outputs))
    initial = [("observed", "yes")] if chain.is_initial_observed else []
    start = "first" if symbolic.start is None else number(symbolic.start)
    entries: dict[str, Iterable[tuple[str, str]]] = {
        "parameters": (
            (each.name, f"{each.scale.value} in [{each.low:g}, {each.high:g}]") for each in numbers
        ),
        "states": (
            (name, "exact" if is_exact else "not exact")
            for name, is_exact in zip(states, chain.exact, strict=True)
        ),
        "rates": speller.clauses(joint, joint.is_rate),
        "initial": initial or speller.clauses(rule := chain.initial_rule or joint, rule.is_initial),
        "outputs": (
            (f"{', '.join(output.components)}[{states[state]}]", speller.piece(part.distribution, place))
            for output in symbolic.outputs
            for part in output.parts
            for place, state in enumerate(part.states.tolist())
        ),
        "actions": (
            (f"{name}[{states[source]}].{states[target]}", speller.text(own.get(edge, Fraction(chance)), {}))
            for (name, rows), own in zip(chain.actions.items(), chances, strict=True)
            for edge, (source, target, chance) in enumerate(
                zip(rows.source, rows.target, rows.lower, strict=True)
            )
            if source != target
        ),
        "covariates": (
            (name, ("number" if each.is_number else ", ".join(each.spellings)) + " that grows" * each.grows)
            for name, each in symbolic.covariates.items()
            if name in used
        ),
        "time": [("start", start), ("unit", symbolic.dating.unit or "none")],
    }
    return {kind: _keyed(pairs) for kind, pairs in entries.items()}


def _keyed(pairs: Iterable[tuple[str, Any]]) -> dict[str, str]:
    uses: Counter[str] = Counter()
    found = {}
    for key, value in sorted(pairs):
        uses[key] += 1
        found[key if uses[key] == 1 else f"{key} #{uses[key]}"] = value
    return found if len(found) <= _MOST_ENTRIES else {"digest": _digest(repr(found).encode())}


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:_DIGEST_LENGTH]


class _Speller:
    def __init__(self, names: Sequence[str]) -> None:
        self._names = names

    def clauses(self, joint: Joint, chosen: Any) -> Iterator[tuple[str, str]]:
        for clause in (clause for clause in joint.clauses if clause.role is Role.BOUNDS):
            term = clause.forms[0][0]
            for iteration, unknown in enumerate(clause.subjects[:, 0].tolist()):
                if chosen[unknown]:
                    values = {name: column[iteration] for name, column in term.frame.values.items()}
                    source = [] if joint.is_initial[unknown] else [joint.states[joint.source[unknown]]]
                    yield (
                        " -> ".join([*source, joint.states[joint.target[unknown]]]),
                        self.text(term.coefficient, values),
                    )

    def piece(self, item: Any, place: int) -> str:
        """Of a distribution, in one of its states."""
        match item:
            case Density():
                formula = self.text(item.formula, item.constants)
                return f"Density({item.variable}: {formula}, {_plain(item.low)}, {_plain(item.high)})"
            case Distribution():
                own: Any = item
                inner = (self.piece(getattr(item, each.name), place) for each in fields(own))
                return f"{type(item).__name__}({', '.join(inner)})"
            case Varying():
                return self.text(item.expression, {name: each[place] for name, each in item.by_state.items()})
            case tuple():
                return f"[{', '.join(self.piece(each, place) for each in item)}]"
            case dict():
                return ", ".join(
                    sorted(f"{self.piece(k, 0)}: {self.piece(v, place)}" for k, v in item.items())
                )
            case str():
                return item
        return _plain(np.ravel(item)[place % np.size(item)])

    def text(self, expression: Expression, values: Mapping[str, Any], is_inner: bool = False) -> str:
        if isinstance(expression, Fraction):
            return _plain(expression)
        if isinstance(expression, Variable):
            name = expression.name
            if (k := number_named(name)) is not None:
                return f"fit({self._names[k]})"
            return _plain(values[name]) if name in values else name.strip('"')
        head = expression.operators[0]
        if isinstance(head, LookupTable):
            content = np.column_stack([*(key.entries for key in head.keys), head.values]).astype("<f8")
            head = f"lookup {_digest(content[np.lexsort(content.T)].tobytes())}"
        elif not head.isalpha() or head in ("and", "or"):
            first, *rest = (self.text(each, values, is_inner=True) for each in expression.operands)
            whole = first + "".join(
                f" {name} {each}" for name, each in zip(expression.operators, rest, strict=True)
            )
            return f"({whole})" if is_inner else whole
        return f"{head}({', '.join(self.text(each, values) for each in expression.operands)})"


def _plain(value: Any) -> str:
    """To 12 digits, beyond which formulas may differ between machines."""
    return f"{float(value):.12g}"
