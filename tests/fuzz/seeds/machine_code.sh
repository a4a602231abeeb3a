#!/bin/sh
# AArch64's sequences: a PLT entry, veneers, a call without a PLT and the signal trampoline.
set -eu
cd "$1"
seed() {
    echo ".quad 0x400000; $2" | llvm-mc --triple=aarch64 --mattr=+v8.5a --filetype=obj -o seed.o
    llvm-objcopy -O binary -j .text seed.o "$1"
    rm seed.o
}
seed plt 'bti c; adrp x16, 4096; ldr x17, [x16, 8]; add x16, x16, 8; autia1716; br x17'
seed near 'adrp x16, 4096; add x16, x16, 8; br x16'
seed relative 'ldr x16, 16; adr x17, 0; add x16, x16, x17; br x16; .quad 64'
seed absolute 'movz x16, 1; movk x16, 2, lsl 16; movk x16, 3, lsl 32; movk x16, 4, lsl 48; br x16'
seed call 'cbz x0, 20; adrp x1, 4096; ldp x19, x20, [sp], 16; ldr x1, [x1, 8]; mov x16, x1; blraaz x16'
seed trampoline 'mov x8, 139; svc 0'
