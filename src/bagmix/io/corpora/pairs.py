"""LDA-C and svmlight: a document a line, as one number and then id:count pairs.

scikit-learn's svmlight reader refuses unsorted or repeated ids and names no line, so LDA-C's reader serves both.
"""

import re
from array import array

import numpy as np
from scipy import sparse

from bagmix.io.corpora.checks import MAX_WORDS, NUMBER, BadLine, Lines, check_count_values, check_ids, quoted

_LEAD = re.compile(NUMBER)
_SKLEARN_HEADER = re.compile(r"#\s*Column\s+indices\s+are\s+(zero|one)-based")
_PAIR = rf"-?[0-9]+:(?:{NUMBER}|[+-]?(?i:nan|inf))"
_PAIRS = re.compile(rf"(?:{_PAIR}(?: |$))*+")


def read_pairs(
    lines: Lines, format: str | None, n_words: int | None, first_id: int | None
) -> tuple[sparse.csr_matrix, list[str] | None, int | None]:
    """The counts, the labels if the file is svmlight, and the id of the word in column 0.

    That id is None if the file leaves it open. The columns are then the ids as written, so there may be one too many.
    """
    leads: list[str] = []
    numbers, lengths, values = array("q"), array("q"), array("d")
    first_blank = None
    for number, text in lines:
        if not text:
            first_blank = first_blank or number
        elif header := _SKLEARN_HEADER.fullmatch(text):
            format = format or "svmlight"
            first_id = int(header[1] == "one") if first_id is None else first_id
        elif fields := text.partition("#")[0].split():
            pairs = _checked_pairs(number, fields)
            leads.append(fields[0])
            numbers.append(number)
            lengths.append(pairs.count(":"))
            values.extend(map(float, pairs.replace(":", " ").split()))
    if not leads:
        raise ValueError("holds no documents")

    wrong = [row for row, lead in enumerate(leads) if float(lead) != lengths[row]]
    labelled = format == "svmlight" or (format is None and _leads_are_labels(leads, wrong))
    if not labelled and wrong:
        row = wrong[0]
        hint = "" if format else "; if this is svmlight and not LDA-C, end the file's name with .svm"
        raise BadLine(numbers[row], f"starts with {quoted(leads[row])} but has {lengths[row]} id:count pairs{hint}")
    if not labelled and first_blank and first_blank < numbers[-1]:
        raise BadLine(first_blank, "is blank; LDA-C writes an empty document as 0")

    ids, counts = np.array(values).reshape(-1, 2).T
    line_numbers = np.repeat(numbers, lengths)
    check_count_values(counts, line_numbers)
    size = n_words or MAX_WORDS
    if not labelled or (first_id is None and ((ids <= 0) | (ids > size)).any()):
        first_id = 0
    if first_id is not None:
        check_ids(ids, line_numbers, "word", first_id, size, "the vocabulary's" if n_words else "the limit of")
    columns = (ids - (first_id or 0)).astype(np.int32)
    shape = len(leads), int(columns.max(initial=-1)) + 1
    matrix = sparse.csr_matrix((counts.copy(), columns, np.append(0, np.cumsum(lengths))), shape)
    return matrix, list(map(_label, leads)) if labelled else None, first_id


def _checked_pairs(number: int, fields: list[str]) -> str:
    if not _LEAD.fullmatch(fields[0]):
        raise BadLine(number, f"must start with its number of words or a numeric label, not {quoted(fields[0])}")
    has_query = len(fields) > 1 and fields[1].startswith("qid:")
    pairs = " ".join(fields[1 + has_query :])
    if not _PAIRS.fullmatch(pairs):
        bad = next(pair for pair in pairs.split() if not _PAIRS.fullmatch(pair))
        raise BadLine(number, f"{quoted(bad)} is not an id:count pair")
    return pairs


def _leads_are_labels(leads: list[str], wrong: list[int]) -> bool:
    """Whether the lines' first numbers are svmlight's labels, and not LDA-C's numbers of pairs.

    `wrong` lists the lines whose first number is not their number of pairs. In doubt the answer is no, so that a
    damaged LDA-C file is refused and not taken for labelled.
    """
    if 2 * len(wrong) < len(leads):
        return False
    if any(not leads[row].isdigit() or leads[row] == "0" for row in wrong):
        return True
    classes_repeat = len(set(leads)) <= 0.75 * len(leads)
    return classes_repeat and 2 * len(wrong) > len(leads)


def _label(text: str) -> str:
    """One spelling for 1, +1 and 1.0."""
    return repr(float(text) + 0.0).removesuffix(".0")
