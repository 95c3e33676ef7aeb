/* DWARF 5, section 6.2.4, and the same section of DWARF 4. */
#include "dwarf/file_table.h"

#include "dwarf/skim.h"

struct file_table {
	struct cursor in; /* Over the header. */
	struct skim unit; /* It has only its reader and its sizes. */
	string_list directories;
	file_entry_list *entries;
	const char *compiled_in; /* Empty if the unit does not say. */
};

/* Some builds of libdwarf take these for absolute paths, and others do not. */
static bool is_from_windows(const char *path)
{
	return *path == '\\' || (*path && path[1] == ':');
}

static void add_directory(struct file_table *table, const char *path)
{
	table->in.bad |= is_from_windows(path);
	*PUSH(table->directories) = path;
}

/* Directory 0 is the unit's own, so only the others can be relative to that. */
static void add_file(struct file_table *table, const char *name, uint64_t directory)
{
	struct file_entry entry = { "", "", name };

	table->in.bad |= directory >= table->directories.count || !*name || is_from_windows(name);
	if (table->in.bad)
		return;
	if (*name != '/')
		entry.directory = table->directories.at[directory];
	if (*name != '/' && directory && *entry.directory != '/')
		entry.base = table->compiled_in;
	*PUSH(*table->entries) = entry;
}

static void read_old_lists(struct file_table *table)
{
	struct cursor *in = &table->in;

	add_directory(table, table->compiled_in);
	for (const char *path; *(path = cursor_string(in));)
		add_directory(table, path);
	for (const char *name; *(name = cursor_string(in));) {
		add_file(table, name, cursor_uleb(in));
		cursor_uleb(in);
		cursor_uleb(in);
	}
}

static const char *read_path(struct file_table *table, unsigned form)
{
	const char *path = "";

	if (form == DW_FORM_string)
		return cursor_string(&table->in);

	const struct form_value value = form_read(table->unit.sizes, &table->in, form);

	table->in.bad |= !skim_string(&table->unit, value, &path);
	return path;
}

static void read_list(struct file_table *table, bool has_files)
{
	struct cursor *in = &table->in;
	const size_t columns = (size_t)cursor_unsigned(in, 1);
	uint64_t contents[UINT8_MAX], forms[UINT8_MAX];

	for (size_t i = 0; i < columns; i++) {
		contents[i] = cursor_uleb(in);
		forms[i] = cursor_uleb(in);
	}
	for (uint64_t rows = cursor_uleb(in); rows && !in->bad; rows--) {
		const char *path = NULL;
		uint64_t directory = 0;

		for (size_t i = 0; i < columns; i++) {
			if (contents[i] == DW_LNCT_path)
				path = read_path(table, (unsigned)forms[i]);
			else if (contents[i] == DW_LNCT_directory_index)
				directory =
					form_read(table->unit.sizes, in, (unsigned)forms[i]).number;
			else
				form_read(table->unit.sizes, in, (unsigned)forms[i]);
		}
		if (!path)
			in->bad = true;
		else if (has_files)
			add_file(table, path, directory);
		else
			add_directory(table, path);
	}
}

bool file_table_read(struct reader *reader, uint64_t offset, const char *compiled_in,
		     file_entry_list *entries)
{
	struct file_table table = { reader_cursor(reader, reader->sections.line, offset),
				    { .reader = reader },
				    .entries = entries,
				    .compiled_in = compiled_in ? compiled_in : "" };
	struct cursor *in = &table.in;

	table.unit.sizes.offset = cursor_enter_unit(in);

	const uint64_t version = cursor_unsigned(in, 2);

	cursor_bytes(in, version == 5 ? 2 : 0);
	in->bytes = cursor_bytes(in, cursor_unsigned(in, table.unit.sizes.offset));
	in->offset = 0;
	cursor_bytes(in, version >= 4 ? 5 : 4);
	cursor_bytes(in, cursor_unsigned(in, 1) - 1);
	if (version == 5) {
		read_list(&table, false);
		read_list(&table, true);
	} else {
		read_old_lists(&table);
	}
	RELEASE(table.directories);
	return !in->bad && version >= 2 && version <= 5;
}
