# One object without the marks of control-flow protection takes them from the whole program.
arch_flags := $(call if_board_takes,-fcf-protection)
# Every kernel has pages of 4 KiB.
page_flags := -Wl,-z,max-page-size=4096,-z,relro
