# Downloaded ARM packages, which are kept across checkouts.
CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/crossprof
# Debian's own Python, which has the packages that toolchain/setup installs.
PYTHON ?= /usr/bin/python3
# More arguments for pytest, such as TESTS='-k sysroot'.
TESTS ?=

# How long `make fuzz` runs each target. With 0 it only replays known inputs.
FUZZ_SECONDS ?= 600

sanitizers := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all
test_environment = DEBUGINFOD_URLS= PYTHONDONTWRITEBYTECODE=1 CROSSPROF_BUILD=$(abspath $(BUILD)) \
	CROSSPROF_CACHE=$(abspath $(CACHE))
bare_pytest = $(test_environment) $(PYTHON) -m pytest -q -p no:cacheprovider -c test/pytest.ini
pytest = $(bare_pytest) test

.PHONY: test test-all test-desktop test-board test-versions test-tools fuzz bench lint run-linters

include test/unit/build.mk

$(HOST)/test/%: $(HOST)/obj/test/tools/%.o $(symbolizer_archive)
	@mkdir -p $(@D)
	$(call quiet,LD)$(host_link) $^ $(host_libraries) -o $@

# The x86-64 agent's readers of .eh_frame and of mapped files, built for this machine.
eh_frame_object := $(HOST)/obj/test/agent/core/eh_frame.o
file_facts_object := $(HOST)/obj/test/agent/recorder/file_facts.o
$(eh_frame_object) $(file_facts_object): $(HOST)/obj/test/%.o: %.c %.h
	@mkdir -p $(@D)
	$(call quiet,CC)$(host_compile) -Iagent/arch/x86_64 -c $< -o $@

$(HOST)/test/print_eh_rules: $(eh_frame_object)

test_tools := compare_aarch64_rules compare_rules compare_x86_rules print_eh_rules
.SECONDARY: $(test_tools:%=$(HOST)/obj/test/tools/%.o)
-include $(test_tools:%=$(HOST)/obj/test/tools/%.d)

test-tools: all $(test_tools:%=$(HOST)/test/%)
	@$(MAKE) host HOST=$(BUILD)/host-sanitized HOST_CFLAGS='$(sanitizers)'

test test-all:
	@toolchain/setup $@
	@test/fetch $(CACHE) root debug musl musl-arm64 gperftools
	$(if $(filter test-all,$@),@test/web/install $(CACHE)-web)
	@$(parallel_make) test-tools
	@$(parallel_make) test-unit
	$(pytest) -n $(JOBS) -m 'not kernel_only and not versions$(if $(filter test,$@), and not heavy)' $(TESTS)

# The tests of the agents once more, with this machine as the board.
test-desktop:
	@toolchain/setup test-desktop
	@test -n '$(DESKTOP)' || { echo 'crossprof: test-desktop needs an x86-64 host' >&2; exit 1; }
	@$(parallel_make) test-tools
	CROSSPROF_TARGET=$(DESKTOP) $(bare_pytest) -n $(JOBS) test/agent test/crash test/heap test/outside \
		test/unwind/test_stacks.py $(TESTS)

test-board:
	@toolchain/setup test-board
	@test/fetch $(CACHE) root debug musl kernel nginx perf perf-arm64 ssh \
		trixie-root trixie-devel trixie-kernel-4k trixie-kernel-16k
	@$(parallel_make) test-tools
	$(pytest) --kernel -m 'on_kernel or kernel_only' $(TESTS)

test-versions:
	@toolchain/setup test
	@test/fetch $(CACHE) root debug musl gperftools
	@test/fetch-versions $(CACHE)-versions
	@$(parallel_make) test-tools
	@$(parallel_make) host HOST=$(BUILD)/host-libdwarf2 LIBDWARF_PREFIX=$(CACHE)-versions/libdwarf
	$(pytest) -n $(JOBS) --libdwarf2 -m 'versions or reads_dwarf' $(TESTS)

fuzz_objects := $(patsubst %.c,$(HOST)/obj/%.o,$(wildcard test/fuzz/*.c)) $(eh_frame_object) \
	$(file_facts_object) $(HOST)/obj/record/replies.o $(HOST)/obj/record/agents.o
-include $(fuzz_objects:.o=.d)

$(HOST)/test/fuzzer: $(fuzz_objects) $(symbolizer_archive)
	@mkdir -p $(@D)
	$(call quiet,LD)$(host_link) -fsanitize=fuzzer $^ $(host_libraries) -o $@

fuzz:
	@toolchain/setup fuzz
	@test/fetch $(CACHE) root
	@$(parallel_make) all
	@$(parallel_make) $(BUILD)/host-fuzz/test/fuzzer HOST=$(BUILD)/host-fuzz HOST_CC=clang WARNINGS=-w \
		HOST_CFLAGS='$(sanitizers) -fsanitize=fuzzer-no-link'
	cd test && $(test_environment) $(PYTHON) -m fuzz $(abspath $(BUILD))/host-fuzz/test/fuzzer \
		$(FUZZ_SECONDS) $(TESTS)

bench:
	@toolchain/setup bench
	@test/fetch $(CACHE) root debug musl gperftools kernel programs programs-debug large-debug \
		musl-arm64 assembly assembly-arm64 others others-arm64 nginx perf servers large-libraries
	@$(parallel_make) test-tools
	cd test && $(test_environment) $(PYTHON) -m bench $(TESTS)

lint:
	@toolchain/setup lint
	@$(MAKE) run-linters

# Apart, since the flags depend on what the set-up has just installed.
run-linters:
	@CACHE=$(CACHE) test/lint $(host_includes) $(filter -D%,$(host_optional))
