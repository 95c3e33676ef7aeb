# Chooses the two compilers, and keeps their flags apart.

HOST_CC_DEFAULT := $(if $(shell command -v cc),cc,gcc)
machine_of = $(shell $(1) -dumpmachine 2>/dev/null)
processor_of = $(firstword $(subst -, ,$(1)))

# An SDK's environment sets CC for the board. A CC that makes code for this machine is the host's.
ifneq ($(origin CC),default)
cc_machine := $(call machine_of,$(CC))
ifneq ($(call processor_of,$(cc_machine)),$(call processor_of,$(call machine_of,$(HOST_CC_DEFAULT))))
cc_role := $(if $(and $(filter command,$(origin CROSS_COMPILE)),$(filter environment,$(origin CC))),unused,board)
else
cc_role := host
endif
endif

ifeq ($(cc_role),board)
BOARD_CC := $(CC)
TRIPLET ?= $(or $(cc_machine),arm-linux-gnueabihf)
else ifneq ($(CROSS_COMPILE),)
TRIPLET ?= $(patsubst %-,%,$(notdir $(CROSS_COMPILE)))
# For the desktop's own triplet, a CC on the command line serves both sides.
BOARD_CC := $(if $(and $(filter command,$(origin CC)),\
	$(filter x86_64-%,$(cc_machine)),$(filter x86_64-linux-gnu-,$(CROSS_COMPILE))),$(CC),$(CROSS_COMPILE)gcc)
else
BOARD_CC := $(firstword $(foreach cc,arm-linux-gnueabihf-gcc arm-none-linux-gnueabihf-gcc, \
	$(if $(shell command -v $(cc)),$(cc))) arm-linux-gnueabihf-gcc)
TRIPLET ?= arm-linux-gnueabihf
endif
TRIPLET := $(TRIPLET)

ifeq ($(cc_role),host)
HOST_CC ?= $(CC)
HOST_CFLAGS ?= $(CPPFLAGS) $(CFLAGS)
HOST_LDFLAGS ?= $(LDFLAGS)
else ifneq ($(cc_role),unused)
BOARD_CFLAGS ?= $(CPPFLAGS) $(CFLAGS)
BOARD_LDFLAGS ?= $(LDFLAGS)
endif
HOST_CC ?= $(HOST_CC_DEFAULT)

board_tool = $(shell toolchain/find-tool $(1) $(BOARD_CC))

# An x86-64 Linux host gets an agent of its own, unless the command line has DESKTOP=.
host_machine := $(call machine_of,$(HOST_CC))
DESKTOP := $(if $(findstring -linux,$(filter x86_64-%,$(host_machine))),x86_64-linux-gnu)
desktop_cc = $(if $(shell command -v $(DESKTOP)-gcc),$(DESKTOP)-gcc,$(HOST_CC))

.PHONY: demo desktop

# The link puts the launcher beside the host tools.
desktop: $(if $(filter $(DESKTOP),$(TRIPLET)),agent)
ifneq ($(DESKTOP),)
ifneq ($(DESKTOP),$(TRIPLET))
	@$(MAKE) -s agent TRIPLET=$(DESKTOP) BOARD_CC=$(call shell_quote,$(desktop_cc)) \
		BOARD_CFLAGS= BOARD_LDFLAGS=
endif
	@mkdir -p $(HOST)/bin && ln -sfr $(BUILD)/$(DESKTOP)/board/crossprof-agent $(HOST)/bin
endif

demo:
	@toolchain/setup demo
	+@$(parallel_make) all
	@toolchain/demo/run $(BUILD) $(TRIPLET) $(BOARD_CC) $(BOARD_CFLAGS)
