#include "dwarf/lines.h"

#include <string.h>

#include "dwarf/file_table.h"

struct listed_file {
	struct file_entry entry;
	const char *path; /* Null until it is needed. */
};

struct file_list {
	uint64_t first, count;
	struct listed_file files[];
};

/* Joins the parts, and drops each "./", as compilers leave many. ".." stays, since it may follow a
 * symbolic link. */
static const char *path_of(struct pool *pool, struct file_entry entry)
{
	const char *const parts[] = { entry.base, entry.directory, entry.name };
	char *path = allocate(strlen(*parts) + strlen(parts[1]) + strlen(parts[2]) + 3, 1);
	char *out = path;

	for (size_t i = 0; i < COUNT_OF(parts); i++) {
		if (out > path && out[-1] != '/')
			*out++ = '/';
		for (const char *at = parts[i]; *at;) {
			const bool is_dot =
				*at == '.' && (at[1] == '/' || (!at[1] && i + 1 < COUNT_OF(parts)));

			if (out > path && out[-1] == '/' && (*at == '/' || is_dot))
				at++;
			else
				*out++ = *at++;
		}
	}

	const char *kept = pool_intern_bytes(pool, path, (size_t)(out - path));

	free(path);
	return kept;
}

/* In DWARF 5, directory 0 is the unit's own. If it is relative, older libdwarfs join it to itself.
 */
static const char *drop_repeated(const char *directory, const char *path)
{
	const size_t length = directory && *directory != '/' ? strlen(directory) : 0;

	if (!length || strncmp(path, directory, length) != 0 || path[length] != '/')
		return path;

	const char *rest = path + length + 1;

	return strncmp(rest, path, length + 1) == 0 ? rest : path;
}

static void list_with_libdwarf(const struct die *unit, unsigned version, file_entry_list *entries)
{
	const char *repeated = version == 5 && READER_REPEATS_DIRECTORY_0
				       ? die_string(unit, DW_AT_comp_dir)
				       : NULL;
	struct reader *reader = unit->reader;
	Dwarf_Die handle = die_handle(unit);
	Dwarf_Signed count;
	char **paths;

	entries->count = 0;
	reader->read_lines = true;
	if (handle && reader_ok(reader, dwarf_srcfiles(handle, &paths, &count, &reader->error)))
		for (Dwarf_Signed i = 0; i < count; i++)
			*PUSH(*entries) =
				(struct file_entry){ "", "", drop_repeated(repeated, paths[i]) };
}

static struct file_list *read_file_list(struct reader *reader, uint64_t unit_offset)
{
	file_entry_list entries = { 0 };
	unsigned version = 0;
	struct die unit;
	uint64_t offset;

	/* libdwarf tells the version only after running the whole line program. */
	if (die_at(reader, unit_offset, &unit) && die_number(&unit, DW_AT_stmt_list, &offset))
		version = line_table_version(reader->sections.line, reader->sections.big_endian,
					     offset);
	if (version &&
	    (reader->no_line_pass ||
	     !file_table_read(reader, offset, die_string(&unit, DW_AT_comp_dir), &entries)))
		list_with_libdwarf(&unit, version, &entries);

	struct file_list *list = allocate(1, sizeof(*list) + entries.count * sizeof(*list->files));

	/* Before version 5, files count from 1. The table's version decides, not the unit's: gcc
	 * can give a version 5 unit a version 3 table. */
	list->first = version < 5;
	EACH (entry, entries)
		list->files[list->count++].entry = *entry;
	RELEASE(entries);
	return list;
}

const char *lines_file_name(struct reader *reader, uint64_t unit_offset, uint64_t number)
{
	union map_value *slot = map_slot(&reader->file_lists, unit_offset, 0);
	struct file_list *list = slot->pointer =
		slot->pointer ? slot->pointer : read_file_list(reader, unit_offset);

	if (number - list->first >= list->count)
		return NULL;

	struct listed_file *file = &list->files[number - list->first];

	if (!file->path)
		file->path = path_of(&reader->pool, file->entry);
	return file->path;
}

void lines_forget_files(struct reader *reader, uint64_t unit_offset)
{
	void *list = map_get(&reader->file_lists, unit_offset, 0).pointer;

	if (list)
		map_slot(&reader->file_lists, unit_offset, 0)->pointer = NULL;
	free(list);
}

static void add_row(struct reader *reader, Dwarf_Line line, struct line_table *table)
{
	Dwarf_Unsigned number = 0, file = 0, isa, discriminator = 0;
	Dwarf_Addr address = 0;
	Dwarf_Bool ends = false, is_epilogue = false, unused;

	reader_ok(reader, dwarf_lineaddr(line, &address, &reader->error));
	reader_ok(reader, dwarf_lineendsequence(line, &ends, &reader->error));
	reader_ok(reader, dwarf_lineno(line, &number, &reader->error));
	reader_ok(reader, dwarf_line_srcfileno(line, &file, &reader->error));
	reader_ok(reader, dwarf_prologue_end_etc(line, &unused, &is_epilogue, &isa, &discriminator,
						 &reader->error));
	/* libdwarf also marks the start of an epilogue as the end of a sequence. */
	line_table_add(table,
		       (struct line_row){ address, (uint32_t)file, (uint32_t)number,
					  (uint32_t)discriminator },
		       ends && !is_epilogue);
}

static void read_with_libdwarf(struct reader *reader, Dwarf_Die unit, struct line_table *table)
{
	Dwarf_Unsigned version;
	Dwarf_Line_Context context;
	Dwarf_Small tables;
	Dwarf_Signed count;
	Dwarf_Line *lines;

	if (!unit ||
	    !reader_ok(reader, dwarf_srclines_b(unit, &version, &tables, &context, &reader->error)))
		return;
	reader->read_lines = true;
	if (reader_ok(reader,
		      dwarf_srclines_from_linecontext(context, &lines, &count, &reader->error)))
		for (Dwarf_Signed i = 0; i < count; i++)
			add_row(reader, lines[i], table);
	dwarf_srclines_dealloc_b(context);
}

/* A sequence starts in file 1, but libdwarf 20210528 starts it in file 0 in DWARF 5. Only the line
 * program tells those rows from the ones that ask for file 0. A row that the quick pass does not
 * reach gets no file. */
static void correct_file_0(const struct die *unit, uint64_t offset, struct line_table *table)
{
	struct reader *reader = unit->reader;
	const char *file_0 = lines_file_name(reader, unit->offset, 0);
	struct line_table quick;

	if (!file_0 || file_0 == lines_file_name(reader, unit->offset, 1))
		return;
	line_table_init(&quick, table->file);
	line_table_decode(&quick, reader->sections.line, offset);
	for (size_t i = 0; i < table->rows.count; i++) {
		struct line_row *row = &table->rows.at[i];
		const bool is_reached =
			i < quick.rows.count && quick.rows.at[i].start == row->start;

		if (!row->file)
			row->file = is_reached ? quick.rows.at[i].file : UINT32_MAX;
	}
	line_table_clear(&quick);
}

void lines_read(const struct die *unit, struct line_table *table)
{
	struct reader *reader = unit->reader;
	uint64_t offset;

	if (die_number(unit, DW_AT_stmt_list, &offset) &&
	    (reader->no_line_pass || !line_table_decode(table, reader->sections.line, offset))) {
		line_table_clear(table);
		read_with_libdwarf(reader, die_handle(unit), table);
		if (READER_STARTS_IN_FILE_0)
			correct_file_0(unit, offset, table);
	}
	line_table_finish(table);
}
