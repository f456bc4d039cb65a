"""The names that a C++ file declares and uses. It reads the core's own plain style, not all of C++."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

_COMMENT_OR_LITERAL = re.compile(r"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|(?<!\w)'(?:\\.|[^'\\\n])'""", re.DOTALL)
_DIRECTIVE = re.compile(r"^[ \t]*#(?:.*\\\n)*.*", re.MULTILINE)
_TOKEN = re.compile(r"\w+|::|->|\S")
_NOT_NAMES = {"operator", "final", "static_assert", "decltype", "requires", "alignas", "__attribute__"}


@dataclass
class Scan:
    """A name in `public` has the namespace that it lies in, unless that is sartor. A member stands for its class."""

    public: set[str]
    words: Counter[str]  # every identifier, and each pair that :: joins


def includes_of(text: str) -> list[str]:
    return re.findall(r'^[ \t]*#[ \t]*include[ \t]*[<"](.+?)[>"]', text, re.MULTILINE)


def scan(text: str) -> Scan:
    tokens = _TOKEN.findall(_DIRECTIVE.sub("", _COMMENT_OR_LITERAL.sub(" ", text)))
    joined = ["".join(tokens[k - 1 : k + 2]) for k, token in enumerate(tokens) if token == "::"]
    public = {
        "".join(f"{space}::" for space in spaces if space != "sartor") + name
        for spaces, statement in _statements(tokens)
        if "" not in spaces and statement[0] not in ("static", "using")
        for name in _declared(statement)
    }
    return Scan(public, Counter([*filter(str.isidentifier, tokens), *joined]))


def _statements(tokens: list[str]) -> Iterator[tuple[list[str], list[str]]]:
    """Each statement at namespace scope, with what its brackets hold left out, and the namespaces around it."""
    spaces: list[list[str]] = []
    statement: list[str] = []
    depth = 0
    for token, after in pairwise([*tokens, ""]):
        if depth == 0 and token == "{" and statement[:1] in (["namespace"], ["extern"]):
            spaces.append(statement[1::2] or [""] * (statement[0] == "namespace"))
            statement = []
        elif depth == 0 and token == "}":
            spaces.pop()
        else:
            if depth == 0:
                statement.append(token)
            depth += (token in "([{") - (token in ")]}")
            if depth == 0 and (token == ";" or (token == "}" and after not in (*";,({.",))):
                yield [name for space in spaces for name in space], statement
                statement = []


def _declared(statement: list[str]) -> Iterator[str]:
    angles, in_value = 0, False
    for place, (token, after) in enumerate(pairwise(statement)):
        if in_value:
            in_value = token != ","
        elif token in "<>":
            angles += 1 if token == "<" else -1
        elif angles == 0 and token.isidentifier() and token not in _NOT_NAMES and after in (*"([{=;:", "final"):
            owner = place
            while owner >= 2 and statement[owner - 1] in ("::", "~"):
                owner -= 1 + (statement[owner - 1] == "::")
            yield statement[owner]
            if after in "(:":
                return
            in_value = after == "="
