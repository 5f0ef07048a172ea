"""TensorBoard event files made byte by byte, for what the real writers cannot be made to write."""

import struct

TIME = 1767225600.5
# For each dtype: TensorFlow's number for it, its letter in `struct`, and the field of its list.
DTYPES = {
    "float": (1, "f", 5),
    "double": (2, "d", 6),
    "half": (19, "e", 13),
    "bfloat16": (14, "f", 13),
    "int8": (6, "b", 7),
    "int16": (5, "h", 7),
    "int32": (3, "i", 7),
    "int64": (9, "q", 10),
    "uint8": (4, "B", 7),
    "uint16": (17, "H", 7),
    "uint32": (22, "I", 16),
    "uint64": (23, "Q", 17),
}


def _remainder(crc):
    for _ in range(8):
        crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return crc


_TABLE = [_remainder(byte) for byte in range(256)]


def checksum(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc = _TABLE[(crc ^ byte) & 0xFF] ^ crc >> 8
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def record(payload):
    length = struct.pack("<Q", len(payload))
    return length + checksum(length) + payload + checksum(payload)


def varint(number):
    number &= 2**64 - 1
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def field(number, content):
    if isinstance(content, int):
        return varint(number << 3) + varint(content)
    data = content.encode() if isinstance(content, str) else content
    return varint(number << 3 | 2) + varint(len(data)) + data


def _stamp(step, time):
    return b"\x09" + struct.pack("<d", time) + (field(2, step) if step else b"")


def file_start(time=TIME):
    return _stamp(0, time) + field(3, "brain.Event:2")


def purge(step):
    return _stamp(step, TIME) + field(7, field(1, 1))


def event(step, *values):
    return _stamp(step, TIME) + field(5, b"".join(field(1, value) for value in values))


def simple(tag, number):
    return field(1, tag) + b"\x15" + struct.pack("<f", number)


def image(tag, data):
    return field(1, tag) + field(4, field(4, data))


def tensor(tag, dtype, number, *, raw=False, shape=(), plugin="scalars"):
    code, letter, list_field = DTYPES[dtype]
    data = struct.pack(f"<{letter}", number)[2 if dtype == "bfloat16" else 0 :]
    if not raw and list_field > 6:
        data = varint(int.from_bytes(data, "little") if list_field == 13 else number)
    dimensions = b"".join(field(2, field(1, size)) for size in shape)
    content = field(1, code) + field(2, dimensions) + field(4 if raw else list_field, data)
    return field(1, tag) + field(8, content) + (field(9, field(1, field(1, plugin))) if plugin else b"")


def event_file(*events, time=TIME):
    return b"".join(map(record, [file_start(time), *events]))


def curve(tag, points):
    return [event(step, simple(tag, number)) for step, number in points]
