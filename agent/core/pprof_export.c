#include "core/pprof_export.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "core/module_records.h"
#include "core/pprof_stacks.h"
#include "core/service.h"
#include "core/text.h"

#define BUCKETS 1024
#define POOL_WORDS 8192
/* With every byte escaped, a line is still far below the 65,535 bytes that Go pprof takes. */
#define LINE_BYTES 4096
/* In samples and lines. A profile of fewer takes no time to speak of, and is always finished. */
#define CLOCK_CHECK_INTERVAL 2048

/* Equal stacks are summed in `pool`, which holds records as the file does: count, depth, pcs. */
struct wrapper {
	struct output output;
	size_t used, records, steps;
	uint64_t patience;
	uintptr_t some_leaf;
	uint16_t buckets[BUCKETS]; /* A record's place in the pool, plus one. */
	uintptr_t pool[POOL_WORDS];
};

static bool has_time(struct wrapper *wrapper)
{
	return ++wrapper->steps < CLOCK_CHECK_INTERVAL || wrapper->steps % 64 ||
	       service_exit_delay() < wrapper->patience;
}

static void write_pool(struct wrapper *wrapper)
{
	output_write(&wrapper->output, wrapper->pool, wrapper->used * sizeof(*wrapper->pool));
	wrapper->used = 0;
}

static bool same_stack(const uintptr_t *record, const uintptr_t *pcs, size_t depth)
{
	if (record[1] != depth)
		return false;
	for (const uintptr_t *end = pcs + depth, *own = record + 2; pcs < end;)
		if (*own++ != *pcs++)
			return false;
	return true;
}

static bool add_stack(uint32_t weight, const uintptr_t *pcs, size_t depth, void *arg)
{
	struct wrapper *wrapper = arg;
	uint32_t hash = (uint32_t)depth;

	for (const uintptr_t *at = pcs, *end = pcs + (depth < 8 ? depth : 8); at < end; at++)
		hash = (hash + (uint32_t)*at) * 0x9e3779b1u;

	uint16_t *bucket = &wrapper->buckets[(hash >> 16) % BUCKETS];

	if (*bucket && same_stack(wrapper->pool + *bucket - 1, pcs, depth)) {
		wrapper->pool[*bucket - 1] += weight;
		return has_time(wrapper);
	}
	if (wrapper->used + 2 + depth > POOL_WORDS) {
		write_pool(wrapper);
		__builtin_memset(wrapper->buckets, 0, sizeof(wrapper->buckets));
	}
	*bucket = (uint16_t)(wrapper->used + 1);
	wrapper->pool[wrapper->used++] = weight;
	wrapper->pool[wrapper->used++] = depth;
	__builtin_memcpy(wrapper->pool + wrapper->used, pcs, depth * sizeof(*pcs));
	wrapper->used += depth;
	wrapper->records++;
	wrapper->some_leaf = *pcs;
	return has_time(wrapper);
}

static long write_records(struct wrapper *wrapper, int journal_fd,
			  const struct process_record *process)
{
	const uintptr_t header[] = { 0, 3, 0, (uintptr_t)process->period_us, 0 };
	const uintptr_t end[] = { 0, 1, 0 };

	output_write(&wrapper->output, header, sizeof(header));

	long result =
		pprof_stacks_journal(journal_fd, (size_t)process->stack_words, add_stack, wrapper);

	write_pool(wrapper);

	/* Both pprofs delete a caller that 31 of 32 records share, taking it for a signal frame.
	 * Enough records with no caller and no weight keep them from it. */
	const uintptr_t decoy[] = { 0, 1, wrapper->some_leaf };

	for (size_t i = 0; wrapper->records && i <= wrapper->records / 30; i++)
		output_write(&wrapper->output, decoy, sizeof(decoy));
	output_write(&wrapper->output, end, sizeof(end));
	return result;
}

static long write_journal(struct wrapper *wrapper, int journal_fd)
{
	/* To Go pprof, a line with `=` defines a variable. */
	static const bool escaped[256] = {
		['\n'] = true, ['\r'] = true, ['='] = true, [WRAPPER_ESCAPE] = true
	};
	uint8_t bytes[LINE_BYTES], line[2 * LINE_BYTES + 1];
	long got;

	for (uint64_t offset = 0; (got = sys_pread(journal_fd, bytes, LINE_BYTES, offset)) > 0;
	     offset += (uint64_t)got) {
		uint8_t *out = line;

		for (const uint8_t *at = bytes; at < bytes + got; at++) {
			uint8_t byte = *at;

			if (escaped[byte]) {
				*out++ = WRAPPER_ESCAPE;
				byte ^= WRAPPER_ESCAPE_XOR;
			}
			*out++ = byte;
		}
		*out++ = '\n';
		output_write(&wrapper->output, WRAPPER_TAG, sizeof(WRAPPER_TAG) - 1);
		output_write(&wrapper->output, line, (size_t)(out - line));
		if (!has_time(wrapper))
			return -ETIME;
	}
	return got;
}

static long write_file(struct wrapper *wrapper, const struct journal *journal,
		       const struct process_record *process)
{
	struct output *output = &wrapper->output;
	long result = write_records(wrapper, journal->output.fd, process);

	module_records_mappings(output);
	if (!result && journal->max_size && output->size + journal->output.size > journal->max_size)
		result = -EFBIG;
	if (!result)
		result = write_journal(wrapper, journal->output.fd);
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
	       sys_stat(journal->place.directory, journal->place.name, &named) == 0 &&
	       named.inode == file->inode && named.device == file->device;
}

long pprof_export_replace(const struct journal *journal, const struct process_record *process,
			  bool sync, uint64_t patience, uint64_t *size)
{
	const struct output_place *place = &journal->place;
	struct sys_file file;
	char temporary[32];

	if (journal->max_size && journal->output.size > journal->max_size - journal->max_size / 8)
		return -EFBIG;
	if (!still_named(journal, &file))
		return -ESTALE;

	struct wrapper *wrapper = sys_allocate(sizeof(*wrapper));

	if (!wrapper)
		return -ENOMEM;
	wrapper->patience = patience;
	text_format(temporary, sizeof(temporary), ".crossprof-%d.tmp", (int)sys(gettid));
	sys(unlinkat, place->directory, temporary, 0);

	int fd = sys_open(place->directory, temporary, O_WRONLY | O_CREAT | O_EXCL);

	output_init(&wrapper->output, fd, 0);
	if (fd >= 0)
		sys(fchmod, fd, file.mode & 0777);

	long result = fd < 0 ? fd : write_file(wrapper, journal, process);

	if (!result && sync)
		result = service_sync(fd);
	if (fd >= 0) {
		long closed = sys(close, fd);

		result = result ? result : closed;
	}
	if (!result)
		result = sys(renameat, place->directory, temporary, place->directory, place->name);
	if (result)
		sys(unlinkat, place->directory, temporary, 0);
	*size = wrapper->output.size;
	sys_release(wrapper, sizeof(*wrapper));
	return result;
}

/* Undoes write_journal, for the start of its first line. Returns how many bytes it has stored. */
static size_t read_start(int fd, uint8_t start[JOURNAL_START_SIZE])
{
	static const char tag[] = "\n" WRAPPER_TAG;
	uint8_t bytes[LINE_BYTES], flip = 0;
	size_t matched = 0, size = 0;
	long got;

	while ((got = sys(read, fd, bytes, sizeof(bytes))) > 0) {
		for (const uint8_t *at = bytes; at < bytes + got; at++) {
			if (tag[matched]) {
				matched = *at == tag[matched] ? matched + 1 : *at == *tag;
			} else if (*at == WRAPPER_ESCAPE) {
				flip = WRAPPER_ESCAPE_XOR;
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

bool pprof_export_is_of(const struct output_place *place, const struct process_record *process)
{
	uint8_t start[JOURNAL_START_SIZE];
	struct sys_file file;
	uintptr_t first = 1;

	if (sys_stat(place->directory, place->name, &file) || !S_ISREG(file.mode))
		return false;

	int fd = sys_open(place->directory, place->name, O_RDONLY);

	if (fd < 0)
		return false;
	sys_pread(fd, &first, sizeof(first), 0);

	size_t size = first ? 0 : read_start(fd, start);

	sys(close, fd);
	return journal_is_of(start, size, process);
}
