/* Reads what identifies an ELF file of either word size, from the file or from a process. */
#pragma once

#include "recorder/files.h"

#define FILE_MAX_CODE_SEGMENTS 4

struct code_segment {
	uint64_t offset, size, vaddr;
	uint32_t fingerprint;
	bool has_fingerprint;
};

struct file_facts {
	uint64_t stamp; /* From sys_file_stamp, or 0 if it was read from memory. */
	bool is_elf, is_go;
	uint8_t build_id_size, segment_count;
	uint8_t build_id[JOURNAL_MAX_BUILD_ID];
	struct code_segment segments[FILE_MAX_CODE_SEGMENTS];
};

/* For a file, both bases are 0. For /proc/PID/mem they are where the file's offset 0 would be, by
 * the mapping of its headers and by that of its code. */
struct file_view {
	int fd;
	uint64_t header_base, code_base;
};

/* It leaves `stamp` at 0. Returns false if the start of the file cannot be read. */
bool file_facts_read(const struct file_view *view, struct file_facts *facts);
