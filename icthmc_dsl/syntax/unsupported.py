"""Recognises, in a query that does not parse, the question that the user was trying to ask."""

import re
from collections.abc import Sequence

from icthmc_dsl.diagnostics.catalogue.syntax import Unsupported
from icthmc_dsl.syntax.builder import Token

_PART = r"\b(P|E|log_evidence) \("

# Each is sought in the query's tokens, joined by spaces, with `@` before the one that stopped the
# parser. The first that is found decides.
_PATTERNS = (
    (Unsupported.PRISM, r"^@?(P|R|S|[PR]m(in|ax)) @?(= @?\?|[<>]=? |\[|\{)|^P \( [FGX] (@|<=? [^@]*@(?!\)))"),
    (Unsupported.PERCENTILE, r"\bquantile \( time until [^|]*, \S+ @% "),
    (Unsupported.QUANTILE, r"(?i)@(quantile|median|percentile) (\(|time)|\b(median|percentile) @?\( @?time"),
    (Unsupported.QUANTILE, r"(?i)^(E \( )?(quantile|median|percentile) @(\(|time)"),
    (
        Unsupported.QUANTILE,
        r"\bquantile \( (@|time @|time until [^,]*@[|)]|.* @(after|%) |[^|]* p @= |[^|]* \S*\.\S* @, )",
    ),
    (Unsupported.VARIANCE, r"(?i)^@(var|variance|sd|std|stdev|cov) \("),
    (Unsupported.OVER_SUBJECTS, r"(?i:^@?(average|avg|sum)|^@(mean|total)) \( (P|E|log_evidence) @?\("),
    (Unsupported.MEAN, r"^mean \( (?!(P|E|log_evidence|average) )\w+ @[a-z]"),
    (Unsupported.MEAN, r"(?i)^@(mean|average|avg|expectation|expected|mttf|mtbf) \(|^average \( time @"),
    (Unsupported.PATH, r"(?i)^likeliest \( (path @|@(paths|sequence)\b)|^@viterbi"),
    (Unsupported.ARITHMETIC, rf"^@\w+ \( .*{_PART}|{_PART}.* \) [<>]=? .*{_PART}"),
    (Unsupported.REPEATED_DO, r"\bdo \S+ (at [^|()]*)?@(for|every|each) "),
    (Unsupported.MISPLACED_DO, r"@(and |given |if )?do |\bdo @\("),
    (Unsupported.MISPLACED_WITH, r"@(and )?with |\bwith [^|)]*(, @|@and )\w+ = "),
    (Unsupported.CONDITION, r"(\| @|@given |@if |\| (no )?data[^@]*(, @|@and ))[^|]*\bat "),
    (Unsupported.BARE_VALUE, r"(\| |\| [^|()]*, )@\w+ = "),
    (Unsupported.TIMED_WITH, r"\bwith \w+ = [^|,]*@(at|from|after|during) "),
    (Unsupported.MISPLACED_BY, r"\b(mean|total) \( .*\) (@(by|for) |for .* @by )"),
    (
        Unsupported.DEADLINE,
        r"^P \( (.* )?(@(by|within|during)|eventually @\S+|time until \S+ [<>]=? [^@]*@\S+) ",
    ),
    (Unsupported.DEADLINE, r"^P \( .*(@before |@until |until @?)(\d|(last|first) )"),
    (Unsupported.UNTIL, r"^P \( [^|]*(@(until|U|before) |until [^|]*@[|)])"),
    (Unsupported.JUMPS, r"^([PE]|average) \( .*@-> |^@jumps|^P \( jumps @\(|^E \( jumps \( .* \) @[|)]"),
    (Unsupported.JUMPS, r"^E \( (jumps|count|number|visits|transitions) @(\(|of|to)"),
    (Unsupported.TOTAL_UNTIL, r"^E \( [^|]*(@until |until (@\d|[^|]*@(during|discount) ))"),
)
_MOST_TOKENS = 300  # a longer query is a generated one, and the patterns take quadratic time


def unsupported(tokens: Sequence[Token], place: int) -> Unsupported | None:
    """`tokens` are those after `query NAME =`, and the parser stopped at `place` among them."""
    if len(tokens) > _MOST_TOKENS:
        return None
    words = ("name" if token.type == "STRING" else token.text for token in tokens)
    text = " ".join("@" * (k == place) + word for k, word in enumerate(words))
    if re.search(r" \.\. .* @by \d", text):  # only a word for `step`
        return None
    return next((kind for kind, pattern in _PATTERNS if re.search(pattern, text)), None)
