#include "heap/dump.h"

#include <errno.h>
#include <fcntl.h>

#include "core/journal_lines.h"
#include "core/module_records.h"
#include "core/service.h"
#include "core/text.h"
#include "heap/code_addresses.h"
#include "heap/sites.h"
#include "heap/stack_writer.h"

#define PPROF_MAX_DEPTH 254
#define MEMORY_FILE_CLOEXEC 1

/* The numbers of the journal's texts. The values of the first key are numbered by enum row_kind. */
enum {
	TEXT_LEAK,
	TEXT_SOURCE = ROW_KINDS,
	TEXT_MMAP,
};

struct writer {
	const struct dump *dump;
	struct output output;
	struct stack_writer stacks;
	struct row_record total;
};

typedef void row_visitor(struct writer *writer, uint32_t site, const struct row_record *row);

static void visit_rows(struct writer *writer, row_visitor *visit)
{
	bool leaks = writer->dump->heap.is_leak_check;

	for (uint32_t site = 1; site <= sites_count(); site++) {
		for (enum row_kind kind = leaks ? ROW_DIRECT_LEAKS : ROW_ALL;
		     kind < (leaks ? ROW_KINDS : ROW_ALL + 1); kind++) {
			struct row_record row = { .kind = kind };

			writer->dump->row(site, &row);
			if (row.objects)
				visit(writer, site, &row);
		}
	}
}

static void write_text(struct writer *writer, const char *text)
{
	output_write(&writer->output, text, text_length(text));
}

/* Code that is built for size would call a function for this. */
static uint32_t tenth(uint32_t value)
{
	return (uint32_t)(value * UINT64_C(0xcccccccd) >> 35);
}

/* Divides by ten in 16-bit steps, since 64-bit division would bring in much of libgcc. */
static void write_number(struct writer *writer, uint64_t value, size_t width, const char *after)
{
	char text[24], *end = text + sizeof(text), *at = end;

	do {
		uint32_t high = (uint32_t)(value >> 32), low = (uint32_t)value;
		uint32_t middle = (high - 10 * tenth(high)) << 16 | low >> 16,
			 last = (middle - 10 * tenth(middle)) << 16 | (low & 0xffff);

		*--at = (char)('0' + last - 10 * tenth(last));
		value = (uint64_t)tenth(high) << 32 | tenth(middle) << 16 | tenth(last);
	} while (value);
	while ((size_t)(end - at) < width)
		*--at = ' ';
	output_write(&writer->output, at, (size_t)(end - at));
	write_text(writer, after);
}

static void write_figures(struct writer *writer, const struct row_record *row)
{
	write_number(writer, row->live_objects, 6, ": ");
	write_number(writer, row->live_bytes, 8, " [");
	write_number(writer, row->objects, 6, ": ");
	write_number(writer, row->bytes, 8, "] @");
}

static void add_to_total(struct writer *writer, uint32_t site, const struct row_record *row)
{
	(void)site;
	writer->total.live_objects += row->live_objects;
	writer->total.live_bytes += row->live_bytes;
	writer->total.objects += row->objects;
	writer->total.bytes += row->bytes;
}

/* Addresses are most of a dump's text, and text_format takes ten times as long for each. */
static void write_address(struct writer *writer, uintptr_t address)
{
	char text[3 + 2 * sizeof(address)], *end = text + sizeof(text), *at = end;

	for (; address || end - at < 8; address >>= 4)
		*--at = "0123456789abcdef"[address & 15];
	*--at = 'x';
	*--at = '0';
	*--at = ' ';
	output_write(&writer->output, at, (size_t)(end - at));
}

/* A stack ends at an unloaded library, whose addresses pprof would look up in the wrong file. */
static void write_text_row(struct writer *writer, uint32_t site, const struct row_record *row)
{
	const struct captured_stack *picked = &writer->stacks.stack;
	uint32_t current = 0;
	size_t depth = 0;

	sites_expand(site, STACK_WRITER_TOP, &writer->stacks.stack);
	write_figures(writer, row);
	for (size_t i = 0; i < picked->count && depth < PPROF_MAX_DEPTH; i++) {
		const struct captured_word *word = &picked->words[i];

		if (word->kind != WORD_RETURN)
			continue;

		const union code_key *key = &code_addresses_get(word->value)->key;

		if (key->library != current && !libraries_is_current(key->library))
			break;
		current = key->library;
		write_address(writer, key->pc & ~MACHINE_THUMB_BIT);
		depth++;
	}
	write_text(writer, depth ? "\n" : " 0x00000001\n");
}

static void write_for_pprof(struct writer *writer)
{
	uint64_t interval = writer->dump->heap.sample_interval;

	visit_rows(writer, add_to_total);
	write_text(writer, "heap profile: ");
	write_figures(writer, &writer->total);
	write_text(writer, interval ? " heap_v2/" : " heapprofile\n");
	if (interval)
		write_number(writer, interval, 0, "\n");
	visit_rows(writer, write_text_row);
	write_text(writer, "\nMAPPED_LIBRARIES:\n");
	module_records_mappings(&writer->output);
}

static void write_journal_row(struct writer *writer, uint32_t site, const struct row_record *row)
{
	const uint64_t values[] = { row->bytes, row->live_objects, row->live_bytes,
				    row->peak_objects, row->peak_bytes };
	const bool has_peak = writer->dump->heap.flags & HEAP_HAS_PEAK_ROWS,
		   is_mapping = sites_get(site)->key.is_mapping;
	const struct journal_label label = { is_mapping ? TEXT_SOURCE : TEXT_LEAK, true,
					     is_mapping ? TEXT_MMAP : row->kind };
	const struct journal_sample sample = { .time_us = writer->dump->heap.time_us,
					       .weight = row->objects,
					       .values = values,
					       .value_count = has_peak ? 5 : 3,
					       .labels = &label,
					       .label_count = is_mapping || row->kind != ROW_ALL };

	sites_expand(site, STACK_WRITER_TOP, &writer->stacks.stack);
	stack_writer_sample(&writer->stacks, sample, &writer->stacks.stack, 0);
}

static void write_journal(struct writer *writer)
{
	const struct event_record event = event_of_clock(SAMPLING_HEAP, 1);
	const struct dump *dump = writer->dump;
	struct journal_writer *journal = &writer->stacks.journal;
	uint8_t payload[HEAP_RECORD_MAX];

	journal_writer_begin(journal, 0, 0);
	journal_write_event(journal, &event);
	journal_write_process(journal, OWN_PROCESS, &dump->process);
	journal_write(journal, RECORD_HEAP, OWN_PROCESS, payload,
		      heap_record_put(payload, &dump->heap));
	for (unsigned kind = 0; kind < NOTE_KINDS; kind++)
		if (dump->notes >> kind & 1)
			journal_write_numbers(journal, RECORD_NOTE, OWN_PROCESS,
					      &(uint64_t){ kind }, 1);
	if (dump->heap.is_leak_check) {
		journal_write_text(journal, TEXT_LEAK, LABEL_LEAK);
		journal_write_text(journal, ROW_DIRECT_LEAKS, LABEL_LEAK_DIRECT);
		journal_write_text(journal, ROW_INDIRECT_LEAKS, LABEL_LEAK_INDIRECT);
	}
	if (dump->heap.flags & HEAP_COUNTS_MMAP) {
		journal_write_text(journal, TEXT_SOURCE, LABEL_SOURCE);
		journal_write_text(journal, TEXT_MMAP, LABEL_SOURCE_MMAP);
	}
	stack_writer_program(&writer->stacks);
	visit_rows(writer, write_journal_row);
	journal_write_end(journal);
}

/* Its buffers are outside the cap, so that full tables can still be written. */
long dump_write(const void *what, int fd)
{
	const struct dump *dump = what;
	size_t most = (size_t)dump->process.stack_words;
	size_t size = sizeof(struct writer) + stack_writer_room(most);
	struct writer *writer = sys_allocate(size);

	if (!writer)
		return -ENOMEM;

	struct journal_lines lines = journal_lines_begin(&writer->output, true);

	writer->dump = dump;
	stack_writer_init(&writer->stacks, journal_lines_write, &lines, writer + 1, most);
	output_init(&writer->output, fd, 0);
	write_for_pprof(writer);
	write_journal(writer);
	journal_lines_end(&lines);
	output_flush(&writer->output);

	long result = writer->output.error;

	sys_release(writer, size);
	return result;
}

int dump_begin_file(dump_writer *write, const void *what, int directory)
{
	char temporary[OUTPUT_TEMPORARY_MAX];
	int fd = output_create_temporary(directory, temporary);
	long result = fd < 0 ? fd : write(what, fd);

	if (fd >= 0 && result) {
		sys(close, fd);
		sys(unlinkat, directory, temporary, 0);
	}
	return result ? (int)result : fd;
}

long dump_commit_file(int fd, int directory, const char *name)
{
	char temporary[OUTPUT_TEMPORARY_MAX];
	/* Without this, a power cut can leave the new name on an empty file. Some file systems have
	 * no such call. */
	long result = service_sync(fd), closed = sys(close, fd);

	output_name_temporary(temporary);
	if (!result || result == -EINVAL || result == -ENOSYS)
		result = closed ? closed : sys(renameat, directory, temporary, directory, name);
	if (result)
		sys(unlinkat, directory, temporary, 0);
	return result;
}

long dump_to_memory(const struct dump *dump, int directory, char **text, size_t *size)
{
	int fd = (int)sys(memfd_create, "crossprof", MEMORY_FILE_CLOEXEC);
	struct sys_file file;
	char temporary[OUTPUT_TEMPORARY_MAX];

	/* Kernels before 3.17 have no memfd_create. */
	if (fd < 0 && (fd = output_create_temporary(directory, temporary)) >= 0)
		sys(unlinkat, directory, temporary, 0);
	if (fd < 0)
		return fd;

	long result = dump_write(dump, fd);

	if (!result)
		result = sys_fstat(fd, &file);
	if (!result) {
		*size = (size_t)file.size + 1;
		*text = sys_allocate(*size);
		if (!*text || sys_pread(fd, *text, *size, 0) != (long)file.size)
			result = -ENOMEM;
		if (result && *text)
			sys_release(*text, *size);
	}
	sys(close, fd);
	return result;
}
