/* The lines that crossprof-addr2line reads. */
#include "addr2line/crash_log.h"
#include "base/lines.h"
#include "targets.h"

/* FUZZ_PROGRAM is the program of the seeds, so that their frames are placed in it. */
void fuzz_crash_log(struct bytes input)
{
	struct line_reader reader = { .rest = input };
	struct search search = { 0 };
	struct notices notices = { 0 };
	struct crash_log log = { 0 };
	string_list lines = { 0 };
	struct files files;

	files_init(&files, &search, &notices);
	files.executable = getenv("FUZZ_PROGRAM");
	for (const char *line; (line = line_next_shown(&reader));)
		*PUSH(lines) = string_copy(line);

	struct address_query *queries = allocate(lines.count, sizeof(*queries));

	crash_log_read(&log, &files, lines, queries);
	for (size_t i = 0; i < lines.count; i++) {
		files_resolve(&files, &queries[i], &(uint64_t){ 0 });
		free((void *)lines.at[i]);
	}
	free(queries);
	RELEASE(lines);
	line_reader_deinit(&reader);
	crash_log_deinit(&log);
	files_deinit(&files);
	search_deinit(&search);
	notices_drop(&notices);
}
