/* One file opened in libdwarf. These functions hide the differences between its versions 20210528
 * and 2.x. An error is treated as absent data, and marks the reader as damaged. For this directory
 * alone. */
#pragma once

#include <dwarf.h>
#include <libdwarf.h>

#include "base/pool.h"
#include "elf/file.h"

#if defined(DW_LIBDWARF_VERSION_MAJOR) && DW_LIBDWARF_VERSION_MAJOR >= 2
#define READER_READS_SPLIT_DWARF 1
#else
/* Older versions give wrong ranges from a .dwo, and no error. */
#define READER_READS_SPLIT_DWARF 0
#endif

/* Older versions also have these faults in DWARF 5, which lines.c corrects. */
#define READER_REPEATS_DIRECTORY_0 (!READER_READS_SPLIT_DWARF)
#define READER_STARTS_IN_FILE_0 (!READER_READS_SPLIT_DWARF)

struct unit_header {
	uint64_t offset;
	struct skim *skim; /* Null until it is needed. */
};

struct reader {
	Dwarf_Debug debug;
	Dwarf_Error error;
	bool damaged;
	bool read_dies, read_lines; /* Set when libdwarf does the work of a quick pass. */
	bool no_die_pass, no_line_pass;
	struct reader *shared;          /* The dwz file that it refers to, if that was found. */
	struct map file_lists;          /* From a unit's offset to the names of its source files. */
	struct map described;           /* From a DIE's offset to its name and declaration. */
	struct map children, qualified; /* For qualify.h, by a DIE's offset. */
	/* For die.h: the DIE that libdwarf was last asked about, and the next unit to list. */
	Dwarf_Die handle;
	uint64_t handle_offset, next_header;
	/* For skim.h: the units that come before `headers_end`. */
	VECTOR(struct unit_header) headers;
	uint64_t headers_end;
	/* For abbreviations.h, by an offset or a hash, and by the sizes of forms. */
	struct map tables, shapes;
	/* For the quick passes. */
	struct {
		struct bytes info, abbrev, line, addr, ranges, rnglists, str, line_str, str_offsets;
		bool big_endian;
	} sections;
	struct pool pool;
};

struct die_ref {
	uint64_t offset;
	bool is_shared; /* It is in the dwz file. */
};

typedef VECTOR(struct span) span_list;

static inline void span_add(span_list *spans, uint64_t start, uint64_t end)
{
	if (start < end)
		*PUSH(*spans) = (struct span){ start, end };
}

/* A cursor at `offset` in one of the reader's sections. */
static inline struct cursor reader_cursor(const struct reader *reader, struct bytes section,
					  uint64_t offset)
{
	struct cursor in = { section, 0, reader->sections.big_endian, false };

	cursor_bytes(&in, offset);
	return in;
}

/* Returns null on failure, with a message that names no file. A reader is never freed. */
struct reader *reader_open(struct elf_file *file, struct error *err);

/* Fills `sections`, as reader_open() does. */
void reader_find_sections(struct reader *reader, struct elf_file *file);

/* Whether a libdwarf call that was given `&reader->error` found what it was asked for. */
bool reader_ok(struct reader *reader, int result);

/* Lets `reader` take strings and addresses from `other`. */
bool reader_tie(struct reader *reader, struct reader *other);

/* Each DIE that these return is the caller's, to free with reader_release. Null means none. */
Dwarf_Die reader_next_unit(struct reader *reader, uint64_t *next_header);
Dwarf_Die reader_die(struct reader *reader, uint64_t offset);
Dwarf_Die reader_child(struct reader *reader, Dwarf_Die die);
Dwarf_Die reader_sibling(struct reader *reader, Dwarf_Die die);
void reader_release(Dwarf_Die die);

uint64_t reader_offset(struct reader *reader, Dwarf_Die die);
uint64_t reader_unit(struct reader *reader, Dwarf_Die die);
unsigned reader_version(Dwarf_Die die);
Dwarf_Half reader_tag(struct reader *reader, Dwarf_Die die);
const char *reader_string(struct reader *reader, Dwarf_Die die, Dwarf_Half attribute);
bool reader_number(struct reader *reader, Dwarf_Die die, Dwarf_Half attribute, uint64_t *value);
bool reader_reference(struct reader *reader, Dwarf_Die die, Dwarf_Half attribute,
		      struct die_ref *target);
uint64_t reader_address(struct reader *reader, Dwarf_Die die, Dwarf_Half attribute);
bool reader_flag(struct reader *reader, Dwarf_Die die, Dwarf_Half attribute);

/* The id that pairs a skeleton unit with its split unit. */
bool reader_split_id(struct reader *reader, Dwarf_Die unit, Dwarf_Sig8 *id);

/* Adds the code that `die` covers. `base` is its unit's low pc. */
void reader_ranges(struct reader *reader, Dwarf_Die die, uint64_t base, span_list *spans);
