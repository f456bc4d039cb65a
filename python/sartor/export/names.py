"""Turns the user's text into names and literals that are safe in C, in C++, on a command line and as a path."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence

_LONGEST = 60


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_KEYWORDS_AND_MACROS = _set("""
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t class compl
    concept const consteval constexpr constinit const_cast continue co_await co_return co_yield decltype default delete
    do double dynamic_cast else enum explicit export extern false float for friend goto if inline int long mutable
    namespace new noexcept not not_eq nullptr operator or or_eq private protected public register reinterpret_cast
    requires restrict return short signed sizeof static static_assert static_cast struct switch template this
    thread_local throw true try typedef typeid typename typeof typeof_unqual union unsigned using virtual void volatile
    wchar_t while xor xor_eq
    I EOF NAN NULL INFINITY NDEBUG complex imaginary noreturn errno stdin stdout stderr math_errhandling linux unix i386
    sartor Eigen sartor_matrix sartor_vector sartor_report report
""")
_OPTIONS = _set("out tol threads verbose help starts seed initial")
_DEVICES = re.compile(r"con|prn|aux|nul|(com|lpt)\d", re.IGNORECASE)  # Windows has no files of these names
# A library of such a name would hide a standard header or library, or one of CMake's own targets or files.
_TAKEN_PROJECT_NAMES = _set("""
    assert complex ctype errno fenv float inttypes iso646 limits locale math setjmp signal stdalign stdarg stdatomic
    stdbool stddef stdint stdio stdlib stdnoreturn string strings tgmath threads time uchar wchar wctype alloca endian
    features fcntl malloc memory pthread sched unistd c m all all_build clean depend edit_cache help install package
    package_source preinstall rebuild_cache run_tests test zero_check cmakefiles makefile sartor
""")


def check_project_name(name: object) -> None:
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)*", name):
        raise ValueError(f"name is {name!r}, but it must be a letter and then letters, digits or single underscores")
    if len(name) > _LONGEST:
        raise ValueError(f"name has {len(name)} characters, and the limit is {_LONGEST}")
    if name.lower() in _TAKEN_PROJECT_NAMES or _DEVICES.fullmatch(name):
        raise ValueError(f"the name {name!r} belongs to C, CMake, the system or sartor: choose another")


def options(labels: Sequence[str]) -> list[str]:
    return _distinct(labels, [word + "_" * (word in _OPTIONS) for word in map(_word, labels)])


def file_stems(labels: Sequence[str]) -> list[str]:
    """Distinct also where a file system ignores case."""
    words = [word + "_" * bool(_DEVICES.fullmatch(word)) for word in map(_word, labels)]
    return _distinct(labels, words, lambda word: unicodedata.normalize("NFKC", word).casefold())


def identifiers(labels: Sequence[str]) -> list[str]:
    return _distinct(labels, [_identifier(label) for label in labels])


def _word(label: str) -> str:
    return re.sub(r"\W+", "_", label).strip("_")[:_LONGEST] or "unnamed"


def _identifier(label: str) -> str:
    def spelt(letter: re.Match[str]) -> str:
        return unicodedata.name(letter[0], "x").split()[-1].lower().replace("lamda", "lambda")

    plain = re.sub(r"[^\x00-\x7f]", spelt, _word(re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", label))))
    word = _word(re.sub(r"[\W_]+", "_", plain))
    is_taken = word in _KEYWORDS_AND_MACROS or re.fullmatch(r"[A-Z][A-Z0-9]*(_[A-Z0-9]+)+", word)
    return "n" * word[0].isdigit() + word + "_" * bool(is_taken)


def _distinct(labels: Sequence[str], words: list[str], key: Callable[[str], str] = str) -> list[str]:
    """Numbers the repeats. A label that needed no change has the first claim to its word."""
    chosen, taken = list(words), set()
    wanted, counts = set(map(key, words)), dict.fromkeys(map(key, words), 1)
    for place in sorted(range(len(words)), key=lambda place: words[place] != labels[place]):
        word = words[place]
        while key(chosen[place]) in taken or (chosen[place] != word and key(chosen[place]) in wanted):
            counts[key(word)] += 1
            chosen[place] = f"{word.rstrip('_')}_{counts[key(word)]}"
        taken.add(key(chosen[place]))
    return chosen


def string_literal(text: str) -> str:
    data = text.encode("utf-8", "replace")
    return '"' + "".join(chr(c) if 32 <= c < 127 and c not in b'"\\?' else f"\\{c:03o}" for c in data) + '"'


def number_literal(value: float) -> str:
    value = float(value)
    if math.isfinite(value):
        return repr(value).removesuffix(".0") if abs(value) < 2**31 and repr(value) != "-0.0" else repr(value)
    return "kMissing" if math.isnan(value) else "-" * (value < 0) + "kInfinity"


def listed(items: Iterable[object]) -> str:
    return "{" + ", ".join(map(str, items)) + "}"
