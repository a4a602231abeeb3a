/* For AArch64. The section .far is linked out of a branch's reach, so calls need veneers. Nothing
 * runs: the test makes up stacks from the disassembly. */
#define KEPT __attribute__((noinline))
#define FAR __attribute__((noinline, section(".far")))
#define WORK() __asm__ volatile("nop")

void part_spin(long turns);
int counter;

KEPT void near_leaf(void)
{
    WORK();
}

FAR void far_jumps_back(void)
{
    WORK();
    near_leaf();
}

KEPT void near_jumps_far(void)
{
    WORK();
    far_jumps_back();
}

FAR void far_jumps_to_import(void)
{
    part_spin(5);
}

KEPT void counts(void)
{
    __atomic_fetch_add(&counter, 1, __ATOMIC_SEQ_CST);
    WORK();
}

/* It stands in for libgcc's. */
KEPT int __aarch64_ldadd4_acq_rel(int amount, int *place)
{
    return *(volatile int *)place += amount;
}

/* Erratum 843419 of the Cortex-A53 needs an ADRP in a page's last two words, and then these. */
__asm__(".pushsection .text.erratum, \"ax\"; .balign 4096; .globl meets_erratum;"
        ".type meets_erratum, @function; meets_erratum: .rept 1022; nop; .endr;"
        "adrp x0, .Lfar; ldr x1, [x2]; ldr x3, [x0, :lo12:.Lfar]; ret;"
        ".size meets_erratum, . - meets_erratum;"
        ".section .far, \"ax\"; .balign 8; .Lfar: .quad 0; .popsection");
void meets_erratum(void);

void _start(void)
{
    near_jumps_far();
    far_jumps_to_import();
    counts();
    meets_erratum();
    WORK();
}
