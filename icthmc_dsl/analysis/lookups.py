"""`lookup` lines, and their calls in formulas."""

import re
from collections.abc import Sequence
from dataclasses import field
from fractions import Fraction

from icthmc_dsl.analysis.formulas import BUILT_IN, as_written, is_state, state_number
from icthmc_dsl.analysis.scope import Kind, Scope
from icthmc_dsl.data.cells.reader import is_time_like
from icthmc_dsl.data.columns.headers import words_of
from icthmc_dsl.data.files.lookup_file import read_lookup_file
from icthmc_dsl.data.lookups import Labels, lookup_table
from icthmc_dsl.data.table import Table
from icthmc_dsl.diagnostics import ModelError
from icthmc_dsl.diagnostics.catalogue import lookups as messages
from icthmc_dsl.diagnostics.catalogue import names
from icthmc_dsl.model.formulas.expression import Expression, Operation
from icthmc_dsl.model.formulas.lookup import LookupTable
from icthmc_dsl.model.specification import DataFile
from icthmc_dsl.records import dataclass
from icthmc_dsl.syntax import statements as st
from icthmc_dsl.syntax.expressions import Call, Infix, Name, Node, Number
from icthmc_dsl.syntax.traversal import nodes_in, words_in

_VALUES = ("rate", "hazard", "mortality", "incidence", "probability", "mx", "qx")  # headers of results
_PER = re.compile(r"\bper ?(10[0 ]*0)(?!\d)")  # in the words of a header, where `100,000` is `100 000`
_SCALES = (1e-2, 1e-3, 1e-4, 1e-5, 1e-6)


@dataclass(frozen=True, eq=False)
class LookupFile:
    table: Table
    operators: dict[tuple[Labels, ...], LookupTable] = field(default_factory=dict)  # by kinds of argument


def lookup_file(statement: st.Lookup, named: DataFile) -> LookupFile:
    if statement.name.text in BUILT_IN:
        raise ModelError(names.wrong_form(statement.name.span, "a name that no function of the language has"))
    return LookupFile(read_lookup_file(named))


def looked_up(call: Call, scope: Scope) -> Expression:
    name = call.name.text
    file: LookupFile = scope.lookup(call.name, Kind.LOOKUP)
    headers = list(file.table.columns)
    if call.loop:
        raise ModelError(names.wrong_form(call.loop.span, "a plain argument"))
    if len(call.arguments) != len(headers) - 1:
        raise ModelError(messages.wrong_arguments(call.span, name, headers, len(call.arguments)))
    _check_order(call, headers)
    _check_scale(call, headers[-1], scope)
    _check_age(call, scope)
    columns = (file.table.columns[header].tolist() for header in headers[:-1])
    operands, labels = zip(*map(_argument, call.arguments, columns, [scope] * len(headers)), strict=True)
    if labels not in file.operators:
        file.operators[labels] = lookup_table(
            name, file.table, labels, [each.span for each in call.arguments]
        )
    return Operation((file.operators[labels],), operands, call.span)


def _check_order(call: Call, headers: Sequence[str]) -> None:
    """Columns go by their order, but one that bears an argument's name should be that argument's."""
    words = list(map(words_of, headers))
    of_values = {*_VALUES, words_of(call.name.text)}
    for place, argument in enumerate(call.arguments) if of_values.isdisjoint(words[-1].split()) else ():
        if words[place] in of_values and not (
            isinstance(argument, Name) and words_of(argument.text) == words[place]
        ):
            raise ModelError(messages.values_not_last(argument.span, headers[place], headers[-1]))
    for place, argument in enumerate(call.arguments):
        if isinstance(argument, Name) and words[place] != words_of(argument.text) in words:
            raise ModelError(
                messages.swapped_columns(argument.span, call.name.text, argument.text, headers, place)
            )


def _check_age(call: Call, scope: Scope) -> None:
    """A rate from a life table, at an age that is a `const`, would be that of someone who never ages."""
    for name in (each for each in call.arguments if isinstance(each, Name) and scope.allows_time):
        if (
            "age" in words_of(name.text).rstrip("0").split()
            and (symbol := scope.symbol(name))
            and isinstance(symbol.value, Fraction)
        ):
            raise ModelError(messages.constant_age(name.span, name.text))


def _check_scale(call: Call, header: str, scope: Scope) -> None:
    """Life tables often give a chance of dying in the year, or deaths per 1,000. Neither is a rate."""
    words = words_of(header)
    per = _PER.search(words)
    if not per and "qx" not in words.split():
        return
    for statement in scope.namespace.statements:
        nodes = list(nodes_in([statement])) if isinstance(statement, st.Rate | st.Transition) else []
        if not any(node is call for node in nodes):
            continue
        if not per:
            if "log" not in words_in([statement]):
                raise ModelError(messages.chance_as_rate(call.span, call.name.text, header))
        elif not any(map(_scales_down, nodes)):
            count = per[1].replace(" ", "")
            raise ModelError(messages.count_as_rate(call.span, call.name.text, header, count))


def _scales_down(node: Node) -> bool:
    if isinstance(node, Number):
        return float(node.text) in _SCALES
    return isinstance(node, Infix) and "/" in node.operators


def _argument(node: Node, cells: Sequence[str], scope: Scope) -> tuple[Expression, Labels]:
    if is_state(node, scope):
        return state_number(node, scope), tuple(scope.namespace.states)
    if isinstance(node, Name) and node.text not in scope.variables:
        if covariate := scope.namespace.covariates.get(node.text):
            return scope.covariate(node), covariate.labels
        is_free = not scope.symbol(node) and node.text not in scope.namespace.faulty
        if is_free and not any(map(is_time_like, cells)):  # only a label can match such a column
            return Fraction(0), (node.text,)
    return as_written(node, scope), ()
