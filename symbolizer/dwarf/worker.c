#include "dwarf/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/map.h"
#include "dwarf/folding.h"
#include "dwarf/object.h"

#define ANSWERS_PER_STEP 64
#define WORTH_SENDING (64 << 10)
/* Real files need up to 6 times the size of their DWARF. A malicious one can ask for the square of
 * it, since any number of units can refer to one long list. */
#define BASE_MEMORY (512u << 20)
#define MEMORY_PER_BYTE 32

struct worker {
	int socket;
	byte_buffer out;
	struct map strings; /* From a pointer to its number. */
	struct notices notices;
	size_t answer_count;
	struct rlimit user_limit;
	rlim_t allowance; /* Of memory. 0 if /proc does not say how much was inherited. */
};

void message_put(byte_buffer *out, enum message_kind kind, const void *data, size_t size)
{
	const struct message_header header = { kind, (uint32_t)size };

	buffer_append(out, (struct bytes){ (const uint8_t *)&header, sizeof(header) });
	buffer_append(out, (struct bytes){ data, size });
}

bool message_send(int socket, byte_buffer *out)
{
	size_t count = out->count;

	out->count = 0;
	for (size_t sent = 0; sent < count;) {
		ssize_t part = send(socket, out->at + sent, count - sent, MSG_NOSIGNAL);

		if (part < 0 && errno != EINTR)
			return false;
		sent += (size_t)MAX(part, 0);
	}
	return true;
}

static void receive_bytes(const struct worker *worker, void *data, size_t size)
{
	for (size_t got = 0; got < size;) {
		ssize_t part = read(worker->socket, (char *)data + got, size - got);

		if (!part || (part < 0 && errno != EINTR))
			_exit(EXIT_SUCCESS);
		got += (size_t)MAX(part, 0);
	}
}

static void send_queued(struct worker *worker)
{
	if (!message_send(worker->socket, &worker->out))
		_exit(EXIT_SUCCESS);
}

/* Sends the queued messages, then receives one. The caller frees the NUL-terminated result. */
static void *receive(struct worker *worker, struct message_header *header)
{
	send_queued(worker);
	receive_bytes(worker, header, sizeof(*header));

	void *data = allocate((size_t)header->size + 1, 1);

	receive_bytes(worker, data, header->size);
	return data;
}

static void append_text(byte_buffer *buffer, const char *text)
{
	buffer_append(buffer, (struct bytes){ (const uint8_t *)(text ? text : ""),
					      text ? strlen(text) + 1 : 1 });
}

static void start_allowance(struct worker *worker)
{
	FILE *in = fopen("/proc/self/statm", "re");
	unsigned long pages;

	getrlimit(RLIMIT_DATA, &worker->user_limit);
	if (!in)
		return;
	/* NOLINTNEXTLINE(cert-err34-c): the kernel's number fits. */
	if (fscanf(in, "%*u %*u %*u %*u %*u %lu", &pages) == 1)
		worker->allowance = (rlim_t)pages * (rlim_t)getpagesize() + BASE_MEMORY;
	fclose(in);
}

/* Decompresses a file's DWARF, which has a limit of its own, and allows memory for reading it. */
static void make_room_for(struct worker *worker, struct elf_file *file)
{
	struct rlimit limit = worker->user_limit;
	struct error told_later;

	setrlimit(RLIMIT_DATA, &limit);
	object_decompress(file, &told_later);
	if (!worker->allowance)
		return;
	worker->allowance += MEMORY_PER_BYTE * (rlim_t)object_size(file);
	limit.rlim_cur = MIN(limit.rlim_cur, worker->allowance);
	setrlimit(RLIMIT_DATA, &limit);
}

/* The parent does the searching, so that it knows every file that was used. */
static struct elf_file *find_companion(void *arg, const struct companion *wanted)
{
	struct worker *worker = arg;
	struct message_header header;
	byte_buffer question = { 0 };
	struct error err;

	*PUSH(question) = (uint8_t)wanted->kind;
	append_text(&question, wanted->name);
	append_text(&question, wanted->directory);
	buffer_append(&question, wanted->id);
	message_put(&worker->out, MESSAGE_FIND, question.at, question.count);
	RELEASE(question);

	char *path = receive(worker, &header);
	struct elf_file *file = *path ? elf_file_open(path, &err) : NULL;

	free(path);
	if (file)
		make_room_for(worker, file);
	return file;
}

static uint32_t number_of(struct worker *worker, const char *text)
{
	if (!text)
		return 0;

	union map_value *slot = map_slot(&worker->strings, (uintptr_t)text, 0);

	if (!slot->number) {
		slot->number = worker->strings.count;
		message_put(&worker->out, MESSAGE_STRING, text, strlen(text));
	}
	return (uint32_t)slot->number;
}

/* Restarts the watchdog timer, whose signal ends the process. */
static void begin_step(void)
{
	setitimer(ITIMER_VIRTUAL, &(struct itimerval){ .it_value.tv_sec = WORKER_STEP_SECONDS },
		  NULL);
}

static void encode_frames(struct worker *worker, const struct source_frame *frames, size_t count,
			  struct sent_frame *sent)
{
	for (size_t i = 0; i < count; i++) {
		sent[i] = (struct sent_frame){ .start = frames[i].start,
					       .line = frames[i].line,
					       .discriminator = frames[i].discriminator,
					       .declared_at = frames[i].declared_at,
					       .may_share = frames[i].may_share };
		sent[i].name = number_of(worker, frames[i].name);
		sent[i].qualified = number_of(worker, frames[i].qualified);
		sent[i].plain = number_of(worker, frames[i].plain);
		sent[i].file = number_of(worker, frames[i].file);
		sent[i].declared_in = number_of(worker, frames[i].declared_in);
	}
}

static void put_answer(void *arg, struct answer_head head, const struct source_frame *frames,
		       size_t count)
{
	struct worker *worker = arg;
	struct {
		struct answer_head head;
		struct sent_frame frames[MAX_SOURCE_FRAMES];
	} sent;

	sent.head = head;
	encode_frames(worker, frames, count, sent.frames);
	message_put(&worker->out, MESSAGE_ANSWER, &sent,
		    sizeof(head) + count * sizeof(*sent.frames));
	if (++worker->answer_count % ANSWERS_PER_STEP == 0)
		begin_step();
	if (worker->out.count >= WORTH_SENDING)
		send_queued(worker);
}

static void look_up(struct worker *worker, struct units *units, struct message_header header,
		    uint64_t *vaddrs)
{
	const size_t count = header.size / sizeof(*vaddrs);

	begin_step();
	units_look_up(units, (address_list){ vaddrs, count, count }, header.kind == MESSAGE_LOOK_UP,
		      (struct answer_sink){ put_answer, worker });
}

static void list(struct worker *worker, struct units *units, struct message_header header,
		 const uint64_t *question)
{
	const struct answer_sink sink = { put_answer, worker };
	const char *text = (const char *)question;
	string_list symbols = { 0 };

	begin_step();
	if (header.kind == MESSAGE_LIST_CALLS) {
		folding_list_calls(units, question[0], question[1], (const char *)&question[2],
				   sink);
		return;
	}
	for (size_t at = sizeof(*question); at < header.size; at += strlen(text + at) + 1)
		*PUSH(symbols) = text + at;
	folding_list_sharers(units, *question, symbols, sink);
	RELEASE(symbols);
}

/* Silences the worker, as libdwarf prints stray lines and so does libc on a corrupt heap. Also
 * turns off core dumps. */
static void detach(void)
{
	int nowhere = open("/dev/null", O_RDWR | O_CLOEXEC);
	sigset_t none;

	for (int fd = STDIN_FILENO; nowhere >= 0 && fd <= STDERR_FILENO; fd++)
		dup2(nowhere, fd);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	signal(SIGVTALRM, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

void worker_serve(int socket, struct elf_file *file)
{
	struct worker worker = { .socket = socket };
	struct message_header header;

	detach();
	begin_step();
	start_allowance(&worker);
	make_room_for(&worker, file);

	/* The first request is read before we ask anything, or it would be taken for the reply. */
	void *request = receive(&worker, &header);
	struct units *units = units_open(file, find_companion, &worker, &worker.notices);

	for (;; request = receive(&worker, &header)) {
		if (!units)
			message_put(&worker.out, MESSAGE_UNREADABLE, NULL, 0);
		else if (header.kind == MESSAGE_FIND_ALL)
			units_find_companions(units);
		else if (header.kind == MESSAGE_LIST_CALLS || header.kind == MESSAGE_LIST_SHARERS)
			list(&worker, units, header, request);
		else
			look_up(&worker, units, header, request);
		free(request);
		EACH (line, worker.notices.lines)
			message_put(&worker.out, MESSAGE_NOTICE, *line, strlen(*line));
		notices_drop(&worker.notices);
		message_put(&worker.out, MESSAGE_DONE, NULL, 0);
	}
}
