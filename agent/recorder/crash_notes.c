#include "recorder/crash_notes.h"

#include <elf.h>

#include "core/sys.h"
#include "runtime/allocate.h"

/* All that is needed of any note is within its first so many bytes. */
#define NOTE_START 512u

struct stream {
	int fd;
	uint64_t offset;
};

/* With a null `out`, it passes over the bytes. */
static bool take(struct stream *in, void *out, uint64_t size)
{
	uint8_t unused[SYS_PAGE];

	for (long got; size; size -= (uint64_t)got, in->offset += (uint64_t)got) {
		got = sys(read, in->fd, out ?: unused, size < SYS_PAGE ? (size_t)size : SYS_PAGE);
		if (got <= 0)
			return false;
		out = out ? (char *)out + got : NULL;
	}
	return true;
}

/* The notes are the first segment, whose header follows the file's. Returns where they end. */
static uint64_t seek_notes(struct stream *in, unsigned *machine)
{
	union {
		struct {
			Elf32_Ehdr file;
			Elf32_Phdr notes;
		} narrow;
		struct {
			Elf64_Ehdr file;
			Elf64_Phdr notes;
		} wide;
	} start = { 0 };

	if (!take(in, &start, sizeof(start)) || __builtin_memcmp(&start, ELFMAG, SELFMAG) != 0)
		return 0;

	const bool is_wide = start.wide.file.e_ident[EI_CLASS] == ELFCLASS64;
	const uint32_t type = is_wide ? start.wide.notes.p_type : start.narrow.notes.p_type;
	const uint64_t offset = is_wide ? start.wide.notes.p_offset : start.narrow.notes.p_offset;

	*machine = start.wide.file.e_machine;
	if (core_word_size(*machine) != (is_wide ? 8 : 4) || type != PT_NOTE ||
	    offset < in->offset || !take(in, NULL, offset - in->offset))
		return 0;
	return offset + (is_wide ? start.wide.notes.p_filesz : start.narrow.notes.p_filesz);
}

static void add_note(struct crash_notes *notes, const struct core_note *note)
{
	struct snapshot thread;
	uint32_t signal;

	if (note->type == CORE_NOTE_PROCESS) {
		core_process_get(notes->machine, note->data, &notes->process);
	} else if (note->type == CORE_NOTE_SIGNAL) {
		core_signal_get(notes->machine, note->data, &notes->stop);
	} else if (note->type == CORE_NOTE_SVE && notes->thread_count) {
		core_sve_get(note->data, &notes->threads[notes->thread_count - 1]);
	} else if (note->type == CORE_NOTE_THREAD &&
		   core_thread_get(notes->machine, note->data, &thread, &signal)) {
		notes->threads =
			reallocate(notes->threads, notes->thread_count + 1, sizeof(thread));
		notes->threads[notes->thread_count++] = thread;
		notes->stop.signal = notes->stop.signal ?: signal;
	}
}

static bool read_note(struct stream *in, struct crash_notes *notes)
{
	struct {
		Elf32_Nhdr head;
		uint8_t rest[NOTE_START];
	} start = { 0 };

	if (!take(in, &start.head, sizeof(start.head)))
		return false;

	const uint64_t name_size = (start.head.n_namesz + 3ull) & ~3ull;
	const uint64_t size = name_size + ((start.head.n_descsz + 3ull) & ~3ull);
	const size_t kept = size < NOTE_START ? (size_t)size : NOTE_START;
	struct wire_in bytes = { (uint8_t *)&start, start.rest + kept, false };
	struct core_note note;

	if (!take(in, start.rest, kept) || !take(in, NULL, size - kept))
		return false;
	if (size > kept)
		start.head.n_descsz = (uint32_t)(kept - name_size);
	if (core_note_next(&bytes, &note))
		add_note(notes, &note);
	return true;
}

const char *crash_notes_read(int fd, struct crash_notes *notes)
{
	struct stream in = { fd, 0 };

	*notes = (struct crash_notes){ 0 };

	const uint64_t end = seek_notes(&in, &notes->machine);

	while (in.offset < end && read_note(&in, notes))
		continue;
	if (notes->thread_count)
		return NULL;
	return notes->machine && !core_word_size(notes->machine)
		       ? "crossprof cannot unwind programs for its processor"
		       : "the kernel has sent no ELF core";
}
