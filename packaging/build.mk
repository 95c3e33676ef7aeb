PREFIX ?= /usr/local
DESTDIR ?=
# Unlike bash, zsh and dash leave the ~ in `make PREFIX=~/.local` to us.
prefix_path = $(if $(filter ~%,$(firstword $(PREFIX))),$(PREFIX:~/%=$(HOME)/%),$(PREFIX))

manual_pages := $(patsubst packaging/man/%.in,$(BUILD)/man/%,$(wildcard packaging/man/*.in))
install_into = packaging/install $(call shell_quote,$(1)) $(VERSION) $(BUILD) $(HOST) $(TRIPLET) \
	$(DESKTOP)

.PHONY: install uninstall dist deb

$(BUILD)/man/%.1: packaging/man/%.1.in packaging/make-page | host
	@mkdir -p $(@D)
	$(call quiet,GEN)packaging/make-page $< $(HOST)/bin/$* $(VERSION) > $@

$(BUILD)/man/crossprof.1: $(HOST)/bin/crossprof
$(BUILD)/man/crossprof-sysroot.1: $(HOST)/bin/crossprof-sysroot
$(BUILD)/man/crossprof-record.1: $(HOST)/bin/crossprof-record
$(BUILD)/man/crossprof-addr2line.1: $(HOST)/bin/crossprof-addr2line

all: $(manual_pages)

install: all
	@$(call install_into,$(DESTDIR)$(prefix_path))

uninstall:
	@packaging/uninstall $(call shell_quote,$(DESTDIR)$(prefix_path))

dist:
	@mkdir -p $(BUILD)
	@packaging/make-dist crossprof-$(VERSION) $(BUILD)

deb:
	@toolchain/setup deb
	+@$(parallel_make) all
	@rm -rf $(BUILD)/deb
	@$(call install_into,$(BUILD)/deb/usr) > /dev/null
	@packaging/make-deb $(BUILD)/deb $(VERSION) $(BUILD)
