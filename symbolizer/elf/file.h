/* One ELF file of any machine, word size and byte order, mapped into memory.
 * All bytes and strings that it hands out last until it is closed. */
#pragma once

#include <elf.h>

#include "base/arch.h"
#include "base/cursor.h"
#include "base/error.h"

struct segment {
	uint32_t type, flags;
	uint64_t vaddr, offset, file_size, memory_size;
};

typedef VECTOR(struct segment) segment_list;

struct section {
	const char *name;
	uint32_t type, link;
	uint64_t flags, vaddr, offset, size;
	byte_buffer decompressed; /* Private. */
};

struct span {
	uint64_t start, end;
};

static inline bool span_holds(struct span span, uint64_t address)
{
	return address >= span.start && address < span.end;
}

struct elf_file {
	char *path;
	int fd;
	struct Elf *handle;
	struct bytes bytes;
	uint64_t inode;
	uint16_t machine, type;
	const struct arch *arch;
	uint8_t word_size;
	bool big_endian;
	bool has_code; /* A separate debug file has none. */
	uint64_t entry, headers_end;
	struct bytes build_id;
	segment_list segments;
	VECTOR(struct section) sections;
	VECTOR(struct span) code; /* Where instructions can be, in order. */
};

/* Null on failure. The message says why, without the path. */
struct elf_file *elf_file_open(const char *path, struct error *err);
struct elf_file *elf_file_open_bytes(const char *name, struct bytes contents, struct error *err);
void elf_file_close(struct elf_file *file);

bool elf_has_magic(struct bytes contents);

/* Adds the program headers that libelf can read. */
void elf_add_segments(struct Elf *handle, segment_list *segments);

/* The build id among some notes. It is empty if there is none. */
struct bytes elf_build_id_in(struct cursor notes);

const struct segment *elf_segment(const struct elf_file *file, uint32_t type);

/* Null if it is absent or has no contents. ".debug_x" also finds ".zdebug_x". */
const struct section *elf_section(const struct elf_file *file, const char *name);

enum richness {
	RICH_IN_NOTHING,
	RICH_IN_SYMBOLS,
	RICH_IN_DWARF,
};

/* How much `file`, which may be null, has to offer for names. */
enum richness elf_richness(const struct elf_file *file);

/* A section's contents, decompressed. The message names no file. */
bool elf_section_bytes(struct elf_file *file, const struct section *section, struct bytes *bytes,
		       struct error *err);

/* Whether elf_section_bytes() has yet to decompress it. */
bool elf_section_is_compressed(const struct elf_file *file, const struct section *section);

/* Decompresses several sections in parallel, and keeps them for elf_section_bytes(). */
void elf_decompress_ahead(struct elf_file *file, const struct section *const *sections,
			  size_t count);

/* A cursor over the section called `name`, not decompressed. Empty if there is none. */
struct cursor elf_section_cursor(const struct elf_file *file, const char *name);

/* A cursor over the loaded bytes from `vaddr` to the end of their segment. It may be empty. */
struct cursor elf_cursor_at(const struct elf_file *file, uint64_t vaddr);

/* The `size` loaded bytes at `vaddr`, or null. */
const uint8_t *elf_bytes_at(const struct elf_file *file, uint64_t vaddr, uint64_t size);

/* The four bytes at `vaddr`, little-endian as instructions always are. 0 outside the file. */
uint32_t elf_instruction_at(const struct elf_file *file, uint64_t vaddr);

/* The range of code that holds `vaddr`, or null. */
const struct span *elf_code_span(const struct elf_file *file, uint64_t vaddr);
