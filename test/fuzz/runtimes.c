/* What language runtimes leave for us: Go's table of functions, and a JIT compiler's map. */
#include "go/callers.h"
#include "go/source.h"
#include "profile/perf_map.h"
#include "targets.h"

#define MOST_ADDRESSES 512

/* The input is the stack too, over and over. */
static bool read_word(void *arg, uint64_t address, uint64_t *value)
{
	struct cursor in = { .bytes = *(const struct bytes *)arg };

	in.offset = (size_t)(address % in.bytes.size);
	*value = cursor_unsigned(&in, address % 3 ? 1 : 4);
	return !in.bad;
}

static bool read_register(void *arg, unsigned number, uint64_t *value)
{
	return read_word(arg, number, value);
}

static void visit_functions(const struct go_table *table, struct bytes input)
{
	const struct go_source source = go_source_of(table);
	struct source_frame frames[MAX_SOURCE_FRAMES];

	for (uint64_t i = 0; i < MOST_ADDRESSES; i++) {
		const uint64_t vaddr = table->entries.at[i % table->entries.count] + i / 8;
		const struct go_frame frame = go_frame_at(table, vaddr);
		struct go_walk walk = { read_word, read_register, &input };
		struct go_caller caller = { .sp = i };

		go_source_frames(&source, vaddr, frames);
		for (unsigned step = 0; frame.role && step < 4; step++)
			go_find_caller(
				&walk,
				&(struct go_callee){ &frame, caller.sp, 0, step & 1, step & 2 },
				&caller);
	}
}

void fuzz_go(struct bytes input)
{
	struct notices notices = { 0 };
	struct symbols symbols = { 0 };
	struct error err;
	struct elf_file *file = elf_file_open_bytes("input", input, &err);
	struct go_table *table = file ? go_table_open(file, &notices) : NULL;

	if (table) {
		go_add_symbols(table, &symbols);
		visit_functions(table, input);
	}
	symbols_deinit(&symbols);
	go_table_close(table);
	elf_file_close(file);
	notices_drop(&notices);
}

void fuzz_perf_map(struct bytes input)
{
	perf_map_queries queries = { 0 };
	struct pool pool = { 0 };

	for (uint64_t pc = 0; pc < 0x100; pc += 6)
		PUSH(queries)->pc = pc;
	PUSH(queries)->pc = UINT64_MAX;
	perf_map_answer(input, input.size & 1, queries, &pool);
	EACH (query, queries)
		perf_map_name(query, &pool);
	RELEASE(queries);
	pool_deinit(&pool);
}
