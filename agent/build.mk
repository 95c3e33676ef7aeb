BOARD := $(BUILD)/$(TRIPLET)

board_compile = $(BOARD_CC) -std=gnu11 -D_GNU_SOURCE -O2 -g $(BOARD_CFLAGS) $(WARNINGS) \
	-Iagent -Iagent/include -DCROSSPROF_AGENT -DCROSSPROF_VERSION='"$(VERSION)"'
board_link = $(BOARD_CC) $(BOARD_CFLAGS) $(BOARD_LDFLAGS)
# These come after an SDK's flags. The service thread has no libc state, so nothing may call into
# libc behind our back, and unwind tables would tie the agent to libgcc_s.
agent_flags := -fPIC -fvisibility=hidden -ffreestanding -fno-stack-protector -U_FORTIFY_SOURCE \
	-fno-lto -fno-unwind-tables -fno-asynchronous-unwind-tables -fno-exceptions -fno-common

agent_sources := $(wildcard $(addprefix agent/,shared/*.c core/*.c core/*.S cpu/*.c cpu/*.S))
agent_objects := $(agent_sources:agent/%=$(BOARD)/obj/%.o)
launcher_objects := $(patsubst agent/%,$(BOARD)/obj/%.o,$(wildcard agent/launcher/*.[cS]))

.PHONY: agent

agent: $(addprefix $(BOARD)/,include/gperftools/profiler.h lib/libprofiler.a \
	lib/pkgconfig/libprofiler.pc board/libprofiler.so board/libprofiler.so.0 board/crossprof-agent)

$(BOARD)/obj/flags: FORCE
	@toolchain/check-cross $(BOARD_CC) $(BOARD_CFLAGS)
	$(call remember,$(board_compile) $(agent_flags) $(board_link))

$(agent_objects): object_flags := $(agent_flags)
$(BOARD)/obj/launcher/library.S.o: object_flags := -DPAYLOAD='"$(BOARD)/board/libprofiler.so"'
$(BOARD)/obj/launcher/library.S.o: $(BOARD)/board/libprofiler.so

$(BOARD)/obj/%.o: agent/% $(BOARD)/obj/flags
	@mkdir -p $(@D)
	$(call quiet,CC)$(board_compile) $(object_flags) -MMD -MP -c $< -o $@

# One object in which only the public functions are global, so that no name of ours can clash
# with the program's in a static link.
$(BOARD)/obj/crossprof-cpu.o: $(agent_objects)
	$(call quiet,LD)$(BOARD_CC) $(BOARD_CFLAGS) -fno-lto -r -nostdlib -Wl,--build-id=none $^ -lgcc -o $@
	@$(call board_tool,objcopy) --wildcard --keep-global-symbol='Profil*' $@

$(BOARD)/lib/libcrossprof-cpu.a: $(BOARD)/obj/crossprof-cpu.o
	@mkdir -p $(@D) && rm -f $@
	$(call quiet,AR)$(call board_tool,ar) rcs $@ $<

$(BOARD)/lib/libprofiler.a: agent/libprofiler.ld $(BOARD)/lib/libcrossprof-cpu.a
	$(call quiet,CP)cp $< $@

# It is never unloaded, because its handler and its thread outlive any dlclose.
$(BOARD)/debug/libprofiler.so: $(BOARD)/obj/crossprof-cpu.o
	@mkdir -p $(@D)
	$(call quiet,LD)$(board_link) -shared -static-libgcc $< -o $@ \
		-Wl,-soname,libprofiler.so.0,--build-id,-z,now,-z,nodelete,-z,defs

$(BOARD)/debug/crossprof-agent: $(launcher_objects)
	$(call quiet,LD)$(board_link) -static -Wl,--gc-sections $^ -o $@

$(BOARD)/board/libprofiler.so $(BOARD)/board/crossprof-agent: $(BOARD)/board/%: $(BOARD)/debug/%
	@mkdir -p $(@D)
	$(call quiet,CP)$(call board_tool,strip) $< -o $@

$(BOARD)/board/libprofiler.so.0: | $(BOARD)/board/libprofiler.so
	$(call quiet,LN)ln -sf libprofiler.so $@

$(BOARD)/include/%: agent/include/%
	@mkdir -p $(@D)
	$(call quiet,CP)cp $< $@

$(BOARD)/lib/pkgconfig/%: toolchain/%.in Makefile
	@mkdir -p $(@D)
	$(call quiet,GEN)sed 's/@VERSION@/$(VERSION)/' $< > $@

-include $(agent_objects:.o=.d) $(launcher_objects:.o=.d)
