"""What a column's stored values mean.

Dates, times, decimals and UUIDs become the text that a CSV file would hold for them.
"""

import struct
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from enum import IntEnum
from functools import partial
from typing import Any
from uuid import UUID

from sluicegate.evals.datasets.parquet.binary import ParquetError, Struct

_JULIAN_1970 = 2_440_588
_LONGEST_DECIMAL = 1000


class Physical(IntEnum):
    BOOLEAN = 0
    INT32 = 1
    INT64 = 2
    INT96 = 3
    FLOAT = 4
    DOUBLE = 5
    BYTE_ARRAY = 6
    FIXED_LEN_BYTE_ARRAY = 7


_SIZES = {
    Physical.INT32: 4,
    Physical.INT64: 8,
    Physical.INT96: 12,
    Physical.FLOAT: 4,
    Physical.DOUBLE: 8,
}
# A column's meaning is given twice over: as a logical type, and as the older converted type.
_LOGICAL = {
    1: "text",
    2: "map",
    3: "list",
    4: "text",
    5: "decimal",
    6: "date",
    7: "time",
    8: "timestamp",
    12: "text",
    14: "uuid",
    15: "float16",
}
_CONVERTED = {
    **dict.fromkeys((0, 4, 19), "text"),
    **dict.fromkeys((1, 2), "map"),
    3: "list",
    5: "decimal",
    6: "date",
    **dict.fromkeys((7, 8), "time"),
    **dict.fromkeys((9, 10), "timestamp"),
    **dict.fromkeys((11, 12, 13, 14), "unsigned"),
}


@dataclass(frozen=True)
class ValueType:
    physical: Physical
    size: int
    """The bytes that a value takes, or 0 where that varies or is less than one."""
    convert: Callable[[Any], Any]


def annotation(element: Struct) -> tuple[str | None, Struct]:
    """Name what a `SchemaElement` stands for, with its logical type's parameters if it has any."""
    logical = element.get(10, Struct, Struct({}))
    for number in logical.fields:
        details = logical.get(number, Struct)
        if number == 10 and not details.get(2, bool):  # an integer, and whether it has a sign
            return "unsigned", details
        return _LOGICAL.get(number), details
    return _CONVERTED.get(element.get(6, int, -1)), Struct({})


def value_type(element: Struct) -> ValueType:
    """Describe the column of a `SchemaElement` that has no children."""
    physical = Physical(element.count(1))
    fixed = physical == Physical.FIXED_LEN_BYTE_ARRAY
    size = element.count(2) if fixed else _SIZES.get(physical, 0)
    if fixed and not size:
        raise ParquetError("a column's values have no length")
    return ValueType(physical, size, _converter(element, physical, size))


def _converter(element: Struct, physical: Physical, size: int) -> Callable[[Any], Any]:
    meaning, details = annotation(element)
    integer = physical in (Physical.INT32, Physical.INT64)
    binary = physical in (Physical.BYTE_ARRAY, Physical.FIXED_LEN_BYTE_ARRAY)
    match meaning:
        case "text" if binary:
            return bytes.decode
        case "uuid" if binary:
            return lambda value: str(UUID(bytes=value))
        case "float16" if binary:
            return lambda value: struct.unpack("<e", value)[0]
        case "unsigned" if integer:
            return lambda value: value % (1 << size * 8)
        case "decimal" if integer or binary:
            return partial(_decimal, scale=details.count(1, element.count(7, 0)))
        case "date" if integer:
            return _date
        case "time" | "timestamp" if integer:
            in_milliseconds = element.get(6, int, -1) in (7, 9)
            units = details.get(2, Struct, Struct({1 if in_milliseconds else 2: None})).fields
            digits = 3 if 1 in units else 6 if 2 in units else 9
            zone = "+00:00" if details.get(1, bool, True) else ""
            return partial(_moment, digits=digits, zone=zone, dated=meaning == "timestamp")
    return _int96 if physical == Physical.INT96 else lambda value: value


def _decimal(value: int | bytes, scale: int) -> str:
    if scale > _LONGEST_DECIMAL:
        raise ParquetError("a decimal has too many digits")
    number = value if isinstance(value, int) else int.from_bytes(value, signed=True)
    return f"{Decimal(f'{number}e-{scale}'):f}"


def _date(days: int) -> str | int:
    try:
        return (date(1970, 1, 1) + timedelta(days)).isoformat()
    except OverflowError:  # as for a database's "infinity"
        return days


def _moment(ticks: int, *, digits: int, zone: str = "", dated: bool = True) -> str | int:
    seconds, fraction = divmod(ticks, 10**digits)
    try:
        moment = datetime(1970, 1, 1) + timedelta(seconds=seconds)
    except OverflowError:
        return ticks
    whole = moment.isoformat() if dated else moment.time().isoformat()
    return whole + (f".{fraction:0{digits}}" if fraction else "") + zone


def _int96(value: bytes) -> str | int:
    """Spark's and Impala's timestamp."""
    nanoseconds, day = struct.unpack("<qi", value)
    return _moment((day - _JULIAN_1970) * 86_400 * 10**9 + nanoseconds, digits=9)
