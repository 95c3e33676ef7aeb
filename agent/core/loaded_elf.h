/* What the ELF headers in memory say about one executable mapping. Signal-safe. */
#pragma once

#include "core/maps.h"
#include "core/peek.h"
#include "shared/format.h"

struct loaded_elf {
	uintptr_t vaddr;                    /* The link-time address of the mapping's start. */
	uintptr_t offset;                   /* Of the mapping's start, in the file. */
	uintptr_t header, last_segment;     /* In memory. */
	uintptr_t code_offset, code_size;   /* Of its segment, in the file. */
	uintptr_t unwind_index, index_size; /* .ARM.exidx or .eh_frame_hdr, in memory. */
	uintptr_t build_id;                 /* In memory. 0 if there is none. */
	uintptr_t program_headers;          /* In memory. */
	uint32_t build_id_size;
	uint32_t headers_end; /* In the file. */
};

enum loaded_elf_kind {
	LOADED_ELF_NONE,
	LOADED_ELF_CODE,
	LOADED_ELF_DATA, /* Executable only because old kernels make all memory so. */
};

enum loaded_elf_kind loaded_elf_read(const struct peek *peek, const struct maps_entry *mapping,
				     struct loaded_elf *elf);

/* For a mapping whose own file and offset say nothing. It goes by the distance from `header`. */
enum loaded_elf_kind loaded_elf_read_copy(const struct peek *peek, const struct maps_entry *mapping,
					  uintptr_t header, struct loaded_elf *elf);
