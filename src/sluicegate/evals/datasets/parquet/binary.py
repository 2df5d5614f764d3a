"""Parquet's smallest parts: exact reads, variable-length integers and Thrift's compact structs."""

from dataclasses import dataclass
from typing import BinaryIO, TypeVar

T = TypeVar("T")

_TRUE, _FALSE, _BYTE, _I16, _I32, _I64, _DOUBLE, _BINARY, _LIST, _SET = range(1, 11)
_STRUCT = 12


class ParquetError(Exception):
    """The file breaks the format, or uses a part of it that is not read here."""


def take(stream: BinaryIO, size: int) -> bytes:
    """Read exactly `size` bytes."""
    if not 0 <= size < 1 << 31 or len(data := stream.read(size)) != size:
        raise ParquetError("a length runs past the end of the data")
    return data


def unsigned(stream: BinaryIO, size: int) -> int:
    """Read a little-endian integer of `size` bytes."""
    return int.from_bytes(take(stream, size), "little")


def varint(stream: BinaryIO) -> int:
    """Read an unsigned integer that takes seven bits from each byte."""
    number = 0
    for shift in range(0, 70, 7):
        byte = take(stream, 1)[0]
        number |= (byte & 0x7F) << shift
        if byte < 0x80:
            return number
    raise ParquetError("an integer does not end")


def zigzag(stream: BinaryIO) -> int:
    """Read a varint whose lowest bit is its sign."""
    number = varint(stream)
    return (number >> 1) ^ -(number & 1)


@dataclass(frozen=True)
class Struct:
    """A Thrift struct. Its fields go by their numbers in the specification's `parquet.thrift`."""

    fields: dict[int, object]

    def get(self, number: int, kind: type[T], default: T | None = None) -> T:
        """Return a field, which is required unless it has a default."""
        value = self.fields.get(number, default)
        if not isinstance(value, kind):
            raise ParquetError("the metadata lacks a field")
        return value

    def count(self, number: int, default: int | None = None) -> int:
        """Return a size, offset or count."""
        value = self.get(number, int, default)
        if not 0 <= value < 1 << 63:
            raise ParquetError("the metadata holds an impossible size")
        return value

    def structs(self, number: int) -> list["Struct"]:
        """Return a list of structs."""
        items = self.get(number, list)
        if not all(isinstance(item, Struct) for item in items):
            raise ParquetError("the metadata holds a list of the wrong kind")
        return items


def read_struct(stream: BinaryIO) -> Struct:
    """Read a struct in Thrift's compact protocol."""
    fields: dict[int, object] = {}
    number = 0
    while header := unsigned(stream, 1):
        step, kind = divmod(header, 16)
        number = number + step if step else zigzag(stream)
        fields[number] = kind == _TRUE if kind in (_TRUE, _FALSE) else _value(stream, kind)
    return Struct(fields)


def _value(stream: BinaryIO, kind: int) -> object:
    if kind in (_I16, _I32, _I64):
        return zigzag(stream)
    if kind in (_TRUE, _FALSE, _BYTE):
        return unsigned(stream, 1)
    if kind in (_DOUBLE, _BINARY):  # no field that is used here is a double
        return take(stream, 8 if kind == _DOUBLE else varint(stream))
    if kind in (_LIST, _SET):
        size, item = divmod(unsigned(stream, 1), 16)
        return [_value(stream, item) for _ in range(varint(stream) if size == 15 else size)]
    if kind == _STRUCT:
        return read_struct(stream)
    raise ParquetError("the metadata cannot be parsed")
