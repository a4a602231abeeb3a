# One object without landing pads and their note would turn BTI off for a program that links it.
add_compile_options(-mbranch-protection=standard)
# The same files then load under kernels with pages of 4, 16 and 64 KiB.
add_link_options(LINKER:-z,max-page-size=65536)
