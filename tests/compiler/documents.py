"""Seeded JSON texts, valid and damaged, in every style that `json.loads` takes."""

import random

KEYS = ["a", "b", "id", "", "é", "a longer key than most", "\\u0061", "\\u00e9", "a\\n"]
_PIECES = [*"abc xyz09/:,[]{}'\x7f", "é", "Ж", "€", "😀", "thirty-three bytes with no escape"]
_PIECES += [f"\\{each}" for each in '"\\/bfnrt']
_PIECES += ["\\u0000", "\\u0041", "\\u00E9", "\\u20ac", "\\uffff", "\\ud83d\\uDE00"]
_NUMBERS = "0 -0 -0.0 0e0 1E+2 1e-400 -1e999 5e-324 9007199254740993.0 9223372036854775807".split()
_NAMES = "null true false NaN Infinity -Infinity".split()
_DAMAGE = [*'"\\,:[]{}-+.eE019 \t\n\r\f\v\0\x1fuNIntf\ufeff\xa0٣', "\\u12", "\\ud800", "\\udc00"]
_DAMAGE += ["nan", "-NaN", "inf", "9" * 20, "//", ",]", ",}"]


def valid(r: random.Random, depth: int = 3) -> str:
    def spaced(text):
        return r.choice(["", "", " ", "\n\t ", "\r"]) + text + r.choice(["", "", "", " "])

    kind = r.randrange(depth > 2 and 3, 6 if depth else 3)
    count = r.choice([0, 1, 2, 3, 5, 20 if depth == 1 else 4])
    if kind == 0:
        return spaced(r.choice(_NAMES + _NUMBERS))
    if kind == 1:
        return spaced(_number(r))
    if kind == 2:
        return spaced('"' + "".join(r.choices(_PIECES, k=count)) + '"')
    if kind == 3:
        return spaced(
            "[" + (",".join(valid(r, depth - 1) for _ in range(count)) or spaced("")) + "]"
        )
    keys = (r.choice(KEYS) if r.randrange(count) < 4 else r.randrange(30) for _ in range(count))
    members = (spaced(f'"{key}"') + ":" + valid(r, depth - 1) for key in keys)
    return spaced("{" + (",".join(members) or spaced("")) + "}")


def _number(r: random.Random) -> str:
    whole = r.choice(["", "-"]) + str(r.randrange(10 ** r.randint(1, 18)))
    fraction = "." + "".join(r.choices("0123456789", k=r.choice([1, 2, 7, 17, 32, 70])))
    exponent = r.choice("eE") + r.choice(["", "+", "-"]) + str(r.randrange(330)).zfill(2)
    return whole + fraction * (r.random() < 0.4) + exponent * (r.random() < 0.2)


def damaged(r: random.Random) -> str:
    """A few of them are still valid."""
    text = valid(r, r.randrange(4))
    at = r.randrange(len(text) + 1)
    if r.random() < 0.15:
        return text[:at]
    return (
        text[:at]
        + r.choice(["", r.choice(_DAMAGE), r.choice(_DAMAGE)])
        + text[at + r.randrange(2) :]
    )
