#include "analysis/landmarks.h"

#include <string.h>

bool is_cold_part(const struct symbol *symbol)
{
	return strstr(symbol->name, ".cold");
}

/* In an ELF file's headers, an address of 0 means that there is none. */
static void add_entry(struct landmarks *landmarks, uint64_t entry)
{
	if (entry)
		*PUSH(landmarks->entries) = entry;
}

void landmarks_init(struct landmarks *landmarks, struct code_range code, struct module *module)
{
	const struct elf_file *file = code.file;

	*landmarks = (struct landmarks){ .code = code, .module = module };
	/* A library's entry point may be just the start of its code, which has no mode bit. */
	if (elf_segment(file, PT_INTERP) || file->type == ET_EXEC ||
	    file->entry & code.isa->mode_bit)
		add_entry(landmarks, file->entry);
	add_entry(landmarks, elf_dynamic_value(file, DT_INIT));
	add_entry(landmarks, elf_dynamic_value(file, DT_FINI));
	if (code.isa->list_boundaries)
		code.isa->list_boundaries(file, &landmarks->boundaries);
	SORT_BY_KEY(landmarks->boundaries);
	branch_index_init(&landmarks->branches, &landmarks->code);
}

void landmarks_deinit(struct landmarks *landmarks)
{
	RELEASE(landmarks->entries);
	RELEASE(landmarks->boundaries);
	branch_index_deinit(&landmarks->branches);
}

bool landmarks_is_callee(const struct landmarks *landmarks, uint64_t entry)
{
	const struct code_range *code = &landmarks->code;
	const struct instruction_set *isa = code->isa;
	const enum arrivals arrivals = branch_index_arrivals(&landmarks->branches, entry);

	if (!arrivals || !elf_code_span(code->file, entry))
		return false;

	const struct instruction first = code_range_decode(code, entry);

	if (arrivals == ARRIVALS_CALLS)
		return first.operation != OP_INVALID;
	/* A jump can also lead to a cold block, but that does not save the return address. */
	return isa->is_prologue && isa->is_prologue(&first) &&
	       (arrivals == ARRIVALS_ONE_CALL || transfers(&first, isa->link_register));
}

bool landmarks_is_start(const struct landmarks *landmarks, uint64_t address)
{
	const struct symbol *symbol =
		symbols_starting_at(module_symbols(landmarks->module), address);

	return (symbol && symbol_is_entry(symbol)) || landmarks_is_callee(landmarks, address) ||
	       landmarks_is_callee(landmarks, address | landmarks->code.isa->mode_bit);
}

uint64_t landmarks_first_start(const struct landmarks *landmarks, struct span span)
{
	const struct instruction_set *isa = landmarks->code.isa;
	const symbol_list *symbols = &module_symbols(landmarks->module)->list;

	for (size_t i = RANK_BELOW(*symbols, span.start);
	     i < symbols->count && symbols->at[i].start < span.end; i++)
		if (symbol_is_entry(&symbols->at[i]))
			span.end = align_down(isa, symbols->at[i].start);
	for (;; span.start++) {
		span.start = branch_index_next_target(&landmarks->branches, span);
		if (span.start == span.end || landmarks_is_callee(landmarks, span.start))
			return align_down(isa, span.start);
	}
}
