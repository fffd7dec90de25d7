"""What names mean: across the model, and inside the loops of one statement."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import field, replace
from enum import Enum, auto
from typing import Any, NamedTuple, ParamSpec, TypeVar

from icthmc_dsl.analysis.suppressions import Suppressions
from icthmc_dsl.diagnostics import Diagnostic, ModelError, Span
from icthmc_dsl.diagnostics.catalogue import limits, names, systems
from icthmc_dsl.diagnostics.catalogue.covariates import label_as_number
from icthmc_dsl.diagnostics.catalogue.prism import label_or_reward
from icthmc_dsl.model.chain.chain import Chain
from icthmc_dsl.model.chain.covariates import Covariate
from icthmc_dsl.model.dates.calendar import Dating
from icthmc_dsl.model.formulas.expression import Variable, variables_of
from icthmc_dsl.model.formulas.loops import FIRST
from icthmc_dsl.model.system import StateSpace, StateVariable, System
from icthmc_dsl.records import dataclass
from icthmc_dsl.syntax.expressions import Name, Node

P = ParamSpec("P")
T = TypeVar("T")
DATA_COLUMNS = ("time", "subject", "state")  # no output or covariate may have these names


class Kind(Enum):
    """The comments give the type of a symbol's value."""

    STATE = "a state"  # int, or Variable in a loop
    FAMILY = "a family of states"  # StateFamily
    SET = "a set of states"  # Ints
    FUNCTION = "a function"  # Function
    NUMBER = "a number"  # Fraction, or Variable for a loop variable or a covariate
    VARIABLE = "a variable"  # a tuple of StateVariable: itself, or the members of its family
    LOOKUP = "a lookup"  # LookupFile
    OUTPUT = "an output"  # Output
    PARAMETER = "a parameter"  # int, or StateFamily if it has indices


class Origin(Enum):
    """What a number counts from."""

    NONE = auto()  # it is an amount
    ROWS = auto()  # as `first` and `last` do, which serve as amounts too
    START = auto()  # a date, as a time of the model
    LOCAL = auto()  # a date without a zone, from 1970
    UTC = auto()  # a date with a zone, from 1970


class Lookalike(NamedTuple):
    """A number that looks like a date is a mistake once it is used as a time."""

    mistake: Diagnostic
    needs_dates: bool = False  # it is one only if the start or the rows are dated
    has_year: bool = False  # of four digits, so that it is no likely amount either


@dataclass(frozen=True)
class Sense:
    """What a number means as a time."""

    origin: Origin = Origin.NONE
    offset: int | None = None  # that of the `Moment` that it was written as
    lookalike: Lookalike | None = None

    @property
    def is_date(self) -> bool:
        return self.origin not in (Origin.NONE, Origin.ROWS)


@dataclass
class Symbol:
    kind: Kind
    span: Span
    value: Any = None  # None until its definition has been analysed
    is_stepped: bool = False  # whether it is a loop variable over a range
    sense: Sense = field(default_factory=Sense)


class AlreadyReported(ModelError):
    """A consequence of another mistake, which therefore says nothing itself."""


class NotYetDefined(ModelError):
    """Unless the caller defines the name and tries again, the definition is circular."""

    def __init__(self, name: Name) -> None:
        super().__init__(names.circular_definition(name.span, [name.text]))
        self.name = name.text


def _never(_name: Name) -> bool:
    return False


@dataclass
class Namespace:
    symbols: dict[str, Symbol] = field(default_factory=dict)
    # PRISM's names. One may have several kinds, and each value is a function of the name that uses it.
    imported: dict[str, dict[Kind, Symbol]] = field(default_factory=dict)
    is_truth: Callable[[Name], bool] = _never  # whether an imported variable or formula is a `bool`
    has_broken_import: bool = False  # which may have declared any name
    faulty: set[str] = field(default_factory=set)  # names whose declarations have mistakes
    undeclared: dict[Span, str] = field(default_factory=dict)  # the names that were looked up in vain
    covariates: dict[str, Covariate] = field(default_factory=dict)  # each is a symbol too
    actions: dict[str, Span] = field(default_factory=dict)  # these are no symbols
    states: Sequence[str] = ()
    system: System | None = None  # if variables describe the states
    space: StateSpace | None = None
    outcomes: StateSpace | None = None  # the same states, with the firings of the actions that set variables
    variables: dict[str, tuple[StateVariable, ...]] = field(default_factory=dict)  # by family
    chain: Chain | None = None  # once the rates are known, for the functions that pay on its edges
    parameters: Sequence[str] = ()
    are_states_numbered: bool = False
    has_all_states: bool = False  # and at least one
    dating: Dating = field(default_factory=Dating)
    has_unit_line: bool = False
    start: float | None = 0.0  # as in `Specification`
    diagnostics: list[Diagnostic] = field(default_factory=list)
    has_constant_rates: bool = False
    ties_transitions: bool = False  # each has one unknown for all the states that it fires in
    statements: Sequence[Node] = ()
    suppressions: Suppressions = field(default_factory=lambda: Suppressions.of(()))
    # The constants that a `with` may change. Wherever a covariate could stand, each is read as one.
    varied: frozenset[str] = frozenset()
    fixed_uses: dict[str, Span] = field(default_factory=dict)  # of those: the first that is anywhere else
    dependants: Sequence[Node] = ()  # the constants, functions, outputs and actions that mention them

    # In a model with `fit(x)`: by transition, the amount that replaces an imported rate with a `param`.
    imported_rates: Mapping[int, Any] = field(default_factory=dict)

    def as_declared(self) -> "Namespace":
        """For what a `with` has analysed again, and so may take each constant at its declared value."""
        return replace(self, varied=frozenset())

    def attempt(self, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T | None:
        """The result, or None after noting the mistakes, so that analysis goes on to find others."""
        try:
            return work(*args, **kwargs)
        except ModelError as mistake:
            self.diagnostics += mistake.diagnostics
        except RecursionError:
            span = next(getattr(arg, "span") for arg in args if hasattr(arg, "span"))  # noqa: B009
            self.diagnostics.append(limits.nested_too_deep(span))
        return None


@dataclass(frozen=True)
class Scope:
    namespace: Namespace
    variables: Mapping[str, Symbol] = field(default_factory=dict)
    in_query: bool = False
    mentioned: set[str] = field(default_factory=set)  # the variables that have been used
    allows_covariates: bool = False
    allows_time: bool = False  # `time` and `first`, as in a rate
    reads_parameters: bool = False  # as variables
    knows_subject: bool = False  # so that a date can count from its first row
    dates: dict[str, Span] = field(default_factory=dict)  # as in `Query`

    def with_covariates(self, allowed: bool = True) -> "Scope":
        return replace(self, allows_covariates=allowed, allows_time=False)

    def of_an_index(self) -> "Scope":
        return replace(self.with_covariates(False), reads_parameters=False)

    def of_a_rate(self) -> "Scope":
        return replace(self, allows_covariates=True, allows_time=True)

    def binding(self, name: Name, kind: Kind, is_stepped: bool, sense: Sense | None = None) -> "Scope":
        symbol = Symbol(kind, name.span, Variable(name.text), is_stepped, sense or Sense())
        return replace(self, variables={**self.variables, name.text: symbol})

    def in_a_state(self, words: Collection[str]) -> "Scope":
        """Where those of the words that name the state's variables stand for their values."""
        families = self.namespace.variables
        if any(Kind.NUMBER in self.namespace.imported.get(word, ()) for word in words):
            words = families  # an imported formula may read any
        read = {w: Symbol(Kind.VARIABLE, families[w][0].span, families[w]) for w in words if w in families}
        return replace(self, variables={**read, **self.variables})

    @property
    def looped(self) -> dict[str, Symbol]:
        """The variables of loops, without those of the state."""
        return {name: symbol for name, symbol in self.variables.items() if symbol.kind is not Kind.VARIABLE}

    def symbol(self, name: Name) -> Symbol | None:
        own = self.variables.get(name.text) or self.namespace.symbols.get(name.text)
        return own or next(iter(self.namespace.imported.get(name.text, {}).values()), None)

    def kind_of(self, name: Name) -> Kind | None:
        symbol = self.symbol(name)
        return symbol.kind if symbol else None

    def is_only_a_value(self, name: Name, *rivals: Kind) -> bool:
        """Whether it names a variable or an imported number, and nothing imported of the rival kinds."""
        namesakes = self.namespace.imported.get(name.text, {})
        if own := self.variables.get(name.text) or self.namespace.symbols.get(name.text):
            is_value = own.kind is Kind.VARIABLE
        else:
            is_value = Kind.NUMBER in namesakes
        return is_value and not namesakes.keys() & rivals

    def lookup(self, name: Name, *kinds: Kind) -> Any:
        """The value of a name, which must be of one of these kinds."""
        value = self._value(name, kinds)
        covariate = None if name.text in self.variables else self.namespace.covariates.get(name.text)
        if covariate and not covariate.is_number:
            raise ModelError(label_as_number(name.span, name.text, covariate.spellings[0]))
        return value

    def covariate(self, name: Name) -> Variable:
        """One that may hold labels."""
        return self._value(name, (Kind.NUMBER,))

    def _value(self, name: Name, kinds: tuple[Kind, ...]) -> Any:
        # `s[i]` is a family's even inside `for s in ...`.
        variable = None if Kind.FAMILY in kinds else self.variables.get(name.text)
        symbol = variable or self.namespace.symbols.get(name.text)
        if not variable and name.text in self.namespace.faulty and (not symbol or symbol.value is None):
            raise AlreadyReported
        if not symbol or symbol.kind not in kinds:
            return self._imported(name, symbol, kinds)
        if not variable and name.text in self.namespace.covariates and not self.allows_covariates:
            raise ModelError(names.misplaced_covariate(name.span, name.text))
        if symbol.value is None:
            raise NotYetDefined(name)
        if not variable and name.text in self.namespace.varied:
            if self.allows_covariates:
                self.mentioned.add(name.text)
                return Variable(name.text)
            self.namespace.fixed_uses.setdefault(name.text, name.span)
        if isinstance(symbol.value, Variable):
            self.mentioned.add(name.text)
        return symbol.value

    def _imported(self, name: Name, own: Symbol | None, kinds: tuple[Kind, ...]) -> Any:
        if self.namespace.has_broken_import:
            raise AlreadyReported
        namesakes = self.namespace.imported.get(name.text, {})
        fitting = [namesakes[kind] for kind in kinds if kind in namesakes]
        if not fitting:
            raise ModelError(self._misnamed(name, own or next(iter(namesakes.values()), None), kinds))
        if len(fitting) > 1:
            raise ModelError(label_or_reward(name.span, name.text))
        value = fitting[0].value(name)
        if fitting[0].kind is Kind.NUMBER:  # a formula may stand only where its variables may
            for variable in sorted(variables_of(value)):
                self._value(
                    Name(name.span, variable),
                    (Kind.NUMBER, Kind.VARIABLE) if variable in self.variables else kinds,
                )
        return value

    def subject_variable(self, word: Name, variable: str) -> Variable:
        if not (self.in_query or (self.allows_time and variable == FIRST)):
            raise ModelError(names.only_in_queries(word.span, word.text))
        self.mentioned.add(variable)
        return Variable(variable)

    def _misnamed(self, name: Name, symbol: Symbol | None, kinds: tuple[Kind, ...]) -> Diagnostic:
        wanted = " or ".join(kind.value for kind in kinds)
        if symbol and symbol.kind is Kind.VARIABLE and name.text not in self.variables:
            return systems.misplaced_variable(name.span, name.text)
        if symbol:
            return names.wrong_kind(name.span, name.text, symbol.kind.value, wanted)
        if name.text in self.namespace.actions:
            return names.wrong_kind(name.span, name.text, "an action", wanted)
        self.namespace.undeclared[name.span] = name.text
        known = [text for text, s in {**self.variables, **self.namespace.symbols}.items() if s.kind in kinds]
        known += [text for text, namesakes in self.namespace.imported.items() if namesakes.keys() & kinds]
        known += self.namespace.variables if Kind.NUMBER in kinds else ()
        words = {
            Kind.NUMBER: ["pi", "first", "last", "infinity"],
            Kind.SET: ["states", "observations"],
            Kind.OUTPUT: ["state"],
        }
        known += [word for kind in kinds for word in words.get(kind, ()) if word != name.text]
        return names.unknown_name(name.span, name.text, wanted, known)
