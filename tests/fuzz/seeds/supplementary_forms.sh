#!/bin/sh
# One unit, and an abbreviation with DW_FORM_ref_sup4 and an implicit constant.
/usr/bin/python3 - "$1/seed" <<'END'
import struct, sys
unit = struct.pack("<IHBBI", 8, 5, 1, 8, 0)
table = bytes([1, 0x1D, 0, 0x31, 0x1C, 0x58, 0x21, 1, 0, 0, 0])
open(sys.argv[1], "wb").write(bytes([1 + len(unit)]) + unit + table)
END
