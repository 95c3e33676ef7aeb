BOARD := $(BUILD)/$(TRIPLET)

# The directory of arch/ whose name, between double underscores, the compiler defines as a macro.
architectures := $(notdir $(wildcard agent/arch/*))
board_macros = $(shell $(BOARD_CC) $(BOARD_CFLAGS) $(1) -dM -E -x c /dev/null 2>/dev/null)
board_arch := $(patsubst __%__,%,$(filter $(architectures:%=__%__),$(call board_macros)))
if_board_takes = $(if $(call board_macros,-Werror $(1)),$(1))
# Segments are aligned for kernels with pages of up to 64 KiB. GNU ld would pad each file to such a
# boundary for RELRO, and to the common page size to save a page, so neither is asked of it.
page_flags := -Wl,-z,max-page-size=65536,-z,common-page-size=16,-z,norelro
recorder_arch = $(board_arch)
# It may change those two, and set arch_flags for all that is linked into the program.
-include agent/arch/$(board_arch)/build.mk

board_compile = $(BOARD_CC) -std=gnu11 -D_GNU_SOURCE -O2 -g $(BOARD_CFLAGS) $(WARNINGS) -Iagent \
	-Iagent/arch/$(board_arch) -Iagent/include -DCROSSPROF_AGENT -DCROSSPROF_VERSION='"$(VERSION)"'
board_link = $(BOARD_CC) $(BOARD_CFLAGS) $(BOARD_LDFLAGS) $(page_flags)
# These come after an SDK's flags. The service thread has no libc state, so nothing may call into
# libc behind our back, and unwind tables would tie the agent to libgcc_s.
agent_flags := -fPIC -fvisibility=hidden -ffreestanding -fno-stack-protector -U_FORTIFY_SOURCE \
	-fno-lto -fno-unwind-tables -fno-asynchronous-unwind-tables -fno-exceptions -fno-common \
	-ffunction-sections $(arch_flags)

objects_of = $(patsubst agent/%,$(BOARD)/obj/%.o,\
	$(wildcard $(1:%=agent/%/*.[cS]) $(1:%=agent/arch/$(board_arch)/%/*.[cS])))
core_objects := $(call objects_of,shared core)
# A processor's core/NAME.S takes the place of NAME.c.
replaced := $(patsubst %.S.o,%.c.o,$(filter %.S.o,$(notdir $(core_objects))))
core_objects := $(filter-out $(addprefix %/,$(replaced)),$(core_objects))
cpu_objects := $(call objects_of,cpu)
heap_objects := $(call objects_of,heap)
# These differ between the archive and the shared library.
heap_varied := $(addprefix $(BOARD)/obj/heap/,entry.S allocator.c guard_signal.c)
heap_shared_objects := $(filter-out $(heap_varied:=.o),$(heap_objects)) $(heap_varied:=.shared.o)
agent_objects := $(sort $(core_objects) $(cpu_objects) $(heap_objects) $(heap_shared_objects))
# crossprof-agent takes its system calls and settings from the libraries, and needs no libc.
launcher_objects := $(call objects_of,launcher runtime) $(BOARD)/obj/cpu/settings.c.o
# The recorder also watches processes of the other word size, so it has its own build of the
# journal's code, in which every address has 64 bits.
recorder_objects := $(patsubst agent/%,$(BOARD)/obj/outside/%.o,\
	$(wildcard agent/recorder/*.c agent/shared/*.c agent/arch/$(recorder_arch)/recorder/*.c))

.PHONY: agent

# gperftools' link names have a directory of their own, so that a real tcmalloc is never shadowed.
# The links let a build line that names only that directory find all the rest.
compat_links := $(addprefix $(BOARD)/lib/compat/,libprofiler.a libheapprofiler.a \
	libheapprofiler_new.a libcrossprof-cpu.a libcrossprof-heap.a)

agent: $(compat_links) $(addprefix $(BOARD)/,include/gperftools/profiler.h lib/libprofiler.a \
	lib/pkgconfig/libprofiler.pc board/libprofiler.so board/libprofiler.so.0 \
	include/gperftools/heap-profiler.h lib/libheapprofiler.a lib/pkgconfig/libheapprofiler.pc \
	lib/libheapprofiler_new.a lib/heapprofiler.objcopy \
	lib/compat/libtcmalloc.a lib/compat/libtcmalloc_and_profiler.a \
	include/google/profiler.h include/google/heap-profiler.h \
	board/libheapprofiler.so board/crossprof-agent)

$(BOARD)/obj/flags: FORCE
	@toolchain/check-cross $(BOARD_CC) $(BOARD_CFLAGS)
	@test -n '$(board_arch)' || { echo 'crossprof: the agent does not support the processor' \
		'of $(firstword $(BOARD_CC)). It supports these: $(architectures)' >&2; exit 1; }
	$(call remember,$(board_compile) $(agent_flags) $(for_size) $(board_link))

# Only what runs for each sample or allocation is built for speed. The rest is built for size.
hot_sources := shared/journal_writer shared/snapshot shared/snapshot_writer shared/wire \
	shared/same_tail core/journal_lines core/capture core/rings core/memory core/stack_cache \
	cpu/sampler heap/blocks heap/hooks heap/accounting heap/replays heap/sites heap/unwind
# Without this, gcc computes both sides of a simple && or ||, which takes more instructions.
short_circuit := $(call if_board_takes,--param=logical-op-non-short-circuit=0)
# With gcc, these passes make such code larger even at -Os.
for_size := -Os $(call if_board_takes,-fno-move-loop-invariants -fno-tree-dominator-opts \
	-fno-inline-functions-called-once -fno-schedule-insns -fno-schedule-insns2 \
	-fno-forward-propagate -fno-guess-branch-probability -fno-thread-jumps -fno-ssa-phiopt \
	-fno-caller-saves -fno-tree-loop-im -fno-tree-scev-cprop -fno-if-conversion \
	-fno-tree-fre) \
	$(short_circuit)
$(agent_objects) $(launcher_objects) $(BOARD)/obj/dso-handle.c.o: \
	object_flags := $(agent_flags) $(for_size)
$(recorder_objects): object_flags := $(agent_flags) -Os -UCROSSPROF_AGENT
$(hot_sources:%=$(BOARD)/obj/%.c.o): object_flags := $(agent_flags)
# These passes would add a twentieth to it, and gain nothing.
$(addprefix $(BOARD)/obj/,$(addsuffix .c.o,$(filter-out heap/%,$(hot_sources)))): \
	object_flags += $(call if_board_takes,-fno-thread-jumps -fno-tree-pre -fno-schedule-insns \
	-fno-caller-saves -fno-move-loop-invariants -freorder-blocks-algorithm=simple) $(short_circuit)
hot_outside := shared/journal_writer shared/snapshot shared/snapshot_writer shared/wire \
	shared/same_tail arch/$(recorder_arch)/recorder/family \
	$(addprefix recorder/,output_file perf_ring perf_samples perf_source perf_wait_stacks perf_waits \
		recording repeats sift waiters)
$(hot_outside:%=$(BOARD)/obj/outside/%.c.o): object_flags += -O2
$(BOARD)/obj/launcher/library.S.o: object_flags := -DCPU_LIBRARY='"$(BOARD)/obj/libprofiler.packed"' \
	-DHEAP_LIBRARY='"$(BOARD)/obj/libheapprofiler.packed"'
$(BOARD)/obj/launcher/library.S.o: $(BOARD)/obj/libprofiler.packed $(BOARD)/obj/libheapprofiler.packed

# Thumb-2 code is small already, and expanding a library would add milliseconds to each start.
$(BOARD)/obj/%.packed: $(BOARD)/board/%.so
	$(call quiet,GEN)$(if $(filter __thumb2__,$(call board_macros)),cat,gzip -9 -n) < $< > $@

$(BOARD)/obj/outside/%.o: agent/% $(BOARD)/obj/flags
	@mkdir -p $(@D)
	$(call quiet,CC)$(board_compile) $(object_flags) -MMD -MP -c $< -o $@

$(BOARD)/obj/%.shared.o: agent/% $(BOARD)/obj/flags
	@mkdir -p $(@D)
	$(call quiet,CC)$(board_compile) $(object_flags) -DHEAP_SHARED -MMD -MP -c $< -o $@

$(BOARD)/obj/%.o: agent/% $(BOARD)/obj/flags
	@mkdir -p $(@D)
	$(call quiet,CC)$(board_compile) $(object_flags) -MMD -MP -c $< -o $@

# An archive, so that each profiler takes only what it uses.
$(BOARD)/obj/core.a: $(core_objects)
	@rm -f $@
	$(call quiet,AR)$(call board_tool,ar) rcs $@ $^

# One object in which only the public functions are global, so that no name of ours can clash
# with the program's in a static link.
$(BOARD)/obj/crossprof-%.o:
	$(call quiet,LD)$(BOARD_CC) $(BOARD_CFLAGS) -fno-lto -r -nostdlib -Wl,--build-id=none $^ -lgcc -o $@
	@$(call board_tool,objcopy) --wildcard $(public:%=--keep-global-symbol='%') $@

libc_copies := $(addprefix $(BOARD)/obj/libc-,aligned_alloc.o malloc_usable_size.o)
heap_public := *HeapProfile* *alloc reallocarray *memalign free mmap mmap64 mremap munmap \
	malloc_usable_size sigaction signal bsd_signal *sysv_signal sigset
$(BOARD)/obj/crossprof-cpu.o: public := Profil*
$(BOARD)/obj/crossprof-cpu.o: $(cpu_objects) $(BOARD)/obj/core.a
$(BOARD)/obj/crossprof-heap.o: public := $(heap_public) crossprof_heap_* !__libc_* !entry_* \
	!malloc !realloc !free
$(BOARD)/obj/crossprof-heap.o: $(heap_objects) $(libc_copies) $(BOARD)/obj/core.a
$(BOARD)/obj/crossprof-heap-shared.o: public := $(heap_public) _Z* dlopen crossprof_look_behind \
	!crossprof_heap_* !entry_*
$(BOARD)/obj/crossprof-heap-shared.o: $(heap_shared_objects) $(BOARD)/obj/core.a

$(BOARD)/obj/libc-aligned_alloc.o: second_name := __libc_memalign
$(BOARD)/obj/libc-malloc_usable_size.o: second_name := __malloc_usable_size
$(libc_copies): $(BOARD)/obj/libc-%.o: agent/heap/copy-from-libc $(BOARD)/obj/flags
	$(call quiet,GEN)$< $* $(second_name) $@ $(call board_tool,ar) $(call board_tool,objcopy) \
		$(board_link) $(arch_flags)

$(BOARD)/lib/libcrossprof-%.a: $(BOARD)/obj/crossprof-%.o
	@mkdir -p $(@D) && rm -f $@
	$(call quiet,AR)$(call board_tool,ar) rcs $@ $<

$(BOARD)/lib/libheapprofiler.a $(BOARD)/lib/libheapprofiler_new.a: agent/libheapprofiler.ld.in \
		agent/eh_frame.ld.in $(BOARD)/lib/libcrossprof-heap.a
	$(call quiet,GEN)$(board_compile) $(if $(filter %_new.a,$@),-DOPERATORS) \
		-E -P -x assembler-with-cpp $< -o $@

$(BOARD)/lib/heapprofiler.objcopy: agent/heapprofiler.objcopy.in agent/heap/calls.h $(BOARD)/obj/flags
	@mkdir -p $(@D)
	$(call quiet,GEN)$(board_compile) -E -P -x assembler-with-cpp $< -o $@

$(BOARD)/lib/libprofiler.a: agent/libprofiler.ld.in agent/eh_frame.ld.in $(BOARD)/lib/libcrossprof-cpu.a
	$(call quiet,GEN)$(board_compile) -E -P -x assembler-with-cpp $< -o $@

$(compat_links): $(BOARD)/lib/compat/%: | $(BOARD)/lib/%
	@mkdir -p $(@D)
	$(call quiet,LN)ln -sf ../$* $@

$(BOARD)/lib/compat/libtcmalloc.a: | $(compat_links)
	$(call quiet,LN)ln -sf libheapprofiler.a $@

$(BOARD)/lib/compat/libtcmalloc_and_profiler.a: agent/libtcmalloc_and_profiler.ld | $(compat_links)
	$(call quiet,CP)cp $< $@

# This saves the padding between functions. gold does not have it.
sort_sections := -Wl,--sort-section=alignment
less_padding = $(shell $(board_link) $(sort_sections),--version >/dev/null 2>&1 && echo $(sort_sections))

# It is never unloaded, because its handler and its thread outlive any dlclose.
$(BOARD)/debug/libprofiler.so: $(BOARD)/obj/crossprof-cpu.o $(BOARD)/obj/dso-handle.c.o
	@mkdir -p $(@D)
	$(call quiet,LD)$(board_link) -shared -nostartfiles -static-libgcc $(less_padding) $^ -o $@ \
		-Wl,-soname,libprofiler.so.0,--build-id,--gc-sections,-z,now,-z,nodelete,-z,defs

$(BOARD)/obj/libdl-stub.so: agent/libdl-stub.c $(BOARD)/obj/flags
	$(call quiet,LD)$(board_link) -fno-lto -fPIC -shared -nostdlib -Wl,-soname,libdl.so.2 $< -o $@

$(BOARD)/debug/libheapprofiler.so: $(BOARD)/obj/crossprof-heap-shared.o $(BOARD)/obj/libdl-stub.so
	@mkdir -p $(@D)
	$(call quiet,LD)$(board_link) -shared -static-libgcc -Wl,--as-needed $^ -o $@ \
		-Wl,-soname,libheapprofiler.so,--build-id,--gc-sections,-z,now,-z,nodelete,-z,defs

$(BOARD)/debug/crossprof-agent: $(launcher_objects) $(recorder_objects) $(BOARD)/obj/core.a
	@mkdir -p $(@D)
	$(call quiet,LD)$(board_link) -fno-lto -static -nostdlib -Wl,--build-id,--gc-sections $^ -lgcc -o $@

$(addprefix $(BOARD)/board/,libprofiler.so libheapprofiler.so crossprof-agent): \
		$(BOARD)/board/%: $(BOARD)/debug/%
	@mkdir -p $(@D)
	$(call quiet,CP)$(call board_tool,strip) -R .comment $< -o $@

$(BOARD)/board/libprofiler.so.0: | $(BOARD)/board/libprofiler.so
	$(call quiet,LN)ln -sf libprofiler.so $@

$(BOARD)/include/%: agent/include/%
	@mkdir -p $(@D)
	$(call quiet,CP)cp $< $@

$(BOARD)/lib/pkgconfig/%: toolchain/%.in Makefile
	@mkdir -p $(@D)
	$(call quiet,GEN)sed 's/@VERSION@/$(VERSION)/' $< > $@

-include $(agent_objects:.o=.d) $(launcher_objects:.o=.d) $(recorder_objects:.o=.d)
