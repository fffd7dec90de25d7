"""`import` lines, and what a command adds to them."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import field, replace
from pathlib import Path

from icthmc_dsl.analysis.declarations import Constants
from icthmc_dsl.analysis.options import Source
from icthmc_dsl.analysis.prism.definitions import Definitions
from icthmc_dsl.analysis.prism.expressions import Unsupported
from icthmc_dsl.analysis.prism.model import PrismModel
from icthmc_dsl.analysis.prism.properties import property_query
from icthmc_dsl.analysis.prism.settling import still_open
from icthmc_dsl.analysis.scope import Namespace
from icthmc_dsl.data import open_text
from icthmc_dsl.diagnostics import Diagnostic, ModelError, Span
from icthmc_dsl.diagnostics.catalogue import prism as messages
from icthmc_dsl.model.formulas.expression import Expression
from icthmc_dsl.model.queries.magnitudes import longest_horizon
from icthmc_dsl.model.queries.query import Query
from icthmc_dsl.model.specification import Specification
from icthmc_dsl.records import dataclass
from icthmc_dsl.syntax.expressions import Name, Node
from icthmc_dsl.syntax.prism import tree
from icthmc_dsl.syntax.prism.parser import parse_model, parse_properties
from icthmc_dsl.syntax.traversal import nodes_in, words_in


@dataclass(eq=False)
class Imports:
    model: PrismModel
    properties: list[tuple[Name, Node | Diagnostic]] = field(default_factory=list)
    skipped: dict[str, Diagnostic] = field(default_factory=dict)  # the chosen ones that we cannot answer
    words: set[str] = field(default_factory=set)  # those outside the definitions of constants and formulas

    @property
    def constants(self) -> Collection[str]:
        return self.model.definitions.constants.keys()

    @property
    def names(self) -> list[Name]:
        return [name for name, _ in self.properties]

    def still_open(self, chosen: Collection[str] | None) -> Expression | None:
        values = [value for name, value in self.properties if chosen is None or name.text in chosen]
        return still_open(values, self.model.definitions)

    def queries(self, chosen: Collection[str] | None, specification: Specification) -> Iterator[Query]:
        namespace = self.model.definitions.namespace
        longest = longest_horizon(specification.chain)
        for name, value in self.properties:
            if (chosen is None or name.text in chosen) and (
                found := namespace.attempt(self._query, name, value, specification.has_constant_rates)
            ):
                yield replace(found, longest_horizon=longest, is_property=True)
        namespace.diagnostics += self.skipped.values()

    def _query(self, name: Name, value: Node | Diagnostic, has_constant_rates: bool) -> Query | None:
        try:
            if isinstance(value, Diagnostic):
                raise Unsupported(value)
            self._check_names(value)
            found = property_query(value, name.text, self.model)
            if found.filter and has_constant_rates:
                raise Unsupported.of(value.span, messages.Feature.CONSTANT_FILTER)
            return found
        except Unsupported as refusal:
            self.skipped[name.text] = messages.skipped(refusal.diagnostics[0], name.text)
            return None

    def _check_names(self, value: Node) -> None:
        """Before the states are needed, so that one run asks for all the constants that lack a value."""
        known = self.model.definitions
        structures = [node.structure for node in nodes_in([value]) if isinstance(node, tree.Operator)]
        titles = {name.text for name in self.names} - known.labels.keys()
        mistakes = []
        for name in (node for node in nodes_in([value]) if isinstance(node, Name)):
            if name.is_quoted and name.text in titles and name not in structures:
                raise Unsupported.of(name.span, messages.Feature.REFERENCE)
            if not name.is_quoted and name.text in known.of_properties:
                try:
                    known.settled(known.resolver()(name).value, name.span)
                except ModelError as mistake:
                    mistakes += mistake.diagnostics
        if mistakes:
            raise ModelError(*mistakes)


def read_imports(
    sources: Sequence[Source], texts: dict[Path, str], overrides: Constants, namespace: Namespace
) -> Imports:
    """Declares the files' names, and adds to `texts` those that it had to read. Raises ModelError."""
    models = [source for source in sources if not source.holds_properties]
    if not models:
        raise ModelError(messages.no_model(sources[0].span))
    if models[1:]:
        raise ModelError(messages.second_model(models[1].span))
    file = str(models[0].path)
    imports = Imports(PrismModel(Span(file), Definitions(namespace, overrides)))
    declarations = parse_model(_text(models[0], texts), file)
    imports.model.declare(declarations)
    imports.words = _words(declarations)
    for source in (source for source in sources if source.holds_properties):
        for entry in parse_properties(_text(source, texts), str(source.path)):
            imports.words |= _words([entry])
            imports.model.definitions.add(entry)
            if isinstance(entry, tree.Constant):
                imports.model.definitions.of_properties.add(entry.name.text)
            elif isinstance(entry, tree.Property):
                name = entry.name or Name(entry.span, f"p{len(imports.properties) + 1}")
                imports.properties.append((name, entry.value))
    imports.model.export()
    return imports


def _words(entries: Sequence[Node]) -> set[str]:
    unread = (
        each for each in entries if isinstance(each, tree.Property) and isinstance(each.value, Diagnostic)
    )
    words = {word for each in unread for word in re.findall(r"\w+", each.span.text)}
    return words | words_in(each for each in entries if not isinstance(each, tree.Constant | tree.Formula))


def _text(source: Source, texts: dict[Path, str]) -> str:
    if source.path not in texts:
        with open_text(source.path, source.span) as file:
            texts[source.path] = file.read()
    return texts[source.path]
