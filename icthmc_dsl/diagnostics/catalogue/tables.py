"""Tables that could be read in a way that their author did not mean."""

import re
from collections.abc import Sequence
from dataclasses import replace

from icthmc_dsl.diagnostics import Diagnostic, Span, error, warning
from icthmc_dsl.diagnostics.catalogue.data import Place, in_row, quoted
from icthmc_dsl.diagnostics.catalogue.wording import MOST_LISTED, did_you_mean, listing, number


def _some(texts: Sequence[str], most: int = 3) -> str:
    return listing([quoted(text)[1:-1] for text in texts[:most]], total=len(texts))


def _spelt(header: str) -> str:
    """As a model's line must give it."""
    return header if header.isidentifier() else f'"{header}"'


def _allow(code: str) -> str:
    return f"add `# icm: allow {code}` to the model"


def unnamed(position: int) -> str:
    return f"column {position + 1}"


def is_unnamed(header: str) -> bool:
    return bool(re.fullmatch(r"column \d+", header))


def ignoring(headers: Sequence[str]) -> str:
    return f"ignoring the column{'s' * (len(headers) > 1)} {_some(headers, MOST_LISTED)}"


def map_column(name: str) -> str:
    return f"add the column, or name the one to use with `columns {name}: HEADER`"


def map_or_melt(name: str, headers: Sequence[str], across: str, reading: str) -> str:
    call = f'frame.melt(OTHER_COLUMNS, var_name="{across}", value_name="{reading}")'
    then = ", with the times as numbers" * (across == "time")
    return (
        f"if {_some(headers)} each hold one {across}'s readings, reshape this wide table to a long one, "
        f"a row for each subject and time{then}: in pandas, `{call}`. Otherwise {map_column(name)}"
    )


def map_or_stack(name: str, stems: Sequence[str]) -> str:
    call = f'pandas.wide_to_long(frame, {list(stems)}, i=SUBJECT, j="visit")'
    return (
        "if each visit has columns of its own, reshape this wide table to a long one, "
        f"a row for each subject and time: `{call}`. Otherwise {map_column(name)}"
    )


def from_tags(tag: str, value: str, has_subject: bool) -> str:
    index = "[SUBJECT, TIME]" if has_subject else "TIME"
    call = f'frame.pivot(index={index}, columns="{tag}", values="{value}")'
    return (
        f"reshape the table so that each value of {quoted(tag)} has a column of its own: in pandas, `{call}`"
    )


def tag_column(span: Span, header: str, tags: Sequence[str], value: str, has_subject: bool) -> Diagnostic:
    message = f"{quoted(value)} seems to mix quantities: the column {quoted(header)} holds {_some(tags)}"
    subjects = f"; if these are subjects, add `columns subject: {_spelt(header)}`" * (not has_subject)
    meant = f"if all are one quantity, add `ignore {_spelt(header)}`"
    hint = f"{from_tags(header, value, has_subject)}{subjects}; {meant}"
    return error("tag-column", span, message, hint)


def shared_column(span: Span, header: str, first: str, second: str) -> Diagnostic:
    message = (
        f"every value in the column {quoted(header)} would be read twice, as `{first}` and as `{second}`"
    )
    hint = (
        f"if another column tells which it is, remove this mapping and {from_tags('TAG', header, False)}; "
        f"if each value is a reading of both, {_allow('shared-column')}"
    )
    return error("shared-column", span, message, hint)


def unread_subjects(span: Span, header: str, ids: Sequence[str]) -> Diagnostic:
    message = (
        f"there is no subject column, so all rows would be one subject's, "
        f"but the ignored column {quoted(header)} looks like one: it holds {_some(ids[:3])}"
    )
    hint = f"add `columns subject: {_spelt(header)}`, or `ignore {_spelt(header)}` if there is one subject"
    return error("unread-subjects", span, message, hint)


def unread_labels(span: Span, header: str, labels: Sequence[str], name: str, is_read: bool) -> Diagnostic:
    kind = f"names of {name}s" if name in ("state", "action") else f"labels of `{name}`"
    message = f"the column {quoted(header)} would be ignored, but it holds {kind}: {_some(labels)}"
    instead = " in place of the present one" * is_read
    hint = f"add `columns {name}: {_spelt(header)}` to read it{instead}, or `ignore {_spelt(header)}`"
    return error("unread-readings", span, message, hint)


def unread_variable(span: Span, header: str, name: str) -> Diagnostic:
    message = f"the column {quoted(header)} would be ignored, but `{name}` is a variable"
    output = re.sub(r"\W+", "_", f"{name} seen")
    hint = (
        f"if it holds exact values, add `output {output} {{ else: Constant({name}) }}` and "
        f"`columns {output}: {_spelt(header)}`; or add `ignore {_spelt(header)}`"
    )
    return error("unread-readings", span, message, hint)


def unread_set(span: Span, header: str, name: str) -> Diagnostic:
    message = f"the column {quoted(header)} would be ignored, but `{name}` is a set of states"
    output = re.sub(r"\W+", "_", f"{name} seen")
    hint = (
        f"if 1 marks the set, add `output {output} {{ {_spelt(name)}: Constant(1), else: Constant(0) }}` and "
        f"`columns {output}: {_spelt(header)}`, and `recode` other marks; or add `ignore {_spelt(header)}`"
    )
    return error("unread-readings", span, message, hint)


def unread_codes(span: Span, header: str) -> Diagnostic:
    message = (
        f"no reading of the table would be used, but the ignored column {quoted(header)} may hold states"
    )
    hint = (
        f"add `columns state: {_spelt(header)}`, with `recode state {{ CODE: STATE }}` for its codes, "
        f"or `ignore {_spelt(header)}`"
    )
    return error("unread-readings", span, message, hint)


def unread_obstype(span: Span, header: str) -> Diagnostic:
    message = f"the ignored column {quoted(header)} marks exact times that would be read as those of visits"
    hint = (
        "for msm's type 3, add `exact` and the states that those rows enter; for type 2, list all states; "
        f"or add `ignore {_spelt(header)}`"
    )
    return error("unread-readings", span, message, hint)


def unread_events(
    place: Place, header: str, states: Sequence[str], codes: tuple[str, str] | None
) -> Diagnostic:
    """`codes` are the cells with and without the event, if the column could be read as it stands."""
    message = (
        f"the column {quoted(header)} seems to mark an event here that no reading shows, and would be ignored"
    )
    state = _spelt(states[0]) if len(states) == 1 else "STATE"
    remedy = f"give each such event a row with `{state}` in the column of states"
    if codes:
        output = re.sub(r"\W+", "_", f"seen {header}")
        marked, other = (text if text[0].isdigit() else _spelt(text) for text in codes)
        remedy = (
            f"add `output {output} {{ {state}: Constant({marked}), else: Constant({other}) }}` "
            f"and `columns {output}: {_spelt(header)}`"
        )
    hint = (
        f"to count it, {remedy}, with `exact {state}` if the row has the time of the event; "
        f"to leave it out, add `ignore {_spelt(header)}`"
    )
    return in_row("unread-events", place, message, hint)


def unread_dates(span: Span, header: str, time: str) -> Diagnostic:
    message = f"{quoted(time)} holds times of day, but their days, in {quoted(header)}, would be ignored"
    hint = (
        "join the two in one column, as in 2024-01-31 14:30; "
        f"if the times are spans since the start, add `ignore {_spelt(header)}`"
    )
    return error("unread-dates", span, message, hint)


def ignored_but_needed(span: Span, header: str, name: str) -> Diagnostic:
    message = f"the column {quoted(header)} is to be ignored, but the model reads `{name}` from it"
    hint = "take it off this line, or name another under `columns`"
    return error("ignored-but-needed", span, message, hint)


def doubtful_subject(span: Span, cell: str) -> Diagnostic:
    message = f"the subject {quoted(cell)} looks missing or damaged, and all such rows would be one subject's"
    hint = f"give these rows their ids, or remove them; if it is a true id, {_allow('doubtful-subject')}"
    return error("doubtful-subject", span, message, hint)


def similar_subjects(span: Span, later: str, earlier: str, line: int) -> Diagnostic:
    message = (
        f"the subject {quoted(later)} differs from {quoted(earlier)}, on line {line}, "
        "only in letter case or in how it is typed or encoded"
    )
    hint = f"spell one subject's id in one way; if they are two subjects, {_allow('similar-subjects')}"
    return error("similar-subjects", span, message, hint)


def second_header(span: Span, first: int, cause: str) -> Diagnostic:
    message = f"this row is a second header, which does not agree with that on line {first}: {cause}"
    hint = "give each part the columns that the model reads, under the same names, or run the parts apart"
    return error("second-header", span, message, hint)


def header_in_frame(span: Span) -> Diagnostic:
    hint = "read each part by itself, give their columns the same names, and join the frames"
    return error("second-header", span, "this row is a second header, with other names than the first", hint)


def between_parts(span: Span, header: int) -> Diagnostic:
    message = f"this row has no time, and another header or title follows on line {header}"
    hint = "if it says whose rows follow, give the table a `subject` column; then remove it"
    return error("second-header", span, message, hint)


def row_above_header(span: Span, header: int) -> Diagnostic:
    message = f"this row looks like data, but it stands above the header, on line {header}"
    hint = f"move the header to the top; if the row is only a title, {_allow('row-above-header')}"
    return error("row-above-header", span, message, hint)


def _repeats(place: Place, line: int, count: int) -> str:
    in_all = f" ({count:,} rows repeat another)" * (count > 1)
    return place.says(f"the row repeats line {line} in every cell, so its readings count twice{in_all}")


def repeated_row(place: Place, line: int, count: int) -> Diagnostic:
    hint = f"remove the duplicate; if it is a second measurement, {_allow('repeated-row')}"
    return error("repeated-row", place.span, _repeats(place, line, count), hint)


def repeated_reading(place: Place, line: int, count: int) -> Diagnostic:
    hint = f"remove it if it is a duplicate; if it is a second measurement, {_allow('repeated-reading')}"
    return warning("repeated-reading", place.span, _repeats(place, line, count), hint)


def as_reading(repeat: Diagnostic, span: Span) -> Diagnostic:
    """A monitor has no lines."""
    message = "the reading repeats an earlier one at this time, so it counts twice"
    return replace(repeat, span=span, message=message)


def missing_value_code(
    place: Place, name: str, value: float, codes: Sequence[float], reason: str
) -> Diagnostic:
    shown = number(value)
    message = f"`{name}` is {shown}, which {reason} and looks like a code for a missing value"
    hint = (
        f"add `recode {name} {{ {', '.join(map(number, codes))}: NA }}`; "
        f"if it was measured, add `recode {name} {{ {shown}: {shown} }}`"
    )
    return in_row("missing-value-code", place, message, hint)


def observed_code(place: Place, name: str, value: float) -> Diagnostic:
    hint = f"remove a reading that is missing; if it was measured, {_allow('outlier')}"
    return replace(missing_value_code(place, name, value, (), "is absurd in every state"), hint=hint)


def outlier(place: Place, name: str, value: float, lines: Sequence[int], is_cell: bool) -> Diagnostic:
    shown = ", ".join(map(str, lines[:MOST_LISTED])) + " and more" * (len(lines) > MOST_LISTED)
    code = str(float(value)).removesuffix(".0")  # every digit, or it would not match
    others = f" (see also line{'s' * (len(lines) > 1)} {shown})" * bool(lines)
    message = f"`{name}` is {number(value)}, far out in every state, so it may decide the answer{others}"
    remedy = f"add `recode {name} {{ {code}: NA }}`" if is_cell else "remove it"
    hint = f"correct it or its unit, or {remedy} if it is a code; if it is right, {_allow('outlier')}"
    return warning("outlier", place.span, place.says(message), hint)


def _name_sheet(sheet: str) -> str:
    return f'write `sheet "{sheet}"` at the end of the `data` line, or pass `--sheet` (in Python, `sheet=`)'


def several_sheets(span: Span, sheets: Sequence[str], time: str) -> Diagnostic:
    message = f"the sheets {_some(sheets, MOST_LISTED)} each have the column `{time}`, but only one is read"
    return error("which-sheet", span, message, f"{_name_sheet(sheets[0])}; to use all, put their rows on one")


def hidden_sheet(span: Span, sheet: str) -> Diagnostic:
    message = (
        f"no visible sheet has the time column, and the hidden sheet {quoted(sheet)} is read only by name"
    )
    return error("which-sheet", span, message, _name_sheet(sheet))


def unknown_sheet(span: Span, sheet: str, known: Sequence[str]) -> Diagnostic:
    message = f"the workbook has no sheet {quoted(sheet)}; its sheets are {_some(known, MOST_LISTED)}"
    return error("unknown-sheet", span, message, did_you_mean(sheet, known) or "name one of those")


def no_sheets(span: Span, sheet: str) -> Diagnostic:
    message = f"the data is not a workbook, so it has no sheet {quoted(sheet)}"
    return error("unknown-sheet", span, message, "name a workbook, or leave the sheet out")


def unsaved_formula(span: Span, header: str, count: int) -> Diagnostic:
    others = f", and in {count - 1:,} more" * (count > 1)
    message = f"the column {quoted(header)} has a formula with no saved value in this row{others}"
    hint = "open the workbook in a spreadsheet, recalculate and save it; or write values in place of formulas"
    return error("unsaved-formula", span, message, hint)


def binary_table(span: Span, kind: str, call: str) -> Diagnostic:
    hint = f"save it as CSV or xlsx, or pass it as a frame in Python: `model.run({call})`"
    return error("binary-table", span, f"the file is {kind}, which is not read directly", hint)


def damaged_archive(span: Span, reason: str) -> Diagnostic:
    message = f"the gzip file is damaged or cut short: {reason}"
    return error("unreadable-file", span, message, "fetch it or compress it again")
