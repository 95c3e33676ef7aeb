#include "coredump/core.h"

#include <string.h>

#define TELLING_LINE_ENDS 4

static struct cursor cursor_of(struct wire_bytes bytes)
{
	return (struct cursor){ .bytes = { bytes.data, bytes.size } };
}

/* A count and the page size, then three words for each mapping, and then all their paths. */
static void read_files(struct core *core, struct wire_bytes data)
{
	struct cursor in = cursor_of(data);
	const size_t word = core->word_size;
	const uint64_t count = cursor_unsigned(&in, word), page = cursor_unsigned(&in, word);

	if (count > cursor_remaining(&in) / (3 * word))
		return;

	struct cursor ranges = { .bytes = cursor_bytes(&in, count * 3 * word) };

	while (cursor_remaining(&ranges)) {
		struct core_file file = { .start = cursor_unsigned(&ranges, word) };

		file.end = cursor_unsigned(&ranges, word);
		file.offset = cursor_unsigned(&ranges, word) * page;
		file.path = cursor_string(&in);
		if (file.start < file.end && *file.path && strlen(file.path) < CORE_MAX_PATH)
			*PUSH(core->files) = file;
	}
	SORT(core->files, compare_first_u64);
}

static void add_thread(struct core *core, struct wire_bytes data)
{
	struct snapshot snapshot;
	uint32_t signal;

	if (core->threads.count == CORE_MAX_THREADS ||
	    !core_thread_get(core->machine, data, &snapshot, &signal)) {
		core->has_all_notes = false;
		return;
	}
	if (!core->threads.count)
		core->signal = signal;
	*PUSH(core->threads) = snapshot;
}

static void read_notes(struct core *core, const struct elf_image *image,
		       const struct segment *segment)
{
	const struct bytes contents = elf_image_contents(image, segment);
	struct core_note note;

	core->has_all_notes &= contents.size == segment->file_size;
	if (!contents.size)
		return;

	struct wire_in in = wire_over((struct wire_bytes){ contents.data, contents.size });

	while (core_note_next(&in, &note)) {
		if (note.type == CORE_NOTE_THREAD)
			add_thread(core, note.data);
		else if (note.type == CORE_NOTE_SVE && core->threads.count)
			core_sve_get(note.data, &core->threads.at[core->threads.count - 1]);
		else if (note.type == CORE_NOTE_PROCESS)
			core_process_get(core->machine, note.data, &core->process);
		else if (note.type == CORE_NOTE_SIGNAL && core->threads.count <= 1)
			core->signal_info = note.data;
		else if (note.type == CORE_NOTE_AUXV)
			core->auxv = note.data;
		else if (note.type == CORE_NOTE_FILES && !core->files.count)
			read_files(core, note.data);
	}
	core->has_all_notes &= in.end - in.at < CORE_NOTE_HEAD;
}

static void read_segments(struct core *core, const struct elf_image *image)
{
	size_t kept = 0;

	EACH (segment, image->segments) {
		struct bytes contents = elf_image_contents(image, segment);
		const uint64_t end = segment->vaddr + segment->memory_size;

		if (segment->file_size)
			core->full_size =
				MAX(core->full_size, segment->offset + segment->file_size);
		if (segment->type == PT_NOTE)
			read_notes(core, image, segment);
		contents.size = (size_t)MIN(contents.size, segment->memory_size);
		if (segment->type == PT_LOAD && end > segment->vaddr)
			*PUSH(core->segments) = (struct core_segment){ segment->vaddr, end,
								       segment->flags, contents };
	}
	SORT(core->segments, compare_first_u64);
	EACH (segment, core->segments)
		if (!kept || segment->start >= core->segments.at[kept - 1].end)
			core->segments.at[kept++] = *segment;
	core->segments.count = kept;
}

/* Then every offset beyond the first line feed is wrong. */
static bool has_only_crlf(struct bytes bytes)
{
	size_t count = 0;

	for (const uint8_t *at = bytes.data + 1, *end = bytes.data + bytes.size;
	     (at = memchr(at, '\n', (size_t)(end - at))); at++, count++)
		if (at[-1] != '\r')
			return false;
	return count >= TELLING_LINE_ENDS;
}

bool core_open(struct core *core, const char *path, struct bytes bytes, struct error *err)
{
	struct elf_image image;

	*core = (struct core){ .size = bytes.size, .full_size = bytes.size, .has_all_notes = true };
	if (bytes.size && has_only_crlf(bytes))
		return fail(err,
			    "%s: this is a core whose line ends were changed; copy it again in "
			    "binary mode",
			    path);
	if (!elf_image_read(bytes, &image))
		return fail(
			err,
			"%s: the core is damaged, or cut short inside its headers, after %zu bytes",
			path, bytes.size);
	core->machine = image.machine;
	core->word_size = core_word_size(image.machine);

	const bool is_supported = !image.big_endian && core->word_size == image.word_size;

	if (is_supported)
		read_segments(core, &image);
	RELEASE(image.segments);
	if (!is_supported)
		return fail(err,
			    "%s: this core is of a %d-bit %s-endian processor (ELF machine %u). "
			    "crossprof reads those of little-endian ARM, aarch64 and x86-64",
			    path, 8 * image.word_size, image.big_endian ? "big" : "little",
			    core->machine);
	if (!core->threads.count && core->size < core->full_size)
		return fail(err,
			    "%s: the core is cut short before any thread's registers, after %zu "
			    "bytes. Raise `ulimit -c`, or copy it again",
			    path, bytes.size);
	return core->threads.count || fail(err, "%s: the core has no thread's registers", path);
}

void core_close(struct core *core)
{
	RELEASE(core->segments);
	RELEASE(core->files);
	RELEASE(core->threads);
}

const struct core_segment *core_segment_from(const struct core *core, uint64_t address)
{
	size_t rank = RANK(core->segments, address);

	if (rank && address < core->segments.at[rank - 1].end)
		rank--;
	return rank < core->segments.count ? &core->segments.at[rank] : NULL;
}

struct bytes core_memory(const struct core *core, uint64_t address)
{
	const struct core_segment *segment = core_segment_from(core, address);

	if (!segment || address < segment->start ||
	    address - segment->start >= segment->contents.size)
		return (struct bytes){ 0 };

	const size_t skipped = (size_t)(address - segment->start);

	return (struct bytes){ segment->contents.data + skipped, segment->contents.size - skipped };
}

struct cursor core_cursor(const struct core *core, uint64_t address)
{
	return (struct cursor){ .bytes = core_memory(core, address) };
}

uint64_t core_auxiliary(const struct core *core, uint64_t type)
{
	for (struct cursor in = cursor_of(core->auxv); cursor_remaining(&in);) {
		const uint64_t key = cursor_unsigned(&in, core->word_size);
		const uint64_t value = cursor_unsigned(&in, core->word_size);

		if (key == type)
			return value;
	}
	return 0;
}
