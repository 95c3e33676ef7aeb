#include "dwarf/lines.h"

#include <string.h>

struct file_list {
	uint64_t first, count;
	char **paths; /* As libdwarf gave them. */
	const char *tidied[];
};

/* Drops each "./", as compilers leave many. ".." stays, since it may follow a symbolic link. */
static const char *tidy(struct pool *pool, char *path)
{
	char *out = path;

	for (const char *at = path; *at;) {
		if (out > path && out[-1] == '/' && (*at == '/' || (*at == '.' && at[1] == '/')))
			at += *at == '/' ? 1 : 2;
		else
			*out++ = *at++;
	}
	*out = '\0';
	return pool_intern(pool, path);
}

/* 0 if it is not known. libdwarf tells it only after running the whole line program. */
static unsigned version_of_table(struct reader *reader, Dwarf_Die unit)
{
	uint64_t offset;

	if (!reader_number(reader, unit, DW_AT_stmt_list, &offset))
		return 0;
	return line_table_version(reader->sections.line, reader->sections.big_endian, offset);
}

static struct file_list *read_file_list(struct reader *reader, uint64_t unit_offset)
{
	Dwarf_Die unit = reader_die(reader, unit_offset);
	const unsigned version = unit ? version_of_table(reader, unit) : 0;
	Dwarf_Signed count = 0;
	char **paths = NULL;

	if (!version || !reader_ok(reader, dwarf_srcfiles(unit, &paths, &count, &reader->error)))
		count = 0;

	struct file_list *list =
		pool_allocate(&reader->pool, sizeof(*list) + (size_t)count * sizeof(*list->tidied));

	/* Before version 5, files count from 1. The table's version decides, not the unit's: gcc
	 * can give a version 5 unit a version 3 table. */
	*list = (struct file_list){ version < 5, (uint64_t)count, paths };
	reader_release(unit);
	return list;
}

const char *lines_file_name(struct reader *reader, uint64_t unit_offset, uint64_t number)
{
	union map_value *slot = map_slot(&reader->file_lists, unit_offset, 0);
	struct file_list *list = slot->pointer =
		slot->pointer ? slot->pointer : read_file_list(reader, unit_offset);

	number -= list->first;
	if (number >= list->count)
		return NULL;
	if (!list->tidied[number])
		list->tidied[number] = tidy(&reader->pool, list->paths[number]);
	return list->tidied[number];
}

static void add_row(struct reader *reader, Dwarf_Line line, struct line_table *table)
{
	Dwarf_Unsigned number = 0, file = 0, isa, discriminator = 0;
	Dwarf_Addr address = 0;
	Dwarf_Bool ends = false, unused;

	reader_ok(reader, dwarf_lineaddr(line, &address, &reader->error));
	reader_ok(reader, dwarf_lineendsequence(line, &ends, &reader->error));
	reader_ok(reader, dwarf_lineno(line, &number, &reader->error));
	reader_ok(reader, dwarf_line_srcfileno(line, &file, &reader->error));
	reader_ok(reader, dwarf_prologue_end_etc(line, &unused, &unused, &isa, &discriminator,
						 &reader->error));
	line_table_add(table,
		       (struct line_row){ address, (uint32_t)file, (uint32_t)number,
					  (uint32_t)discriminator },
		       ends);
}

static void read_with_libdwarf(struct reader *reader, Dwarf_Die unit, struct line_table *table)
{
	Dwarf_Unsigned version;
	Dwarf_Line_Context context;
	Dwarf_Small tables;
	Dwarf_Signed count;
	Dwarf_Line *lines;

	if (!reader_ok(reader, dwarf_srclines_b(unit, &version, &tables, &context, &reader->error)))
		return;
	reader->read_lines = true;
	if (reader_ok(reader,
		      dwarf_srclines_from_linecontext(context, &lines, &count, &reader->error)))
		for (Dwarf_Signed i = 0; i < count; i++)
			add_row(reader, lines[i], table);
	dwarf_srclines_dealloc_b(context);
}

void lines_read(struct reader *reader, Dwarf_Die unit, struct line_table *table)
{
	uint64_t offset;

	if (reader->no_line_pass || !reader_number(reader, unit, DW_AT_stmt_list, &offset) ||
	    !line_table_decode(table, reader->sections.line, offset)) {
		line_table_clear(table);
		read_with_libdwarf(reader, unit, table);
	}
	line_table_finish(table);
}
