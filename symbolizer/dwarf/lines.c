#include "dwarf/lines.h"

#include <string.h>

struct file_list {
	uint64_t first, count;
	const char *names[];
};

/* Drops each "./", as compilers leave many. ".." stays, since a link may be behind it. */
static const char *tidy(struct pool *pool, char *path)
{
	char *out = path;

	for (const char *at = path; *at;) {
		if (out > path && out[-1] == '/' && (*at == '/' || strncmp(at, "./", 2) == 0))
			at += *at == '/' ? 1 : 2;
		else
			*out++ = *at++;
	}
	*out = '\0';
	return pool_intern(pool, path);
}

static struct file_list *read_file_list(struct reader *reader, Dwarf_Die unit, uint64_t version)
{
	Dwarf_Signed count = 0;
	char **names = NULL;

	if (!reader_ok(reader, dwarf_srcfiles(unit, &names, &count, &reader->error)))
		count = 0;

	struct file_list *list =
		pool_allocate(&reader->pool, sizeof(*list) + (size_t)count * sizeof(*list->names));

	/* It is the table's version that counts. gcc pairs version 5 units with version 3 tables.
	 */
	list->first = version < 5;
	list->count = (uint64_t)count;
	for (Dwarf_Signed i = 0; i < count; i++) {
		list->names[i] = tidy(&reader->pool, names[i]);
		dwarf_dealloc(reader->debug, names[i], DW_DLA_STRING);
	}
	if (count)
		dwarf_dealloc(reader->debug, names, DW_DLA_LIST);
	map_slot(&reader->file_lists, reader_offset(reader, unit), 0)->pointer = list;
	return list;
}

static const char *name_in(const struct file_list *list, uint64_t number)
{
	return list && number - list->first < list->count ? list->names[number - list->first]
							  : NULL;
}

/* Null if the unit has no table. */
static Dwarf_Line_Context open_table(struct reader *reader, Dwarf_Die unit,
				     const struct file_list **files)
{
	Dwarf_Line_Context context = NULL;
	Dwarf_Unsigned version = 0;
	Dwarf_Small tables;

	if (!reader_ok(reader, dwarf_srclines_b(unit, &version, &tables, &context, &reader->error)))
		context = NULL;
	*files = map_get(&reader->file_lists, reader_offset(reader, unit), 0).pointer;
	if (!*files)
		*files = read_file_list(reader, unit, version);
	return context;
}

static void add_rows(struct reader *reader, Dwarf_Line *lines, Dwarf_Signed count,
		     const struct file_list *files, const struct elf_file *file, line_table *table)
{
	struct line_row row = { 0 };
	bool open = false, live = false;

	for (Dwarf_Signed i = 0; i < count; i++) {
		Dwarf_Unsigned number = 0, file_number = 0;
		Dwarf_Addr address = 0;
		Dwarf_Bool ends = false;

		reader_ok(reader, dwarf_lineaddr(lines[i], &address, &reader->error));
		reader_ok(reader, dwarf_lineendsequence(lines[i], &ends, &reader->error));
		reader_ok(reader, dwarf_lineno(lines[i], &number, &reader->error));
		reader_ok(reader, dwarf_line_srcfileno(lines[i], &file_number, &reader->error));
		row.end = address;
		if (!open)
			live = elf_code_span(file, address);
		else if (live && row.start < row.end)
			*PUSH(*table) = row;
		open = !ends;
		row = (struct line_row){ address, 0, name_in(files, file_number),
					 (unsigned)number };
	}
}

void lines_read(struct reader *reader, Dwarf_Die unit, const struct elf_file *file,
		line_table *table)
{
	const struct file_list *files;
	Dwarf_Line_Context context = open_table(reader, unit, &files);
	Dwarf_Signed count;
	Dwarf_Line *lines;

	if (!context)
		return;
	if (reader_ok(reader,
		      dwarf_srclines_from_linecontext(context, &lines, &count, &reader->error)))
		add_rows(reader, lines, count, files, file, table);
	dwarf_srclines_dealloc_b(context);
	SORT(*table, compare_first_u64);
}

const struct line_row *lines_find(const line_table *table, uint64_t vaddr)
{
	size_t rank = RANK(*table, vaddr);

	return rank && vaddr < table->at[rank - 1].end ? &table->at[rank - 1] : NULL;
}

const char *lines_file_name(struct reader *reader, uint64_t unit_offset, uint64_t number)
{
	const struct file_list *files = map_get(&reader->file_lists, unit_offset, 0).pointer;
	Dwarf_Die unit = files ? NULL : reader_die(reader, unit_offset);
	Dwarf_Line_Context context = unit ? open_table(reader, unit, &files) : NULL;

	if (context)
		dwarf_srclines_dealloc_b(context);
	reader_release(unit);
	return name_in(files, number);
}
