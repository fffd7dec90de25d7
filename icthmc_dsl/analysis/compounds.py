"""A query's formula: its parts, the arithmetic between them, and `mean` and `total`."""

from dataclasses import field
from fractions import Fraction

from icthmc_dsl.analysis.formulas import formula
from icthmc_dsl.analysis.scope import Scope
from icthmc_dsl.diagnostics import ModelError
from icthmc_dsl.diagnostics.catalogue import comparisons as messages
from icthmc_dsl.model.formulas.expression import Expression, Variable, operation
from icthmc_dsl.model.queries.combination import Part
from icthmc_dsl.model.queries.compound import Aggregate, Calculation, Term
from icthmc_dsl.records import dataclass
from icthmc_dsl.syntax import queries as qu
from icthmc_dsl.syntax.expressions import Infix, Node, Unary
from icthmc_dsl.syntax.traversal import nodes_in


def term_of(node: Node, scope: Scope, questions: list[qu.Question]) -> Term:
    """Adds to `questions` the one of each part that it meets."""
    if isinstance(node, qu.Question):
        questions.append(node)
        return Part(len(questions) - 1)
    if isinstance(node, qu.Aggregate):
        return Aggregate(term_of(node.operand, scope, questions), node.word == "mean")
    leaves = _Leaves(scope, questions)
    return Calculation(leaves.expression(node), leaves.operands, leaves.known)


def has_question(node: Node) -> bool:
    return any(isinstance(each, qu.Question) for each in nodes_in([node]))


@dataclass
class _Leaves:
    scope: Scope
    questions: list[qu.Question]
    operands: dict[str, Term] = field(default_factory=dict)
    known: dict[str, Expression] = field(default_factory=dict)

    def expression(self, node: Node) -> Expression:
        name = f'"leaf {len(self.operands) + len(self.known)}"'
        if isinstance(node, qu.Question | qu.Aggregate):
            self.operands[name] = term_of(node, self.scope, self.questions)
            return Variable(name)
        if not any(isinstance(each, qu.Question | qu.Aggregate) for each in nodes_in([node])):
            if isinstance(value := formula(node, self.scope), Fraction):
                return value
            self.known[name] = value
            return Variable(name)
        if isinstance(node, Unary):
            operand = self.expression(node.operand)
            return operation(["negate"] if node.operator == "-" else [], [operand], node.span)
        assert isinstance(node, Infix)
        if "^" in node.operators:
            raise ModelError(messages.power_of_part(node.span))
        return operation(node.operators, [self.expression(each) for each in node.operands], node.span)
