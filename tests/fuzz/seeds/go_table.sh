#!/bin/sh
# A table of two functions, the second a closure of the first.
/usr/bin/python3 - "$1/seed" <<'END'
import struct, sys
names, sizes = b"f\0f.func1\0".ljust(16, b"\0"), bytes([0, 2, 4, 16, 12, 0, 0, 0])
header = struct.pack("<II8Q", 0xFFFFFFF0, 0x08010000, 2, 0, 0x1000, 72, 0, 0, 88, 96)
index = struct.pack("<6I", 0, 24, 16, 64, 32, 0)
records = b"".join(struct.pack("<10I", 0, name, 0, 0, 1, 0, 0, 0, 0, 0) for name in (0, 2))
open(sys.argv[1], "wb").write(header + names + sizes + index + records)
END
