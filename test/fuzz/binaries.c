/* The readers of binaries: ELF, unwinding tables, and the analysis of code. */
#include <string.h>

#include "arch/arm/methods.h"
#include "arch/arm/shared/ehabi.h"
#include "dwarf/file_table.h"
#include "dwarf/line_table.h"
#include "dwarf/object.h"
#include "dwarf/skim.h"
#include "references/facts.h"
#include "targets.h"

#define MOST_ADDRESSES 2048

static bool read_word(void *source, uint32_t address, uint32_t *word)
{
	const struct bytes *memory = source;

	if (memory->size < sizeof(*word) || address > memory->size - sizeof(*word))
		return false;
	memcpy(word, memory->data + address, sizeof(*word));
	return true;
}

/* The input is memory from address 0. Its first words are the index's address and size. */
void fuzz_ehabi(struct bytes input)
{
	struct ehabi_tables tables = { read_word, &input, 0, 0 };
	struct ehabi_rule rule;
	uint32_t start;

	if (!read_word(&input, 0, &tables.index) || !read_word(&input, 4, &tables.size))
		return;
	for (uint32_t entry = 0; entry < MIN(tables.size / 8, MOST_ADDRESSES); entry++) {
		if (ehabi_entry_start(&tables, entry, &start)) {
			ehabi_find(&tables, start, &rule);
			ehabi_find(&tables, start - 1, &rule);
		}
	}
}

static void visit_code(struct bytes input, uint64_t step,
		       void (*visit)(struct code *code, uint64_t vaddr))
{
	struct notices notices = { 0 };
	struct search search = { 0 };
	struct error err;
	struct elf_file *file = elf_file_open_bytes("input", input, &err);
	size_t visited = 0;

	if (!file)
		return;

	struct code code = { .module = module_open((struct module_files){ .binary = file }, &search,
						   &notices) };

	EACH (span, file->code)
		for (uint64_t vaddr = span->start; vaddr < span->end && visited++ < MOST_ADDRESSES;
		     vaddr += step)
			visit(&code, vaddr);
	code_deinit(&code);
	module_close(code.module);
	search_deinit(&search);
	notices_drop(&notices);
}

static void ask_tables(struct code *code, uint64_t vaddr)
{
	const struct query query = { vaddr, MODE_UNKNOWN, false, FLAGS_UNKNOWN };
	struct frame_rule rule;
	struct span span;

	method_cfi(code, &query, &rule);
	arm_by_exidx(code, &query, &rule);
	module_function_span(code->module, vaddr, &span);
}

void fuzz_frame_rules(struct bytes input)
{
	visit_code(input, 14, ask_tables);
}

static void ask_analysis(struct code *code, uint64_t vaddr)
{
	const struct query query = { vaddr, (enum mode)(vaddr % 3), vaddr & 2,
				     vaddr % FLAGS_UNKNOWN };
	address_list exports = { 0 };
	struct frame_rule rule;

	for (size_t i = 0; i < ARCH_METHODS; i++) {
		const struct arch *arch = module_file(code->module)->arch;
		unwind_method *ask =
			(query.interrupted ? arch->when_interrupted : arch->at_calls)[i].ask;

		if (ask)
			ask(code, &query, &rule);
	}
	code_reaches(code, vaddr | (vaddr >> 2 & 1),
		     code_function_start(code, vaddr + 64, query.mode));
	module_exports(code->module, "main", &exports);
	RELEASE(exports);
}

static void ask_facts(struct code *code, uint64_t vaddr)
{
	struct fact_finder finder = { 0 };
	struct pool pool = { 0 };

	facts_find(&finder, code, vaddr, &pool);
	fact_finder_deinit(&finder);
	pool_deinit(&pool);
}

void fuzz_code(struct bytes input)
{
	visit_code(input, 254, ask_facts);
	visit_code(input, 22, ask_analysis);
}

static void skim_values(const struct skim_die *die)
{
	static const unsigned attributes[] = { DW_AT_name,      DW_AT_linkage_name,
					       DW_AT_decl_file, DW_AT_abstract_origin,
					       DW_AT_low_pc,    DW_AT_call_return_pc };
	span_list spans = { 0 };
	struct die_ref target;
	const char *text;
	uint64_t number;

	for (size_t i = 0; i < COUNT_OF(attributes); i++) {
		const struct form_value value = skim_find(die, attributes[i]);

		if (skim_string(die->unit, value, &text))
			pool_intern(&die->unit->reader->pool, text);
		skim_address(die->unit, value, &number);
		if (skim_reference(die->unit, value, &target))
			skim_unit_at(die->unit->reader, target.offset);
	}
	skim_ranges(die, &spans);
	RELEASE(spans);
}

static void skim_first_unit(struct reader *reader)
{
	struct skim *unit = skim_unit_at(reader, 0);
	uint64_t offset = unit ? unit->root : 0;

	for (struct skim_die die;
	     unit && offset < unit->in.bytes.size && skim_read(unit, offset, &die);) {
		offset = die.end;
		if (die.tag)
			skim_values(&die);
		if (die.tag == DW_TAG_structure_type && !skim_past(&die, &offset))
			break;
	}
	EACH (header, reader->headers)
		if (header->skim)
			RELEASE(header->skim->abbreviations->list);
	RELEASE(reader->headers);
	map_deinit(&reader->tables);
	map_deinit(&reader->shapes);
}

/* The quick passes alone: in the product, a worker would hide their crashes. */
void fuzz_dwarf(struct bytes input)
{
	struct error err;
	struct elf_file *file = elf_file_open_bytes("input", input, &err);
	struct line_table table = { .file = file };
	struct reader reader = { 0 };
	file_entry_list files = { 0 };

	if (file && object_decompress(file, &err)) {
		reader_find_sections(&reader, file);
		skim_first_unit(&reader);
		file_table_read(&reader, 0, NULL, &files);
		EACH (entry, files)
			pool_format(&reader.pool, "%.99s/%.99s/%.99s", entry->base,
				    entry->directory, entry->name);
		line_table_decode(&table, reader.sections.line, 0);
		line_table_finish(&table);
		EACH (row, table.rows)
			line_table_find(&table, row->start + 1);
	}
	line_table_clear(&table);
	RELEASE(files);
	pool_deinit(&reader.pool);
	elf_file_close(file);
}
