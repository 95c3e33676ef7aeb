/* The fuzz targets. Each takes any bytes, and must neither crash, hang nor leak. */
#pragma once

#include "base/memory.h"

typedef void fuzz_target(struct bytes input);

/* These read the input as a profile, and write one of the reports of it. */
fuzz_target fuzz_journal, fuzz_gperftools, fuzz_heap, fuzz_maps, fuzz_proto, fuzz_raw, fuzz_bundle;
fuzz_target fuzz_perf_data, fuzz_core;

fuzz_target fuzz_crash_log, fuzz_ehabi, fuzz_eh_frame, fuzz_mapped_file, fuzz_perf_map,
	fuzz_kallsyms, fuzz_replies;

/* These take an ELF file. */
fuzz_target fuzz_frame_rules, fuzz_code, fuzz_dwarf, fuzz_go;
