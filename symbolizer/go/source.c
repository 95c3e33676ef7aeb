#include "go/source.h"

#include <string.h>

#include "base/map.h"

/* The words of `moduledata` that may hold `gofunc`, from which the functions' data is counted. */
#define FIRST_BASE_WORD 37
#define LAST_BASE_WORD 48
/* How many functions' trees must make sense for a layout to be accepted. */
#define WITNESSES 32
#define ABSENT UINT8_MAX

/* A function's inlined calls form a tree of `inlinedCall` nodes, and a pc-value table gives each
 * instruction's node. Their layout has changed more often than the table's magic number, so the
 * right one is found by trial. */
struct go_tree_layout {
	enum go_layout first, last;
	uint8_t values_index, data_index, node_size;
	/* Offsets in a node. One with no `call` starts with its parent, file and line instead. */
	uint8_t name, call, first_line;
};

static const struct go_tree_layout tree_layouts[] = {
	{ GO_1_20, GO_1_20, 2, 3, 16, 4, 8, 12 },
	{ GO_1_16, GO_1_18, 2, 3, 20, 12, 16, ABSENT },
	{ GO_1_2, GO_1_2, 2, 4, 20, 12, 16, ABSENT },     /* Go 1.13 to 1.15 */
	{ GO_1_2, GO_1_2, 1, 2, 20, 12, 16, ABSENT },     /* Go 1.12 */
	{ GO_1_2, GO_1_2, 1, 2, 16, 12, ABSENT, ABSENT }, /* Go 1.9 to 1.11 */
};

/* A place in the source, within the inlined call of node `node`, or within none if that is -1. */
struct position {
	int32_t node, file, line;
};

struct inlined_call {
	const char *name;
	unsigned first_line;
	struct position site;
};

void go_add_symbols(const struct go_table *table, struct symbols *symbols)
{
	struct map starts = { 0 };

	EACH (symbol, symbols->list)
		if (symbol->size)
			map_add(&starts, symbol->start, 0);
	for (size_t i = 0; i < go_function_count(table); i++) {
		if (map_find(&starts, table->entries.at[i], 0))
			continue;

		const struct go_function function = go_function_number(table, i);
		const uint64_t size = go_function_end(table, &function) - function.span.start;

		/* The table may list C code too, but does not say where that ends. */
		if (function.name && function.values[GO_LINES] && size)
			*PUSH(symbols->list) = (struct symbol){ .start = function.span.start,
								.size = size,
								.name = function.name,
								.is_function = true };
	}
	map_deinit(&starts);
}

static uint64_t tree_of(const struct go_source *source, const struct go_function *function)
{
	return go_function_data(source->table, function, source->trees->data_index,
				source->data_base);
}

static struct position position_at(const struct go_source *source,
				   const struct go_function *function, uint64_t vaddr)
{
	const struct go_table *table = source->table;
	struct position at = { -1, -1, 0 };

	go_value_at(table, function, function->values[GO_FILES], vaddr, &at.file);
	go_value_at(table, function, function->values[GO_LINES], vaddr, &at.line);
	if (source->trees ? tree_of(source, function) != 0 : table->layout > GO_1_2)
		go_value_at(table, function,
			    go_function_values(table, function,
					       (source->trees ?: tree_layouts)->values_index),
			    vaddr, &at.node);
	return at;
}

static uint32_t field(struct cursor node, size_t offset)
{
	cursor_bytes(&node, offset);
	return (uint32_t)cursor_unsigned(&node, 4);
}

/* A node's parent comes before it, so following the parents always ends. */
static bool read_call(const struct go_source *source, const struct go_function *function,
		      int32_t number, struct inlined_call *call)
{
	const struct go_tree_layout *layout = source->trees;
	const struct cursor node =
		elf_cursor_at(source->table->file,
			      tree_of(source, function) + (uint64_t)number * layout->node_size);

	if (cursor_remaining(&node) < layout->node_size)
		return false;
	call->name = go_name(source->table, field(node, layout->name));
	call->first_line = layout->first_line == ABSENT ? 0 : field(node, layout->first_line);
	if (layout->call == ABSENT)
		call->site = (struct position){ (int32_t)field(node, 0), (int32_t)field(node, 4),
						(int32_t)field(node, 8) };
	else
		call->site = position_at(source, function,
					 function->span.start + field(node, layout->call));
	return call->name && call->site.node < number && call->site.node >= -1 &&
	       call->site.line > 0 && go_file_name(source->table, function, call->site.file);
}

/* Whether the first few trees make sense, and there is at least one. */
static bool trees_fit(const struct go_source *source)
{
	const struct go_table *table = source->table;
	unsigned seen = 0;

	for (size_t i = 0; i < go_function_count(table) && seen < WITNESSES; i++) {
		const struct go_function function = go_function_number(table, i);
		const uint32_t nodes =
			go_function_values(table, &function, source->trees->values_index);
		struct inlined_call call;
		int32_t last = -1;

		if (!tree_of(source, &function))
			continue;
		for (struct go_run run = go_runs(table, &function, nodes); go_next_run(&run);)
			last = MAX(last, run.value);
		if (last < 0)
			continue;
		if (!read_call(source, &function, last, &call) || !strchr(call.name, '.'))
			return false;
		seen++;
	}
	return seen;
}

static bool find_data_base(struct go_source *source)
{
	const struct go_table *table = source->table;

	for (uint64_t word = FIRST_BASE_WORD; table->module_data && word <= LAST_BASE_WORD;
	     word++) {
		source->data_base = go_pointer_at(
			&table->pointers, table->module_data + word * table->file->word_size);
		if (trees_fit(source))
			return true;
	}
	return false;
}

struct go_source go_source_of(const struct go_table *table)
{
	for (size_t i = 0; i < COUNT_OF(tree_layouts); i++) {
		struct go_source source = { table, &tree_layouts[i], 0 };

		if (table->layout >= source.trees->first && table->layout <= source.trees->last &&
		    (table->layout >= GO_1_18 ? find_data_base(&source) : trees_fit(&source)))
			return source;
	}
	return (struct go_source){ .table = table };
}

static struct source_frame frame_at(const struct go_table *table,
				    const struct go_function *function, struct position at)
{
	const char *file = go_file_name(table, function, at.file);

	return (struct source_frame){ .file = file,
				      .declared_in = file,
				      .line = file && at.line > 0 ? (unsigned)at.line : 0 };
}

size_t go_source_frames(const struct go_source *source, uint64_t vaddr,
			struct source_frame frames[MAX_SOURCE_FRAMES])
{
	const struct go_table *table = source->table;
	struct go_function function;
	size_t count = 0;

	if (!go_function_at(table, vaddr, &function) || !function.values[GO_LINES] ||
	    vaddr >= go_function_end(table, &function))
		return 0;

	struct position at = position_at(source, &function, vaddr);

	while (at.node >= 0) {
		struct source_frame frame = frame_at(table, &function, at);
		struct inlined_call call;

		/* The line is then in some inlined function, and that of its call is unknown. */
		if (!source->trees || !read_call(source, &function, at.node, &call))
			call = (struct inlined_call){ .site = { -1, -1, 0 } };
		frame.name = call.name;
		frame.declared_at = call.first_line;
		if (count < MAX_SOURCE_FRAMES - 1)
			frames[count++] = frame;
		else
			call.site = (struct position){ -1, -1, 0 };
		at = call.site;
	}

	const struct source_frame start =
		frame_at(table, &function, position_at(source, &function, function.span.start));

	frames[count] = frame_at(table, &function, at);
	frames[count].name = function.name;
	frames[count].start = function.span.start;
	frames[count].declared_in = start.file;
	frames[count].declared_at = function.first_line ? function.first_line : start.line;
	return count + 1;
}
