#include "core/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>

#include "core/text.h"

/* Use the system call that libc uses, since sandboxes allow that one. */
#ifdef __NR_fcntl64
#define sys_fcntl(...) sys(fcntl64, __VA_ARGS__)
#else
#define sys_fcntl(...) sys(fcntl, __VA_ARGS__)
#endif

void journal_reader_init(struct journal_reader *reader, const struct journal *journal,
			 uint8_t *buffer, size_t size)
{
	/* An exec can end the service thread in the middle of a record. Nothing else can tear one.
	 */
	*reader = (struct journal_reader){
		.fd = journal->output.fd,
		.offset = JOURNAL_HEADER_SIZE,
		.buffer = buffer,
		.size = size,
		.in = { buffer, buffer, false },
		.next = journal->process == OWN_PROCESS ? wire_split_record : wire_get_record,
	};
}

bool journal_read(struct journal_reader *reader, uint8_t *type, struct wire_in *payload)
{
	enum wire_record found = reader->next(&reader->in, type, payload);

	if (found != WIRE_RECORD_CUT)
		return found == WIRE_RECORD_OK;
	reader->offset += (size_t)(reader->in.at - reader->buffer);

	long got = sys_pread(reader->fd, reader->buffer, reader->size, reader->offset);

	reader->in =
		(struct wire_in){ reader->buffer, reader->buffer + (got > 0 ? got : 0), false };
	return reader->next(&reader->in, type, payload) == WIRE_RECORD_OK;
}

bool journal_is_of(const uint8_t *start, size_t size, const struct process_record *process)
{
	struct wire_in in = { start + JOURNAL_HEADER_SIZE, start + size, false }, payload;
	struct process_record earlier;
	uint8_t type;

	/* The event comes first. */
	return size > JOURNAL_HEADER_SIZE &&
	       !__builtin_memcmp(start, JOURNAL_HEADER, JOURNAL_HEADER_SIZE) &&
	       wire_get_record(&in, &type, &payload) == WIRE_RECORD_OK &&
	       wire_get_record(&in, &type, &payload) == WIRE_RECORD_OK && type == RECORD_PROCESS &&
	       wire_get(&payload) == OWN_PROCESS && process_record_get(&payload, &earlier) &&
	       earlier.pid == process->pid && earlier.identity == process->identity;
}

static bool was_written_by(int fd, const struct process_record *process)
{
	uint8_t start[JOURNAL_START_SIZE];
	long got = sys_pread(fd, start, sizeof(start), 0);

	return got > 0 && journal_is_of(start, (size_t)got, process);
}

static int open_file(struct journal *journal, int create)
{
	const struct output_location *location = &journal->location;

	if (location->is_stream)
		return sys_open(location->directory, location->name,
				O_WRONLY | O_APPEND | O_NONBLOCK);

	int fd = sys_open(location->directory, location->name, O_RDWR | O_APPEND | create);

	if (fd >= 0 && sys(flock, fd, LOCK_EX | LOCK_NB) == -EAGAIN) {
		sys(close, fd);
		return -EBUSY;
	}
	return fd;
}

long journal_open(struct journal *journal, const struct event_record *event,
		  const struct process_record *process, bool resume)
{
	struct sys_file file = { 0 };
	int fd = open_file(journal, O_CREAT);

	if (fd >= 0 && journal->location.is_stream)
		sys_fcntl(fd, F_SETFL, O_APPEND);
	else if (fd >= 0 && resume && was_written_by(fd, process))
		sys_fstat(fd, &file);
	else if (fd >= 0)
		sys(ftruncate, fd, 0);
	output_init(&journal->output, fd, file.size);
	journal_writer_begin(&journal->writer, file.size, journal->max_size);
	journal_write_event(&journal->writer, event);
	/* With the old number, the loss of this record would give the new program the old one's
	 * modules. The new one still takes a single byte. */
	journal->process = file.size ? 1 + (uint32_t)file.size % 127 : OWN_PROCESS;
	journal_write_process(&journal->writer, journal->process, process);
	output_flush(&journal->output);
	return journal->output.error;
}

void journal_reopen(struct journal *journal)
{
	struct output *output = &journal->output;
	struct sys_file file;

	output->fd = open_file(journal, 0);
	if (output->fd < 0)
		output->error = output->fd;
	else if (!journal->location.is_stream &&
		 (sys_fstat(output->fd, &file) || file.size != output->size))
		output->error = -EBUSY;
}

void journal_close(struct journal *journal)
{
	if (journal->output.fd >= 0)
		sys(close, journal->output.fd);
	journal->output.fd = -1;
}

long journal_shift_files(const struct journal *journal, uint32_t files)
{
	const struct output_location *location = &journal->location;
	char from[OUTPUT_NAME_MAX + 16], to[sizeof(from)];
	long result = 0;

	for (uint32_t number = files - 1; number && !location->is_stream; number--) {
		text_format(to, sizeof(to), "%s.%u", location->name, number);
		text_format(from, sizeof(from), "%s.%u", location->name, number - 1);
		result = sys(renameat, location->directory, number > 1 ? from : location->name,
			     location->directory, to);
	}
	return result;
}
