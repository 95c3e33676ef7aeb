# One object without the BTI and PAC marks takes them from the whole program. libgcc's atomic
# helpers lack them in many toolchains, so atomics are inlined.
arch_flags := $(call if_board_takes,-mbranch-protection=standard) \
	$(call if_board_takes,-mno-outline-atomics)
# Either recorder can meet both kinds of process, so ARM's code serves both.
recorder_arch := arm
