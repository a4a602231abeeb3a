#!/bin/sh
# A small library with Go's build id, in each form of compression, and with MiniDebugInfo.
set -eu
cd "$1"
part=abcdefghijklmnopqrs_
gcc -g -Os -shared -nostdlib -Wl,-n,--no-warn-rwx-segments -x c - -o plain <<END
int f(int x) { return x + 1; }
asm(".pushsection .note.go.buildid,\"a\",@note; .balign 4; .long 4, 83, 4; .ascii \"Go\"; .short 0;"
    ".asciz \"$part/$part/$part/$part\"; .popsection");
END
for method in zlib zlib-gnu zstd; do
    objcopy "--compress-debug-sections=$method" plain "$method"
done
/usr/bin/python3 -c 'import lzma; open("xz", "wb").write(lzma.compress(open("plain", "rb").read()))'
objcopy --strip-all --add-gnu-debuglink=plain --add-section .gnu_debugdata=xz plain mini
rm xz
# An AArch64 library with a PLT.
echo 'void g(void); void f(void) { g(); }' |
    clang --target=aarch64-linux-gnu -O2 -shared -nostdlib -fuse-ld=lld -Wl,-n -x c - -o aarch64
