/* The parent's side: hands addresses to the workers, and keeps their answers. It trusts nothing
 * that they send, as their memory may be corrupt. */
#include "dwarf/debug_info.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/pool.h"
#include "dwarf/object.h"
#include "dwarf/worker.h"

#define MAX_WORKERS 8
#define MAX_DYING 16
/* Fewer addresses take less time than it does to start a worker and list the units again. */
#define ADDRESSES_PER_WORKER 2000
#define SHARES_PER_WORKER 12
#define SMALLEST_SHARE 500
/* Answers are kept in a chain for each block of this many bytes of code. Neighbouring addresses
 * then share an entry of the map, which is the slow part to reach. */
#define BLOCK_SIZE 128
#define CHUNK (1 << 16)

struct child {
	pid_t pid;
	int socket;
	byte_buffer in;
	string_list strings;
	bool busy;
};

struct debug_info {
	struct elf_file *file;
	companion_finder *find;
	void *arg;
	struct notices *notices;
	struct child children[MAX_WORKERS];
	size_t child_count;
	address_list asked;
	size_t handed_out;
	enum message_kind question;
	bool unreadable;
	struct map answers;             /* From a block's number to the first of its answers. */
	struct map lists;               /* From a question to the first answer. */
	const struct answer **list_end; /* Where the next answer goes, while a list is awaited. */
	struct map companions; /* From a question to its file's path, which may be empty. */
	struct pool pool;
};

struct debug_info *debug_info_open(struct elf_file *file, companion_finder *find, void *arg,
				   struct notices *notices)
{
	if (!elf_section(file, ".debug_info"))
		return NULL;

	struct debug_info *info = allocate(1, sizeof(*info));

	*info = (struct debug_info){ file, find, arg, .notices = notices };
	return info;
}

static int wait_for_end(pid_t pid)
{
	int status = 0;

	while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
		continue;
	return status;
}

/* Closing the socket would not end the worker, as other workers have inherited a copy. */
static void kill_child(struct child *child)
{
	kill(child->pid, SIGKILL);
	close(child->socket);
	RELEASE(child->in);
	RELEASE(child->strings);
	*child = (struct child){ 0 };
}

/* The kernel takes a while to free a worker's memory, so the last few that were killed are not yet
 * waited for. They are counted over all modules, as each takes up one of the user's processes. */
static pid_t dying[MAX_DYING];

/* Adds `pid`, which may be 0, and waits for the oldest. */
static void queue_dying(pid_t pid)
{
	if (*dying)
		wait_for_end(*dying);
	memmove(dying, dying + 1, sizeof(dying) - sizeof(*dying));
	dying[MAX_DYING - 1] = pid;
}

static void end_children(struct debug_info *info)
{
	while (info->child_count) {
		struct child *child = &info->children[--info->child_count];

		if (child->pid) {
			queue_dying(child->pid);
			kill_child(child);
		}
	}
}

void debug_info_close(struct debug_info *info)
{
	if (!info)
		return;
	end_children(info);
	for (size_t i = 0; i < MAX_DYING; i++)
		queue_dying(0);
	RELEASE(info->asked);
	map_deinit(&info->answers);
	map_deinit(&info->lists);
	map_deinit(&info->companions);
	pool_deinit(&info->pool);
	free(info);
}

static void give_up(struct debug_info *info, const char *cause)
{
	notice(info->notices, "%s: no lines or inlined functions: cannot read its DWARF: %s",
	       info->file->path, cause);
	info->unreadable = true;
}

static bool start_child(struct debug_info *info)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
		return false;
	/* A child that runs out of memory calls exit(), which would write these buffers again. */
	fflush(NULL);

	pid_t pid = fork();

	if (!pid) {
		close(ends[0]);
		worker_serve(ends[1], info->file);
	}
	close(ends[1]);
	if (pid < 0)
		close(ends[0]);
	else
		info->children[info->child_count++] =
			(struct child){ .pid = pid, .socket = ends[0] };
	return pid > 0;
}

static size_t count_processors(void)
{
	cpu_set_t set;

	return sched_getaffinity(0, sizeof(set), &set) == 0 ? (size_t)CPU_COUNT(&set) : MAX_WORKERS;
}

/* A single worker decompresses for itself, so that the parent can go on. Several share what the
 * parent decompresses, but that is not worth it once one has its own copy. */
static bool start_children(struct debug_info *info, size_t wanted)
{
	struct error err;

	if (wanted > 1)
		wanted = info->child_count && object_needs_decompressing(info->file)
				 ? 1
				 : MIN(wanted, count_processors());
	if (wanted > 1 && !info->unreadable && !object_decompress(info->file, &err))
		give_up(info, err.text);
	if (info->unreadable)
		return false;
	while (info->child_count < MIN(wanted, MAX_WORKERS) && start_child(info))
		continue;
	if (!info->child_count)
		give_up(info, pool_format(&info->pool, "no process could be started: %s",
					  strerror(errno)));
	return info->child_count;
}

void debug_info_prepare(struct debug_info *info)
{
	if (!info->child_count && object_needs_decompressing(info->file))
		start_child(info);
}

/* A failure is ignored, since the next read shows that the worker has died. */
static void send_request(struct child *child, enum message_kind kind, const void *data, size_t size)
{
	byte_buffer out = { 0 };

	message_put(&out, kind, data, size);
	message_send(child->socket, &out);
	RELEASE(out);
	child->busy = true;
}

static void answer_find(struct debug_info *info, struct child *child, struct bytes question)
{
	struct cursor in = { .bytes = {
				     pool_intern_bytes(&info->pool, question.data, question.size),
				     question.size } };
	struct companion wanted = { .kind = cursor_unsigned(&in, 1) };
	union map_value *slot = map_slot(&info->companions, (uintptr_t)in.bytes.data, 0);

	wanted.name = cursor_string(&in);
	wanted.directory = cursor_string(&in);
	wanted.directory = *wanted.directory ? wanted.directory : NULL;
	wanted.id = cursor_bytes(&in, cursor_remaining(&in));
	if (!slot->pointer) {
		const struct elf_file *file = info->find(info->arg, &wanted);

		slot->pointer = file ? file->path : "";
	}
	send_request(child, MESSAGE_PATH, slot->pointer, strlen(slot->pointer));
}

static const char *string_of(const struct child *child, uint32_t number)
{
	return number && number <= child->strings.count ? child->strings.at[number - 1] : NULL;
}

static struct answer *decode_frames(struct debug_info *info, const struct child *child,
				    struct bytes payload)
{
	size_t count = MIN(payload.size / sizeof(struct sent_frame), MAX_SOURCE_FRAMES);
	struct answer *answer =
		pool_allocate(&info->pool, sizeof(*answer) + count * sizeof(*answer->frames));

	for (struct sent_frame sent; answer->count < count; answer->count++) {
		memcpy(&sent, payload.data + answer->count * sizeof(sent), sizeof(sent));
		answer->frames[answer->count] =
			(struct source_frame){ .name = string_of(child, sent.name),
					       .file = string_of(child, sent.file),
					       .declared_in = string_of(child, sent.declared_in),
					       .line = sent.line,
					       .discriminator = sent.discriminator,
					       .declared_at = sent.declared_at,
					       .may_share = sent.may_share,
					       .start = sent.start,
					       .qualified = string_of(child, sent.qualified),
					       .plain = string_of(child, sent.plain) };
	}
	return answer;
}

static void take_answer(struct debug_info *info, const struct child *child, struct bytes payload)
{
	const size_t head = sizeof(struct answer_head);

	if (payload.size < head)
		return;

	struct answer *answer = decode_frames(
		info, child, (struct bytes){ payload.data + head, payload.size - head });

	memcpy(&answer->head, payload.data, head);
	if (!info->list_end) {
		union map_value *slot =
			map_slot(&info->answers, answer->head.address / BLOCK_SIZE, 0);

		answer->next = slot->pointer;
		slot->pointer = answer;
		return;
	}
	*info->list_end = answer;
	info->list_end = &answer->next;
}

static void take_message(struct debug_info *info, struct child *child, uint32_t kind,
			 struct bytes payload)
{
	if (kind == MESSAGE_ANSWER) {
		take_answer(info, child, payload);
	} else if (kind == MESSAGE_STRING) {
		char *text = pool_allocate(&info->pool, payload.size + 1);

		*PUSH(child->strings) = memcpy(text, payload.data, payload.size);
	} else if (kind == MESSAGE_NOTICE) {
		notice(info->notices, "%.*s", (int)payload.size, (const char *)payload.data);
	} else if (kind == MESSAGE_FIND) {
		answer_find(info, child, payload);
	} else {
		info->unreadable |= kind != MESSAGE_DONE;
		child->busy &= kind != MESSAGE_DONE;
	}
}

static void reap_worker(struct debug_info *info, struct child *child)
{
	const pid_t pid = child->pid;

	kill_child(child);

	const int status = wait_for_end(pid);

	give_up(info, WIFSIGNALED(status) && WTERMSIG(status) == SIGVTALRM
			      ? "libdwarf hangs on it. The file is probably damaged"
			      : "libdwarf crashed on it. The file is probably damaged, or memory "
				"ran out");
}

static void receive_from(struct debug_info *info, struct child *child)
{
	ssize_t got = read(child->socket, buffer_reserve(&child->in, CHUNK), CHUNK);
	struct message_header header;
	size_t used = 0;

	if (got <= 0) {
		if (!got || errno != EINTR)
			reap_worker(info, child);
		return;
	}
	child->in.count += (size_t)got;
	for (; child->in.count - used >= sizeof(header); used += sizeof(header) + header.size) {
		memcpy(&header, child->in.at + used, sizeof(header));
		if (header.size > child->in.count - used - sizeof(header))
			break;
		take_message(info, child, header.kind,
			     (struct bytes){ child->in.at + used + sizeof(header), header.size });
	}
	memmove(child->in.at, child->in.at + used, child->in.count -= used);
}

/* Waits for a message from any worker. Returns false if none is busy. */
static bool receive_from_any(struct debug_info *info)
{
	struct pollfd waiting[MAX_WORKERS];
	bool any = false;

	for (size_t i = 0; i < info->child_count; i++) {
		waiting[i] =
			(struct pollfd){ info->children[i].busy ? info->children[i].socket : -1,
					 POLLIN, 0 };
		any |= info->children[i].busy;
	}
	if (any && poll(waiting, info->child_count, -1) > 0)
		for (size_t i = 0; i < info->child_count; i++)
			if (waiting[i].revents)
				receive_from(info, &info->children[i]);
	return any;
}

/* Neighbouring addresses are mostly in one unit, so each worker gets consecutive ones. */
static void hand_out(struct debug_info *info)
{
	const address_list *asked = &info->asked;
	const size_t shares = info->child_count > 1 ? info->child_count * SHARES_PER_WORKER : 1;
	const size_t share = MAX(asked->count / shares,
				 MIN(asked->count / info->child_count + 1, SMALLEST_SHARE));

	for (size_t i = 0; i < info->child_count && !info->unreadable; i++) {
		struct child *child = &info->children[i];
		size_t count = MIN(share, asked->count - info->handed_out);

		if (child->busy || !count)
			continue;
		send_request(child, info->question, asked->at + info->handed_out,
			     count * sizeof(*asked->at));
		info->handed_out += count;
	}
}

static void wait_for_answers(struct debug_info *info)
{
	while (receive_from_any(info))
		hand_out(info);
	info->asked.count = info->handed_out = 0;
	if (info->unreadable)
		end_children(info);
}

static const struct answer *answer_for(const struct debug_info *info, uint64_t vaddr)
{
	const struct answer *answer = map_get(&info->answers, vaddr / BLOCK_SIZE, 0).pointer;

	while (answer && answer->head.address != vaddr)
		answer = answer->next;
	return answer;
}

void debug_info_prefetch(struct debug_info *info, address_list vaddrs, bool with_lines)
{
	address_list *asked = &info->asked;

	wait_for_answers(info);
	info->question = with_lines ? MESSAGE_LOOK_UP : MESSAGE_LOOK_UP_NAMES;
	SORT_BY_KEY(vaddrs);
	EACH (vaddr, vaddrs)
		if ((!asked->count || *vaddr != asked->at[asked->count - 1]) &&
		    elf_code_span(info->file, *vaddr) && !answer_for(info, *vaddr))
			*PUSH(*asked) = *vaddr;
	if (asked->count && start_children(info, 1 + asked->count / ADDRESSES_PER_WORKER))
		hand_out(info);
}

void debug_info_stop_workers(struct debug_info *info)
{
	wait_for_answers(info);
	end_children(info);
}

size_t debug_info_frames(struct debug_info *info, uint64_t vaddr,
			 struct source_frame frames[MAX_SOURCE_FRAMES])
{
	if (info->asked.count)
		wait_for_answers(info);

	const struct answer *answer = answer_for(info, vaddr);

	if (!answer) {
		debug_info_prefetch(info, (address_list){ &(uint64_t){ vaddr }, 1, 1 }, true);
		wait_for_answers(info);
		answer = answer_for(info, vaddr);
	}
	/* What a worker said before it crashed is not trusted either. */
	if (!answer || info->unreadable)
		return 0;
	memcpy(frames, answer->frames, answer->count * sizeof(*frames));
	return answer->count;
}

const struct answer *debug_info_ask(struct debug_info *info, enum message_kind kind,
				    struct bytes question)
{
	const void *key = pool_intern_bytes(&info->pool, question.data, question.size);
	const struct answer *first = NULL;
	bool is_new;
	union map_value *slot = map_insert(&info->lists, (uintptr_t)key, kind, &is_new);

	if (is_new) {
		wait_for_answers(info);
		if (start_children(info, 1))
			send_request(info->children, kind, question.data, question.size);
		info->list_end = &first;
		wait_for_answers(info);
		info->list_end = NULL;
		slot->pointer = (void *)first;
	}
	return info->unreadable ? NULL : slot->pointer;
}

void debug_info_find_companions(struct debug_info *info)
{
	wait_for_answers(info);
	if (start_children(info, 1))
		send_request(info->children, MESSAGE_FIND_ALL, NULL, 0);
	debug_info_stop_workers(info);
}

bool debug_info_is_readable(const struct debug_info *info)
{
	return !info->unreadable;
}

const char *debug_info_library_version(void)
{
	return dwarf_package_version();
}
