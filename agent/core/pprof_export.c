#include "core/pprof_export.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "core/journal_lines.h"
#include "core/module_records.h"
#include "core/pprof_stacks.h"
#include "core/service.h"

struct exporter {
	struct patience patience; /* Its steps are records and lines. */
	struct output output;
};

static long write_journal(struct exporter *exporter, int journal_fd)
{
	struct journal_lines lines = journal_lines_begin(&exporter->output, false);
	uint8_t bytes[JOURNAL_LINE_BYTES];
	long got;

	for (uint64_t offset = 0; (got = sys_pread(journal_fd, bytes, sizeof(bytes), offset)) > 0;
	     offset += (uint64_t)got) {
		journal_lines_write(&lines, bytes, (size_t)got);
		if (!service_has_time(&exporter->patience))
			return -ETIME;
	}
	journal_lines_end(&lines);
	return got;
}

static long write_file(struct exporter *exporter, const struct journal *journal,
		       const struct pprof_export *how)
{
	struct output *output = &exporter->output;
	const uintptr_t header[] = { 0, 3, 0, how->period_us, 0 };

	output_write(output, header, sizeof(header));

	long result = pprof_stacks_write(journal, how->stack_words, &exporter->patience, output);

	module_records_mappings(output);
	if (!result && journal->max_size && output->size + journal->output.size > journal->max_size)
		result = -EFBIG;
	if (!result)
		result = write_journal(exporter, journal->output.fd);
	output_flush(output);
	if (!result && journal->max_size && output->size > journal->max_size)
		result = -EFBIG;
	return result ? result : output->error;
}

/* False if the name now belongs to another file, which must not be replaced. */
static bool still_named(const struct journal *journal, struct sys_file *file)
{
	struct sys_file named;

	return sys_fstat(journal->output.fd, file) == 0 &&
	       sys_stat(journal->location.directory, journal->location.name, &named) == 0 &&
	       named.inode == file->inode && named.device == file->device;
}

long pprof_export_replace(const struct journal *journal, const struct pprof_export *how,
			  uint64_t *size)
{
	const struct output_location *location = &journal->location;
	struct sys_file file;
	char temporary[OUTPUT_TEMPORARY_MAX];

	if (journal->max_size && journal->output.size > journal->max_size - journal->max_size / 8)
		return -EFBIG;
	if (!still_named(journal, &file))
		return -ESTALE;

	struct exporter *exporter = sys_allocate(sizeof(*exporter));

	if (!exporter)
		return -ENOMEM;
	exporter->patience.limit = how->patience;

	int fd = output_create_temporary(location->directory, temporary);

	output_init(&exporter->output, fd, 0);
	if (fd >= 0)
		sys(fchmod, fd, file.mode & 0777);

	long result = fd < 0 ? fd : write_file(exporter, journal, how);

	if (!result && how->sync)
		result = service_sync(fd);
	if (fd >= 0) {
		long closed = sys(close, fd);

		result = result ? result : closed;
	}
	if (!result)
		result = sys(renameat, location->directory, temporary, location->directory,
			     location->name);
	if (result)
		sys(unlinkat, location->directory, temporary, 0);
	*size = exporter->output.size;
	sys_release(exporter, sizeof(*exporter));
	return result;
}

/* Decodes the start of the embedded journal. Returns how many bytes it has stored. */
static size_t read_start(int fd, uint8_t start[JOURNAL_START_SIZE])
{
	static const char tag[] = "\n" EMBEDDED_TAG;
	uint8_t bytes[JOURNAL_LINE_BYTES], flip = 0;
	size_t matched = 0, size = 0;
	long got;

	while ((got = sys(read, fd, bytes, sizeof(bytes))) > 0) {
		for (const uint8_t *at = bytes; at < bytes + got; at++) {
			if (tag[matched]) {
				matched = *at == tag[matched] ? matched + 1 : *at == *tag;
			} else if (*at == EMBEDDED_ESCAPE) {
				flip = EMBEDDED_ESCAPE_XOR;
			} else if (size < JOURNAL_START_SIZE) {
				start[size++] = *at ^ flip;
				flip = 0;
			} else {
				return size;
			}
		}
	}
	return size;
}

bool pprof_export_is_of(const struct output_location *location,
			const struct process_record *process)
{
	uint8_t start[JOURNAL_START_SIZE];
	struct sys_file file;
	uintptr_t first = 1;

	if (sys_stat(location->directory, location->name, &file) || !S_ISREG(file.mode))
		return false;

	int fd = sys_open(location->directory, location->name, O_RDONLY);

	if (fd < 0)
		return false;
	sys_pread(fd, &first, sizeof(first), 0);

	size_t size = first ? 0 : read_start(fd, start);

	sys(close, fd);
	return journal_is_of(start, size, process);
}
