record_objects := $(patsubst %.c,$(HOST)/obj/%.o,$(wildcard record/*.c) agent/launcher/flag_table.c)
record_borrowed := $(patsubst %,$(HOST)/obj/sysroot-tools/%.o,remote sources store tree)

host: $(HOST)/bin/crossprof-record

$(HOST)/obj/record/script.o: object_flags := -fno-lto
$(HOST)/obj/record/script.o: record/board.sh

$(HOST)/bin/crossprof-record: $(record_objects) $(record_borrowed) $(symbolizer_archive)
	@mkdir -p $(@D)
	$(call quiet,LD)$(host_link) $^ $(host_libraries) -o $@

-include $(record_objects:.o=.d)
