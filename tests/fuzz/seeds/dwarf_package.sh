#!/bin/sh
# An index of one unit in each version, followed by that unit, its string offsets and a string.
/usr/bin/python3 - "$1" <<'END'
import struct, sys
for version in (2, 5):
    index = struct.pack("<4I2Q2I9I", version, 3, 1, 2, 6, 0, 1, 0, 1, 3, 6, 76, 0, 88, 12, 4, 12)
    unit = struct.pack("<IHHI", 8, max(version, 4), 0, 0)
    open(f"{sys.argv[1]}/{version}", "wb").write(index + unit + struct.pack("<3I", 8, 5, 100) + b"f\0")
END
