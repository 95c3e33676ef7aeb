/* Usage: compare_aarch64_rules BINARY FILE-WITH-CFI < ADDRESSES
 * Analyses an aarch64 binary, and compares the rule at each address with the compiler's CFI.
 * For each address that the CFI covers, it prints the address, a verdict and the function's start.
 * Addresses are hexadecimal. */
#include <inttypes.h>
#include <stdio.h>

#include "analysis/methods.h"
#include "arch/aarch64/registers.h"

static bool same_cfa(const struct frame_rule *a, const struct frame_rule *b)
{
	if (a->cfa_register == b->cfa_register)
		return a->cfa_offset == b->cfa_offset;

	/* One may go by sp though there is a frame pointer, which points at its saved value. */
	const struct frame_rule *by_fp = a->cfa_register == AARCH64_FP ? a : b;
	const struct register_rule saved = (by_fp == a ? b : a)->registers[AARCH64_FP];

	return by_fp->cfa_register == AARCH64_FP && saved.place == PLACE_STACK &&
	       by_fp->cfa_offset == -saved.value;
}

/* In a prologue or an epilogue, a register and its slot can both hold the value. */
static bool same_place(struct register_rule truth, struct register_rule found, bool at_call)
{
	if (truth.place == found.place)
		return truth.value == found.value;
	return !at_call && found.place != PLACE_LOST;
}

static const char *judge(struct code *code, uint64_t vaddr, const struct frame_rule *truth)
{
	uint64_t target;
	const uint8_t *window =
		elf_bytes_at(module_binary(code->module), vaddr + 4 - CALL_WINDOW, CALL_WINDOW);
	const bool at_call =
		window && arch_of(EM_AARCH64)->call_before(window, vaddr + 4, &target) != CALL_NONE;
	const struct query query = { vaddr, MODE_PLAIN, !at_call, FLAGS_UNKNOWN };
	struct frame_rule found;

	if (method_analysis(code, &query, &found) != FINDING_RULE || found.cfa_is_lower_bound)
		return "unknown";
	for (unsigned i = AARCH64_FP; i <= AARCH64_LR; i++)
		if (!same_place(truth->registers[i], found.registers[i], at_call))
			return "wrong";
	return same_cfa(truth, &found) ? "right" : "wrong";
}

int main(int argc, char **argv)
{
	struct error err = { "usage: compare_aarch64_rules BINARY FILE-WITH-CFI < ADDRESSES" };
	struct module_files files = { .binary = argc == 3 ? elf_file_open(argv[1], &err) : NULL };
	struct elf_file *reference = files.binary ? elf_file_open(argv[2], &err) : NULL;

	if (!reference) {
		fprintf(stderr, "%s\n", err.text);
		return EXIT_FAILURE;
	}

	struct search search = { 0 };
	struct notices notices = { 0 };
	struct code code = code_of(module_open(files, &search, &notices));
	struct cfi *cfi = cfi_open(reference, &notices);

	for (char line[32]; fgets(line, sizeof(line), stdin);) {
		const uint64_t vaddr = strtoull(line, NULL, 16);
		struct analysed where = { 0 };
		struct frame_rule truth;

		/* The entry point has no caller to compare. */
		if (!cfi_rule(cfi, vaddr, &truth) ||
		    truth.registers[AARCH64_LR].place == PLACE_LOST)
			continue;
		code_analyse(&code, vaddr, MODE_UNKNOWN, &where);
		printf("%" PRIx64 " %s %" PRIx64 "\n", vaddr, judge(&code, vaddr, &truth),
		       where.function);
	}
	cfi_close(cfi);
	code_deinit(&code);
	module_close(code.module);
	elf_file_close(reference);
	return EXIT_SUCCESS;
}
