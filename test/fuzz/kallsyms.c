/* A file for --kallsyms, and the naming of chains by it. */
#include "profile/kernel_code.h"
#include "targets.h"

#define MOST_FRAMES 64

/* As perf would describe the kernel, if it had moved by `slide`. */
static void name_chain(const struct kernel_file *file, uint64_t slide, struct notices *notices)
{
	struct profile profile = { 0 };
	struct kernel_code code;
	uint64_t pcs[MOST_FRAMES];

	kernel_code_init(&code, &profile, notices, "recording", file);
	kernel_code_map(&code, "[kernel.kallsyms]_stext", file->stext + slide, UINT32_MAX,
			file->stext + slide);
	for (size_t i = 0; i < MOST_FRAMES; i++) {
		const struct kernel_function *function =
			&file->functions.at[i / 2 % file->functions.count];

		pcs[i] = i % 2 ? function->start + slide : function->end;
		if (*function->module && i % 4 == 0)
			kernel_code_map(&code, pool_format(&profile.pool, "[%s]", function->module),
					function->start, 0x1000, 0);
	}
	kernel_code_extend(&code, PUSH(profile.recordings), NO_STACK, pcs, MOST_FRAMES);
	kernel_code_finish(&code);
	profile_deinit(&profile);
}

void fuzz_kallsyms(struct bytes input)
{
	struct kernel_file file;
	struct notices notices = { 0 };
	struct error err;

	if (kernel_file_parse(&file, "input", input, &notices, &err)) {
		/* Every address must have one name at most. */
		EACH (function, file.functions)
			if (function->start >= function->end ||
			    (function > file.functions.at && function[-1].end > function->start))
				abort();
		name_chain(&file, input.size % 2 << 16, &notices);
	}
	kernel_file_deinit(&file);
	notices_drop(&notices);
}
