/* The layouts follow `pcHeader`, `moduledata` and `_func` in the source of Go's runtime. */
#include "go/table.h"

#include <string.h>

#define HEADER_START 8
#define NONE UINT32_MAX
#define FLAG_WRITES_SP 2
/* Which word of `moduledata` holds the start of the text. */
#define MODULE_TEXT 22
/* A file with no section names is searched, and only so many likely headers are tried. */
#define MAX_HEADERS 16

static const uint32_t magics[] = { [GO_1_2] = 0xfffffffb,
				   [GO_1_16] = 0xfffffffa,
				   [GO_1_18] = 0xfffffff0,
				   [GO_1_20] = 0xfffffff1 };

static struct cursor cursor_from(const struct go_table *table, uint64_t offset)
{
	struct cursor in = table->bytes;

	cursor_bytes(&in, offset);
	return in;
}

static uint32_t number_at(const struct go_table *table, uint64_t offset)
{
	struct cursor in = cursor_from(table, offset);

	return (uint32_t)cursor_unsigned(&in, 4);
}

/* The size of a function's address in the table. From 1.18, it is an offset into the text. */
static size_t entry_size(const struct go_table *table)
{
	return table->layout >= GO_1_18 ? 4 : table->file->word_size;
}

static uint64_t entry_at(const struct go_table *table, uint64_t offset)
{
	return table->layout >= GO_1_18 ? table->text + number_at(table, offset)
					: go_pointer_at(&table->pointers, table->header + offset);
}

static uint64_t record_of(const struct go_table *table, size_t number)
{
	struct cursor in = cursor_from(table, table->index + (2 * number + 1) * entry_size(table));

	return table->records + cursor_unsigned(&in, entry_size(table));
}

/* Go 1.26 no longer has the start of the text in the header. */
static void find_module_data(struct go_table *table)
{
	const uint64_t word = table->file->word_size;
	address_list found = { 0 };

	go_pointers_to(&table->pointers, table->header, &found);
	EACH (at, found)
		if (go_pointer_at(&table->pointers, *at + word) == table->header + table->names)
			table->module_data = *at;
	RELEASE(found);
	table->text = go_pointer_at(&table->pointers,
				    table->module_data ? table->module_data + MODULE_TEXT * word
						       : table->header + HEADER_START + 2 * word);
}

static bool read_entries(struct go_table *table, uint64_t count)
{
	const size_t size = entry_size(table);
	const struct cursor index = cursor_from(table, table->index);

	table->entries.count = 0;
	if (!count || count > UINT32_MAX || (count + 1) * 2 * size > cursor_remaining(&index))
		return false;
	for (size_t i = 0; i <= count; i++) {
		const uint64_t entry = entry_at(table, table->index + 2 * i * size);

		/* Each record repeats its function's address. */
		if ((i && entry < table->entries.at[i - 1]) ||
		    (i < count && entry != entry_at(table, record_of(table, i))))
			return false;
		*PUSH(table->entries) = entry;
	}
	return table->entries.at[count] - table->entries.at[0] <= table->file->bytes.size &&
	       elf_code_span(table->file, table->entries.at[0]) &&
	       elf_code_span(table->file, table->entries.at[count - 1]);
}

static bool starts_header(struct go_table *table, struct cursor in)
{
	const uint64_t magic = cursor_unsigned(&in, 4);

	for (table->layout = GO_1_2; magic != magics[table->layout]; table->layout++)
		if (table->layout == GO_1_20)
			return false;
	if (cursor_unsigned(&in, 2))
		return false;
	table->quantum = (unsigned)cursor_unsigned(&in, 1);
	return table->quantum && table->quantum <= 4 &&
	       cursor_unsigned(&in, 1) == table->file->word_size;
}

static bool read_header(struct go_table *table, uint64_t vaddr)
{
	const size_t word = table->file->word_size;

	table->header = vaddr;
	table->bytes = elf_cursor_at(table->file, vaddr);
	table->module_data = 0;
	if (!starts_header(table, table->bytes))
		return false;

	struct cursor in = cursor_from(table, HEADER_START);
	const uint64_t count = cursor_unsigned(&in, word);

	if (table->layout == GO_1_2) {
		table->names = table->values = table->records = 0;
		table->index = in.offset;
		table->files = number_at(table, table->index + (2 * count + 1) * word);
		return read_entries(table, count);
	}
	cursor_bytes(&in, table->layout == GO_1_16 ? word : 2 * word);
	table->names = cursor_unsigned(&in, word);
	table->units = cursor_unsigned(&in, word);
	table->files = cursor_unsigned(&in, word);
	table->values = cursor_unsigned(&in, word);
	table->index = table->records = cursor_unsigned(&in, word);
	if (table->layout >= GO_1_18)
		find_module_data(table);
	return read_entries(table, count);
}

/* An external linker merges the table into another section, and a file may have no sections. */
static bool search_for_header(struct go_table *table)
{
	unsigned tried = 0;
	size_t budget = table->file->bytes.size / 4; /* Damaged segments may overlap. */

	EACH (segment, table->file->segments) {
		const uint64_t start = (segment->vaddr + 3) & ~3ull;

		if (segment->type != PT_LOAD)
			continue;
		for (struct cursor in = elf_cursor_at(table->file, start);
		     budget && cursor_remaining(&in) >= HEADER_START; in.offset += 4, budget--) {
			if (in.bytes.data[in.offset + 1] != 0xff || !starts_header(table, in))
				continue;
			if (read_header(table, start + in.offset))
				return true;
			if (++tried == MAX_HEADERS)
				return false;
		}
	}
	return false;
}

/* llvm-strip garbles the section names of some Go programs, but leaves the note of their build id.
 */
static bool has_go_note(const struct elf_file *file)
{
	static const char type_and_owner[] = "\4\0\0\0Go\0";

	EACH (segment, file->segments) {
		const uint8_t *note =
			segment->type == PT_NOTE ? elf_bytes_at(file, segment->vaddr, 16) : NULL;

		if (note && memcmp(note + 8, type_and_owner, sizeof(type_and_owner)) == 0)
			return true;
	}
	return false;
}

struct go_table *go_table_open(const struct elf_file *file, struct notices *notices)
{
	const struct section *section = elf_section(file, ".gopclntab");
	const bool is_go = section || elf_section(file, ".noptrdata") || has_go_note(file);

	if (!file->has_code || (!is_go && elf_section(file, ".text")))
		return NULL;

	struct go_table *table = allocate(1, sizeof(*table));

	table->file = file;
	go_pointers_init(&table->pointers, file);
	if ((section && read_header(table, section->vaddr)) || search_for_header(table))
		return table;
	if (is_go)
		notice(notices,
		       "%s: cannot read its table of Go functions, which is damaged or has none of "
		       "the layouts of Go 1.2 to 1.26",
		       file->path);
	go_table_close(table);
	return NULL;
}

void go_table_close(struct go_table *table)
{
	if (!table)
		return;
	go_pointers_deinit(&table->pointers);
	RELEASE(table->entries);
	free(table);
}

struct go_function go_function_number(const struct go_table *table, size_t number)
{
	struct cursor in = cursor_from(table, record_of(table, number) + entry_size(table));
	struct go_function function = {
		.span = { table->entries.at[number], table->entries.at[number + 1] },
		.name = go_name(table, (uint32_t)cursor_unsigned(&in, 4)),
	};

	cursor_bytes(&in, 8);
	for (size_t i = 0; i < GO_VALUES; i++)
		function.values[i] = (uint32_t)cursor_unsigned(&in, 4);
	function.extra_values = (uint32_t)cursor_unsigned(&in, 4);
	if (table->layout >= GO_1_16)
		function.unit = (uint32_t)cursor_unsigned(&in, 4);
	if (table->layout >= GO_1_20)
		function.first_line = (unsigned)cursor_unsigned(&in, 4);

	const uint64_t first = cursor_unsigned(&in, 1), flags = cursor_unsigned(&in, 1);

	cursor_bytes(&in, 1);
	function.writes_sp = flags & FLAG_WRITES_SP;
	function.data_count = (uint32_t)cursor_unsigned(&in, 1);
	/* Before Go 1.12, these four bytes were all one count. */
	if (table->layout == GO_1_2 && !function.data_count)
		function.data_count = (uint32_t)first;
	function.extras = in.offset;
	return function;
}

bool go_function_at(const struct go_table *table, uint64_t vaddr, struct go_function *function)
{
	const size_t rank = table ? RANK(table->entries, vaddr) : 0;

	if (!rank || rank == table->entries.count)
		return false;
	*function = go_function_number(table, rank - 1);
	return true;
}

uint64_t go_function_end(const struct go_table *table, const struct go_function *function)
{
	struct go_run run = go_runs(table, function, function->values[GO_LINES]);

	while (go_next_run(&run))
		continue;
	return run.end == function->span.start ? function->span.end : run.end;
}

uint32_t go_function_values(const struct go_table *table, const struct go_function *function,
			    unsigned index)
{
	return index < function->extra_values ? number_at(table, function->extras + 4ull * index)
					      : 0;
}

uint64_t go_function_data(const struct go_table *table, const struct go_function *function,
			  unsigned index, uint64_t base)
{
	const uint64_t size = entry_size(table);
	const uint64_t list = (function->extras + 4ull * function->extra_values + size - 1) & -size;

	if (index >= function->data_count)
		return 0;
	if (table->layout < GO_1_18)
		return go_pointer_at(&table->pointers, table->header + list + index * size);

	const uint32_t offset = number_at(table, list + index * size);

	return offset == NONE ? 0 : base + offset;
}

struct go_run go_runs(const struct go_table *table, const struct go_function *function,
		      uint32_t values)
{
	return (struct go_run){
		.end = function->span.start,
		.value = -1,
		.in = cursor_from(table, values ? table->values + values : UINT64_MAX),
		.function = function->span,
		.quantum = table->quantum,
	};
}

/* A run is a zigzag-coded change of the value, and a length. No change ends the list, except in the
 * first run. */
bool go_next_run(struct go_run *run)
{
	const uint32_t change = (uint32_t)cursor_uleb(&run->in);
	const uint64_t length = (uint64_t)(uint32_t)cursor_uleb(&run->in) * run->quantum;

	if (run->in.bad || !length || run->end == run->function.end ||
	    (!change && run->end != run->function.start))
		return false;
	run->value = (int32_t)((uint32_t)run->value + (-(change & 1) ^ change >> 1));
	run->end += MIN(length, run->function.end - run->end);
	return true;
}

bool go_value_at(const struct go_table *table, const struct go_function *function, uint32_t values,
		 uint64_t vaddr, int32_t *value)
{
	for (struct go_run run = go_runs(table, function, values); go_next_run(&run);) {
		if (vaddr < run.end) {
			*value = run.value;
			return true;
		}
	}
	return false;
}

static const char *string_at(const struct go_table *table, uint64_t offset)
{
	struct cursor in = cursor_from(table, offset);

	in.bytes.size = MIN(in.bytes.size, in.offset + GO_LONGEST_NAME + 1);

	const char *text = cursor_string(&in);

	return *text ? text : NULL;
}

const char *go_name(const struct go_table *table, uint32_t offset)
{
	const struct cursor in = cursor_from(table, table->names + offset);

	/* From 1.16, the names follow one another, so the middle of one is a sign of damage. */
	if (table->layout == GO_1_2
		    ? !offset
		    : offset && (in.bad || !in.offset || in.bytes.data[in.offset - 1]))
		return NULL;
	return string_at(table, table->names + offset);
}

const char *go_file_name(const struct go_table *table, const struct go_function *function,
			 int32_t number)
{
	if (number < 0)
		return NULL;
	if (table->layout == GO_1_2)
		return number && (uint32_t)number < number_at(table, table->files)
			       ? string_at(table,
					   number_at(table, table->files + 4ull * (uint32_t)number))
			       : NULL;

	const uint32_t offset =
		number_at(table, table->units + 4 * ((uint64_t)function->unit + (uint32_t)number));

	return offset == NONE ? NULL : string_at(table, table->files + offset);
}
