# The unit tests: parts of the agent, built for this machine and run under each sanitizer.
# UNIT_TESTS=word runs only the tests whose names contain that word.
UNIT := $(BUILD)/unit

unit_macros := $(shell $(HOST_CC) -dM -E -x c /dev/null 2>/dev/null)
unit_arch := $(patsubst __%__,%,$(filter $(architectures:%=__%__),$(unit_macros)))
unit_sources := $(wildcard test/unit/*.c agent/shared/*.c) agent/arch/$(unit_arch)/core/syscall.S \
	$(patsubst %,agent/core/%.c,capture copied_code environment loaded_elf lock maps modules peek \
		rings service_wait stack_cache stack_plan sys sys_time tasks text) \
	$(wildcard agent/recorder/kernel_*.c) agent/runtime/strings.c \
	$(patsubst %,agent/recorder/%.c,files perf_ring proc processes) \
	$(patsubst %,agent/heap/%.c,area blocks guard_padding guard_pool guard_stacks heap_lock \
		sampling table worker)
unit_compile = $(HOST_CC) -std=gnu11 -D_GNU_SOURCE -Og -g1 -ffunction-sections $(WARNINGS) -Iagent \
	-Iagent/arch/$(unit_arch) -Iagent/include -DCROSSPROF_AGENT
# Functions that no test reaches are dropped, so what they call need not be linked.
unit_link_flags := -Wl,--gc-sections,--wrap=machine_syscall,--wrap=sys_map_anonymous \
	-pthread -lm -lz
unit_flags_address := -fsanitize=address,undefined -fno-sanitize-recover=all
unit_flags_thread := -fsanitize=thread
# Older sanitizers cannot start under the wider address randomization of newer kernels.
unit_run = $(shell setarch -R true 2>/dev/null && echo setarch -R)

.PHONY: test-unit

define unit_rules
$(UNIT)/$(1)/flags: FORCE
	$$(call remember,$$(unit_compile) $(unit_flags_$(1)))

$(UNIT)/$(1)/%.o: % $(UNIT)/$(1)/flags
	@mkdir -p $$(@D)
	$$(call quiet,CC)$$(unit_compile) $(unit_flags_$(1)) -MMD -MP -c $$< -o $$@

$(UNIT)/$(1)/run: $(unit_sources:%=$(UNIT)/$(1)/%.o)
	$$(call quiet,LD)$$(HOST_CC) $(unit_flags_$(1)) $$^ $$(unit_link_flags) -o $$@

-include $(unit_sources:%=$(UNIT)/$(1)/%.d)
endef

$(eval $(call unit_rules,address))
$(eval $(call unit_rules,thread))

test-unit: $(UNIT)/address/run $(UNIT)/thread/run
	$(unit_run) $(UNIT)/address/run $(UNIT_TESTS)
	$(unit_run) $(UNIT)/thread/run $(UNIT_TESTS)
