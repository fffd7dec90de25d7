"""`covariate` lines, and comparisons with a covariate's labels."""

from fractions import Fraction

from icthmc_dsl.analysis.scope import AlreadyReported, Namespace, Scope
from icthmc_dsl.diagnostics import ModelError
from icthmc_dsl.diagnostics.catalogue import chain, names
from icthmc_dsl.diagnostics.catalogue import covariates as messages
from icthmc_dsl.diagnostics.catalogue.data import Place
from icthmc_dsl.model.chain.covariates import Covariate
from icthmc_dsl.model.formulas import arithmetic
from icthmc_dsl.model.formulas.expression import Expression
from icthmc_dsl.model.outputs.readings import Value
from icthmc_dsl.syntax import expressions as ex


def declared_labels(members: ex.Members) -> tuple[Value, ...]:
    found: dict[Value, ex.Node] = {}
    for entry in members.entries:
        if entry.loop:
            raise ModelError(names.wrong_form(entry.loop.span, "labels that are written out"))
        earlier = found.setdefault(label_of(entry.value), entry)
        if earlier is not entry:
            raise ModelError(chain.stated_twice(entry.span, "this label", earlier.span))
    if not found:
        raise ModelError(names.wrong_form(members.span, "at least one label"))
    return tuple(found)


def label_of(node: ex.Node) -> Value:
    match node:
        case ex.Name():
            return node.text
        case ex.Number():
            return float(arithmetic.literal(node.text, node.span))
        case ex.Unary(operator="-", operand=ex.Number() as size):
            return -float(arithmetic.literal(size.text, size.span))
    raise ModelError(names.wrong_form(node.span, "a label: a name, quoted text or a number"))


def labelled(node: ex.Node, scope: Scope) -> Covariate | None:
    """The covariate that the node names, if its labels are not numbers."""
    if not isinstance(node, ex.Name) or node.text in scope.variables:
        return None
    covariate = scope.namespace.covariates.get(node.text)
    return covariate if covariate and not covariate.is_number else None


def compared_labels(node: ex.Comparison, scope: Scope) -> list[Expression] | None:
    """The sides of `sex = Male` as numbers. None if no side holds labels."""
    covariate = next(filter(None, (labelled(side, scope) for side in node.operands)), None)
    if covariate is None:
        return None
    if not set(node.operators) <= {"=", "!="}:
        raise ModelError(messages.label_as_number(node.span, covariate.name, covariate.spellings[0]))
    return [_side(side, covariate, scope) for side in node.operands]


def _side(node: ex.Node, covariate: Covariate, scope: Scope) -> Expression:
    other = labelled(node, scope)
    if isinstance(node, ex.Name) and other and other.labels == covariate.labels:
        return scope.covariate(node)
    return held_label(node, covariate, scope.namespace)


def held_label(node: ex.Node, covariate: Covariate, namespace: Namespace) -> Fraction:
    label = label_of(node)
    held = covariate.number_of(label)
    if held is not None:
        return Fraction(held)
    if label in namespace.faulty:
        raise AlreadyReported
    written = node.span.text[node.span.column - 1 : node.span.end - 1].strip('"')
    raise ModelError(messages.not_a_label(Place(node.span), covariate.name, written, covariate.spellings))
