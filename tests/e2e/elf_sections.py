"""Changes the sections of a 64-bit ELF file in ways that binutils does not offer."""

import struct
import zlib

HEADER = struct.Struct("<IIQQQQIIQQ")
SHF_COMPRESSED = 0x800


def headers(image):
    """Maps each section's name to the place of its header and the header's fields."""
    table, = struct.unpack_from("<Q", image, 0x28)
    count, names = struct.unpack_from("<HH", image, 0x3C)
    places = range(table, table + count * HEADER.size, HEADER.size)
    fields = [list(HEADER.unpack_from(image, place)) for place in places]
    strings = image[fields[names][4]:][:fields[names][5]]
    return {strings[one[0]:].split(b"\0")[0].decode(): (place, one)
            for place, one in zip(places, fields)}


def zstd_frame(data):
    """A frame of raw blocks."""
    blocks = [data[at:at + 0x10000] for at in range(0, len(data), 0x10000)]
    return struct.pack("<IBI", 0xFD2FB528, 0xA0, len(data)) + b"".join(
        (len(block) << 3 | (i == len(blocks) - 1)).to_bytes(3, "little") + block
        for i, block in enumerate(blocks))


def compress(path, method, wanted, damaged=None):
    """Compresses the sections whose names `wanted` accepts, and returns those names."""
    image = bytearray(path.read_bytes())
    chosen = {name: found for name, found in headers(image).items() if wanted(name)}
    for name, (place, fields) in chosen.items():
        data = bytes(image[fields[4]:][:fields[5]])
        number, packed = (1, zlib.compress(data)) if method == "zlib" else (2, zstd_frame(data))
        packed = struct.pack("<IIQQ", number, 0, len(data) + (name == damaged), fields[8]) + packed
        image += bytes(-len(image) % 8)
        fields[2] |= SHF_COMPRESSED
        fields[4], fields[5], fields[8] = len(image), len(packed), 8
        HEADER.pack_into(image, place, *fields)
        image += packed
    path.write_bytes(image)
    return set(chosen)


def code_addresses(path):
    _, fields = headers(path.read_bytes())[".text"]
    return range(fields[3], fields[3] + fields[5])
