"""Writes pprof files with any names and stacks, for tests that need more than a program gives."""

import gzip


def varint(number):
    number &= (1 << 64) - 1
    out = bytearray()
    while number > 127:
        out.append(number & 127 | 128)
        number >>= 7
    return bytes(out) + bytes([number])


def field(tag, value):
    if isinstance(value, int):
        return varint(tag << 3) + varint(value)
    return varint(tag << 3 | 2) + varint(len(value)) + value


def write_cpu_profile(path, samples, period=1_000_000):
    """`samples` maps tuples of function names, root first, to how many samples each had."""
    strings = ["", "samples", "count", "cpu", "nanoseconds"]
    cpu_type = field(1, 3) + field(2, 4)
    parts = [field(1, field(1, 1) + field(2, 2)), field(1, cpu_type), field(11, cpu_type),
             field(12, period)]
    ids = {}
    for name in dict.fromkeys(name for stack in samples for name in stack):
        number = len(ids) + 1
        ids[name] = varint(number)
        parts.append(field(5, field(1, number) + field(2, len(strings))))
        parts.append(field(4, field(1, number) + field(4, field(1, number))))
        strings.append(name)
    for stack, count in samples.items():
        locations = b"".join([ids[name] for name in reversed(stack)])
        parts.append(field(2, field(1, locations) + field(2, varint(count) + varint(count * period))))
    parts += [field(6, text.encode()) for text in strings]
    path.write_bytes(gzip.compress(b"".join(parts), 1))
