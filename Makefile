# `make help` lists the targets. Each directory's build.mk holds its rules.

VERSION := 0.1.0
BUILD ?= build
JOBS ?= $(shell nproc)
# WERROR=1 turns warnings into errors, as CI does.
WARNINGS := -Wall -Wextra -Wconversion -Wshadow -Wformat=2 $(if $(filter 1,$(WERROR)),-Werror)

MAKEFLAGS += --no-builtin-rules --no-print-directory
.DELETE_ON_ERROR:
.PHONY: all help clean FORCE

all: agent host desktop

# V=1 shows each command in full.
quiet = $(if $(filter 1,$(V)),,@printf '  %-4s %s\n' '$(1)' '$@';)
shell_quote = '$(subst ','\'',$(1))'
parallel_make = $(MAKE) $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))
# A recipe that rewrites its target only when the text differs, so that new flags rebuild.
remember = @mkdir -p $(@D); printf '%s\n' $(call shell_quote,$(1)) | cmp -s - $@ || \
	printf '%s\n' $(call shell_quote,$(1)) > $@

include toolchain/build.mk
include agent/build.mk
include symbolizer/build.mk
include sysroot-tools/build.mk
include record/build.mk
include packaging/build.mk
include test/build.mk

help:
	@echo 'make             the agents and the host tools; installs nothing'
	@echo 'make agent       the board side alone, in $(BUILD)/$(TRIPLET)'
	@echo 'make host        the host side alone, in $(BUILD)/host'
	@echo 'make desktop     the agent for an x86-64 host itself, in $(BUILD)/x86_64-linux-gnu'
	@echo 'make install     puts both sides in PREFIX ($(PREFIX)); make uninstall removes them'
	@echo 'make dist        a source archive, in $(BUILD)'
	@echo 'make deb         a Debian package, in $(BUILD)'
	@echo 'make demo        profiles a small ARM program under qemu-arm'
	@echo 'make test        the test suite'
	@echo 'make test-all    the same, and the slow tests, such as those in a browser'
	@echo 'make test-board  the agent on a real ARM kernel, under qemu-system-arm'
	@echo 'make test-desktop  the x86-64 agent, on this machine'
	@echo 'make fuzz        each parser under libFuzzer, for FUZZ_SECONDS (600)'
	@echo 'make bench       the measured figures, beside gperftools'
	@echo 'make lint        the formatters and linters'
	@echo 'From deb down, each first installs the packages it lacks. NO_INSTALL=1 only lists them.'
	@echo 'docs/building.md has the variables.'

clean:
	rm -rf $(BUILD)
