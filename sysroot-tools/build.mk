sysroot_tool_objects := $(patsubst %.c,$(HOST)/obj/%.o,$(wildcard sysroot-tools/*.c))

host: $(HOST)/bin/crossprof-sysroot

$(HOST)/bin/crossprof-sysroot: $(sysroot_tool_objects) $(symbolizer_archive)
	@mkdir -p $(@D)
	$(call quiet,LD)$(host_link) $^ $(host_libraries) -o $@

-include $(sysroot_tool_objects:.o=.d)
