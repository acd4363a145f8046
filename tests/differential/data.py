"""Hostile random data, and ways to keep clear of what Hadoop does not promise."""

import codecs
import re
from decimal import Decimal
from typing import NamedTuple

TEXT = [
    *(bytes([octet]) for octet in b"aabbcZ019 -.,:;|\\\"'\0\1\x7f"),
    *(char.encode() for char in "é日\ue000\ufeff\ufffd\U0001f600\x85\u2028"),
]
# Stray, cut short, overlong, a surrogate, and past U+10FFFF.
INVALID_UTF8 = [b"\x80", b"\xe9", b"\xfe", b"\xff", b"\xc3", b"\xe6\x97", b"\xf0\x9f\x98", b"\xc0\xaf"]
INVALID_UTF8 += [b"\xe0\x80\x80", b"\xed\xa0\x80", b"\xed\xb0", b"\xf4\x90\x80\x80"]
BYTES = TEXT + INVALID_UTF8
LINE_ENDS = [b"\n", b"\n", b"\r\n", b"\r"]
ONE_BYTE_SEPARATORS = ["\t", "\t", ",", ".", " ", "|", ":", "\\"]
SEPARATORS = [*ONE_BYTE_SEPARATORS, "::", "aba", "→", "\t\t", "\\t", ", "]
_ODD_NUMBERS = [b"", b"-", b".", b"-.", b"-0", b"+7", b" 5", b"1e3", b"abc", b"--1", b"0x10", b"1,000", b"1.2.3"]


def generate_word(random, atoms=BYTES, longest=4):
    return b"".join(random.choices(atoms, k=random.randint(0, longest)))


def generate_number(random):
    def generate_digits(lengths):
        return bytes(random.choices(b"0011259", k=random.choice(lengths)))

    if random.random() < 0.15:
        return random.choice(_ODD_NUMBERS)
    fraction = random.choice([b"", b"." + generate_digits([0, 1, 2, 30])])
    tail = random.choice([b"", b"", b"", b"kg", b"\xff"])
    return random.choice([b"", b"-"]) + generate_digits([0, 1, 1, 2, 3, 20, 126, 300]) + fraction + tail


def generate_records(random, field, separators, count=60, most_fields=5):
    """Lines without their ends, of fields that often repeat."""
    pool = [field() for _ in range(random.choice([4, 12, 100]))]
    return [
        b"".join(
            random.choice(separators) * (at > 0) + random.choice(pool) for at in range(random.randint(0, most_fields))
        )
        for _ in range(count)
    ]


def generate_text_file(random, lines, ends=LINE_ENDS):
    data = b"".join(line + random.choice(ends) for line in lines[:-1])
    data += b"".join(line + random.choice([b"", *ends]) for line in lines[-1:])
    data = random.choice([b"", b"", codecs.BOM_UTF8]) + data
    # mapmill would take the file for UTF-16.
    return b" " + data if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else data


def extract_key(line, separator, fields):
    return separator.join(line.split(separator)[:fields])


class KeySpec(NamedTuple):
    field: int = 1
    char: int = 0
    end_field: int = 0
    end_char: int = 0
    flags: str = ""

    @classmethod
    def random(cls, random, flags=("",)):
        field = random.choice([1, 1, 2, 2, 3])
        end_field = random.choice([0, field, field, field, field + 1, 1])
        chars = random.choices([0, 0, 0, 1, 2, 3, 7], k=2)
        return cls(field, chars[0], end_field, end_field and chars[1], random.choice(flags))

    def format_flags(self, random):
        start, end = (f"{field}.{char}" if char else str(field) for field, char in (self[:2], self[2:4]))
        at = random.randint(0, len(self.flags)) if self.end_field else len(self.flags)
        rest = f",{end}{self.flags[at:]}" if self.end_field else ""
        return f"-k{random.choice(['', '', ' '])}{start}{self.flags[:at]}{rest}"

    def format_range(self, key, separator):
        """None if it starts past the key."""
        fields = key.split(separator)

        def start_of(field):
            return sum(len(text) + len(separator) for text in fields[: field - 1])

        start, end = start_of(self.field) + max(0, self.char - 1), None
        if self.end_field:
            end = start_of(self.end_field) + self.end_char if self.end_char else start_of(self.end_field + 1) - 1
        return key[start:end] if start < len(key) else None


def has_total_order(key, other, specs, separator):
    """Whether Hadoop promises which comes first. It does not say which: that is for the engines to show."""
    for spec in specs:
        first, second = (spec.format_range(text, separator) for text in (key, other))
        if first == second:
            # After two missing or empty ranges, Hadoop may skip the later specs.
            if not first:
                return False
        elif first is None or second is None or "n" not in spec.flags:
            return True
        else:
            return _parse_value(first) != _parse_value(second)
    return False


def _parse_value(text):
    digits = re.match(rb"-?\d*\.?\d*", text)[0].decode()
    return Decimal(digits) if digits.strip("-.") else 0
