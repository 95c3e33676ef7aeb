/* Usage: compare_rules BINARY DEBUG-FILE
 * Analyses a stripped ARM binary, and compares the frame that is found at each call with the
 * compiler's own .debug_frame. Prints a line for each call that differs. The last line counts the
 * frames that are right, wrong and unknown, and the right ones whose function is right too. */
#include <inttypes.h>
#include <stdio.h>

#include "analysis/methods.h"
#include "arch/arm/registers.h"

static bool same_caller(const struct frame_rule *a, const struct frame_rule *b)
{
	return a->registers[ARM_LR].place == b->registers[ARM_LR].place &&
	       a->registers[ARM_LR].value == b->registers[ARM_LR].value &&
	       (a->cfa_register != b->cfa_register || a->cfa_offset == b->cfa_offset);
}

/* Reads one hexadecimal return address per line, with the Thumb bit, from standard input. */
int main(int argc, char **argv)
{
	struct notices notices = { 0 };
	struct search search = { 0 };
	struct error err = { "usage: compare_rules BINARY DEBUG-FILE" };
	struct elf_file *binary = argc == 3 ? elf_file_open(argv[1], &err) : NULL;
	struct elf_file *debug = binary ? elf_file_open(argv[2], &err) : NULL;
	unsigned long right = 0, wrong = 0, unknown = 0, grouped = 0;
	char line[32];

	if (!debug) {
		fprintf(stderr, "%s\n", err.text);
		return EXIT_FAILURE;
	}

	struct code code =
		code_of(module_open((struct module_files){ .binary = binary }, &search, &notices));
	struct cfi *cfi = cfi_open(debug, &notices);

	while (fgets(line, sizeof(line), stdin)) {
		uint64_t address = strtoull(line, NULL, 16);
		struct query query = { (address & ~1ull) - 1, address & 1 ? MODE_THUMB : MODE_PLAIN,
				       false, FLAGS_UNKNOWN };
		struct frame_rule truth, found;
		struct span span;

		if (!cfi_rule(cfi, query.vaddr, &truth) ||
		    truth.registers[ARM_LR].place != PLACE_STACK)
			continue;
		if (method_analysis(&code, &query, &found) != FINDING_RULE ||
		    found.registers[ARM_LR].place != PLACE_STACK) {
			printf("unknown %" PRIx64 "\n", address);
			unknown++;
		} else if (!same_caller(&truth, &found)) {
			printf("wrong %" PRIx64 "\n", address);
			wrong++;
		} else {
			right++;
			cfi_function(cfi, query.vaddr, &span);
			if (code_function_start(&code, query.vaddr, query.mode) == span.start)
				grouped++;
			else
				printf("misgrouped %" PRIx64 "\n", address);
		}
	}
	printf("%lu %lu %lu %lu\n", right, wrong, unknown, grouped);
	cfi_close(cfi);
	code_deinit(&code);
	module_close(code.module);
	elf_file_close(debug);
	return EXIT_SUCCESS;
}
