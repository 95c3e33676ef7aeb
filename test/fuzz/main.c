/* libFuzzer's entry points. FUZZ_TARGET chooses the target. */
#include <pthread.h>
#include <sanitizer/common_interface_defs.h>
#include <signal.h>
#include <string.h>

#include "targets.h"

static const struct {
	const char *name;
	fuzz_target *run;
} targets[] = {
	{ "journal", fuzz_journal },
	{ "gperftools", fuzz_gperftools },
	{ "heap", fuzz_heap },
	{ "maps", fuzz_maps },
	{ "proto", fuzz_proto },
	{ "raw", fuzz_raw },
	{ "perf-data", fuzz_perf_data },
	{ "core", fuzz_core },
	{ "bundle", fuzz_bundle },
	{ "crash-log", fuzz_crash_log },
	{ "ehabi", fuzz_ehabi },
	{ "eh-frame", fuzz_eh_frame },
	{ "mapped-file", fuzz_mapped_file },
	{ "frame-rules", fuzz_frame_rules },
	{ "code", fuzz_code },
	{ "dwarf", fuzz_dwarf },
	{ "go", fuzz_go },
	{ "perf-map", fuzz_perf_map },
	{ "kallsyms", fuzz_kallsyms },
	{ "replies", fuzz_replies },
};

/* A worker that libdwarf crashes is no finding: the product is made to outlive that. */
static void forget_the_fuzzer(void)
{
	static const int signals[] = { SIGSEGV, SIGBUS, SIGABRT, SIGILL, SIGFPE };

	__sanitizer_set_death_callback(NULL);
	for (size_t i = 0; i < COUNT_OF(signals); i++)
		signal(signals[i], SIG_DFL);
}

int LLVMFuzzerInitialize(int *argc UNUSED, char ***argv UNUSED)
{
	return pthread_atfork(NULL, NULL, forget_the_fuzzer);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *name = getenv("FUZZ_TARGET");

	for (size_t i = 0; name && i < COUNT_OF(targets); i++) {
		if (strcmp(name, targets[i].name) == 0) {
			targets[i].run((struct bytes){ data, size });
			return 0;
		}
	}
	fputs("FUZZ_TARGET names no target\n", stderr);
	abort();
}
