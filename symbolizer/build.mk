# HOST names the directory, so that builds with other flags or libraries can stand side by side.
HOST ?= $(BUILD)/host
HOST_AR ?= ar

# pkg-config is not asked: in an SDK's environment it answers for the board.
libdwarf_headers := $(firstword $(wildcard $(foreach prefix,$(or $(LIBDWARF_PREFIX),/usr/local /usr), \
	$(foreach directory,libdwarf-2/ libdwarf-0/ libdwarf/ ./,$(prefix)/include/$(directory)libdwarf.h))))
host_includes := -Isymbolizer -Iagent $(if $(libdwarf_headers),-isystem $(dir $(libdwarf_headers)))
host_libdwarf := $(if $(LIBDWARF_PREFIX),$(abspath $(LIBDWARF_PREFIX))/lib/libdwarf.so \
	-Xlinker -rpath=$(abspath $(LIBDWARF_PREFIX))/lib,-ldwarf)

# Probed once, and only if the host side is built.
host_optional = $(eval host_optional := $$(shell toolchain/find-optional $$(host_link)))$(host_optional)

# -fwrapv: sums of figures from a damaged file may overflow.
host_compile = $(HOST_CC) -std=gnu11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -O2 -g -fwrapv $(HOST_CFLAGS) \
	$(WARNINGS) $(host_includes) $(filter -D%,$(host_optional)) -DCROSSPROF_HOST \
	-DCROSSPROF_VERSION='"$(VERSION)"'
host_link = $(HOST_CC) $(HOST_CFLAGS) $(HOST_LDFLAGS)
# Each tool takes from the archive, and loads, only what it uses.
host_libraries = -Wl,--as-needed $(host_libdwarf) -lelf -lz -lm -ldl -pthread $(filter -l%,$(host_optional))

symbolizer_sources := $(wildcard symbolizer/*/*.c symbolizer/*/*/*.c agent/shared/*.c \
	agent/arch/*/shared/*.c)
symbolizer_archive := $(HOST)/obj/libsymbolizer.a

.PHONY: host

host: $(HOST)/bin/crossprof $(HOST)/bin/crossprof-addr2line

$(HOST)/obj/flags: FORCE
	@HOST_CC=$(call shell_quote,$(HOST_CC)) HOST_CFLAGS=$(call shell_quote,$(HOST_CFLAGS) $(host_includes)) \
		toolchain/setup --check host
	$(call remember,$(host_compile) $(host_link) $(host_libraries))

$(HOST)/obj/%.o: %.c $(HOST)/obj/flags
	@mkdir -p $(@D)
	$(call quiet,CC)$(host_compile) $(object_flags) -MMD -MP -c $< -o $@

# Link-time optimization loses the symbols that assembly defines.
$(HOST)/obj/symbolizer/report/assets.o: object_flags := -fno-lto
$(HOST)/obj/symbolizer/report/assets.o: $(wildcard symbolizer/report/assets/*)

$(symbolizer_archive): $(filter-out %/main.o,$(symbolizer_sources:%.c=$(HOST)/obj/%.o))
	$(call quiet,AR)rm -f $@ && $(HOST_AR) qcs $@ $^

$(HOST)/bin/crossprof: $(HOST)/obj/symbolizer/cli/main.o $(symbolizer_archive)
$(HOST)/bin/crossprof-addr2line: $(HOST)/obj/symbolizer/addr2line/main.o $(symbolizer_archive)
$(HOST)/bin/crossprof $(HOST)/bin/crossprof-addr2line:
	@mkdir -p $(@D)
	$(call quiet,LD)$(host_link) $^ $(host_libraries) -o $@

-include $(symbolizer_sources:%.c=$(HOST)/obj/%.d)
