#include "coredump/convert.h"

#include <signal.h>
#include <string.h>

#include "coredump/modules.h"
#include "shared/futex_labels.h"
#include "shared/outside_records.h"
#include "shared/stack_record.h"
#include "shared/thread_stack.h"

#define PROCESS 0
/* Threads whose stacks overlap must not make us read the same memory without end. */
#define READS_OF_EACH_BYTE 8
#define LEAST_READING ((uint64_t)1 << 20)
/* The search for a stack's lowest used page gives up after this many bytes of zeros. */
#define LONGEST_UNTOUCHED (256u << 10)
#define SMALLEST_PAGE 4096

struct conversion {
	struct process_view view;
	const struct core *core;
	core_module_list modules;
	bool *is_written; /* For each module. */
	struct map tids;
	bool has_futex_keys;
	uint64_t may_read;
	struct journal_writer writer;
};

static size_t read_memory(struct process_view *view, uint64_t address, void *out, size_t size)
{
	struct conversion *conversion = (struct conversion *)view;
	const struct bytes bytes = core_memory(conversion->core, address);

	size = (size_t)MIN(MIN(size, bytes.size), conversion->may_read);
	conversion->may_read -= size;
	if (size)
		memcpy(out, bytes.data, size);
	return size;
}

static bool find_region(struct process_view *view, uint64_t address, struct memory_region *region)
{
	const struct core_segment *segment =
		core_segment_from(((struct conversion *)view)->core, address);

	if (segment)
		*region = (struct memory_region){ segment->start, segment->end,
						  segment->flags & PF_W };
	return segment;
}

static void write_module(struct conversion *conversion, size_t index)
{
	const struct module_record *record = &conversion->modules.at[index];
	uint8_t *payload = allocate(1, MODULE_RECORD_FIXED + record->path.size +
					       record->build_id.size + record->image.size);

	journal_write(&conversion->writer, RECORD_MODULE, PROCESS, payload,
		      module_record_put(payload, record));
	conversion->is_written[index] = true;
	free(payload);
}

static bool is_code(struct process_view *view, uint64_t address)
{
	struct conversion *conversion = (struct conversion *)view;
	const size_t rank = RANK(conversion->modules, address);
	const struct module_record *module = rank ? &conversion->modules.at[rank - 1] : NULL;

	if (!module || address - module->start >= module->size ||
	    (address == module->start && !module->offset &&
	     module->flags & (MODULE_HAS_VADDR | MODULE_IS_UNREAD_FILE)))
		return false;
	if (!conversion->is_written[rank - 1])
		write_module(conversion, rank - 1);
	return true;
}

/* A debugger writes cores of processes that are well. These signals have the same numbers on the
 * host as on the boards. */
static bool dumps_core(uint32_t signal)
{
	static const uint8_t signals[] = { SIGQUIT, SIGILL,  SIGTRAP, SIGABRT, SIGBUS,
					   SIGFPE,  SIGSEGV, SIGXCPU, SIGXFSZ, SIGSYS };

	return signal <= UINT8_MAX && memchr(signals, (int)signal, sizeof(signals));
}

static void write_stop(struct conversion *conversion)
{
	const struct core *core = conversion->core;
	struct stop_record stop = { .cause = STOP_REQUEST }, detailed = { 0 };
	uint8_t payload[STOP_RECORD_MAX];

	if (dumps_core(core->signal)) {
		stop.signal = core->signal;
		if (core_signal_get(core->machine, core->signal_info, &detailed) &&
		    detailed.signal == core->signal)
			stop = detailed;
		stop.cause = STOP_SIGNAL;
		stop.tid = core->threads.at->tid;
	}
	thread_stack_note_overflow(&conversion->view, core->threads.at, core->process.pid, &stop);
	stop.flags |= STOP_FROM_CORE | (core->size < core->full_size ? STOP_CORE_IS_CUT : 0);
	stop.threads = core->has_all_notes ? core->threads.count : 0;
	journal_write(&conversion->writer, RECORD_STOP, PROCESS, payload,
		      stop_record_put(payload, &stop));
}

static void write_process(struct conversion *conversion)
{
	const struct core *core = conversion->core;
	const struct event_record event = {
		.period = 1, .name = { (const uint8_t *)EVENT_BACKTRACE, strlen(EVENT_BACKTRACE) }
	};
	const struct process_record process = { .machine = core->machine,
						.word_size = core->word_size,
						.pid = core->process.pid };
	const struct process_name_record name = { .parent = core->process.parent,
						  .name = { (const uint8_t *)core->process.name,
							    strlen(core->process.name) } };
	uint8_t payload[PROCESS_NAME_RECORD_MAX];

	journal_writer_begin(&conversion->writer, 0, 0);
	journal_write_event(&conversion->writer, &event);
	journal_write_process(&conversion->writer, PROCESS, &process);
	journal_write(&conversion->writer, RECORD_PROCESS_NAME, PROCESS, payload,
		      process_name_record_put(payload, &name));
}

/* A core does not say which pages were touched, so a page counts if it holds more than zeros. */
static uint64_t lowest_used(struct conversion *conversion, struct memory_region region, uint64_t sp)
{
	static const uint8_t zeros[SMALLEST_PAGE];
	uint8_t page[SMALLEST_PAGE];
	uint64_t lowest = MAX(region.start, sp - sp % SMALLEST_PAGE);

	for (uint64_t at = lowest;
	     at - region.start >= SMALLEST_PAGE && lowest - at < LONGEST_UNTOUCHED;) {
		at -= SMALLEST_PAGE;
		if (read_memory(&conversion->view, at, page, sizeof(page)) == sizeof(page) &&
		    memcmp(page, zeros, sizeof(page)) != 0)
			lowest = at;
	}
	return lowest;
}

static void write_stack_use(struct conversion *conversion, const struct snapshot *thread,
			    struct memory_region region)
{
	const bool grows = thread->tid == conversion->core->process.pid;
	const uint64_t from =
		thread->sp < region.start || thread->sp >= region.end ? region.end : thread->sp;
	const struct stack_record record = {
		.tid = thread->tid,
		.flags = STACK_HAS_TOUCHED | STACK_TOUCHED_AT_LEAST | (grows ? STACK_GROWS : 0),
		.top = region.end,
		.size = grows ? 0 : region.end - region.start,
		.touched = region.end - lowest_used(conversion, region, from),
	};
	uint8_t payload[STACK_RECORD_MAX];

	journal_write(&conversion->writer, RECORD_STACK, PROCESS, payload,
		      stack_record_put(payload, &record));
}

/* A coroutine's stack can have a guard too. The first thread's own holds the program's name. */
static bool is_own_stack(const struct core *core, const struct snapshot *thread,
			 struct memory_region region)
{
	const uint64_t name = core_auxiliary(core, AT_EXECFN);

	return region.end && (thread->tid != core->process.pid || !name ||
			      name - region.start < region.end - region.start);
}

/* Returns how many labels it has stored. */
static size_t label_futex(struct conversion *conversion, const struct snapshot *thread,
			  struct journal_label out[FUTEX_LABELS])
{
	static const uint32_t keys[FUTEX_LABELS] = { 0, 1, 2, 3 };
	struct futex_call call;

	if (!futex_call_in(conversion->core->machine, thread, &call))
		return 0;

	struct futex_labels labels = futex_labels_read(&call, &conversion->view);
	const size_t below = RANK(conversion->modules, labels.address);

	if (!labels.address)
		return 0;
	labels.flags |= FUTEX_STOOD_STILL;
	if (labels.owner && !map_find(&conversion->tids, labels.owner, 0) &&
	    conversion->core->has_all_notes && !futex_labels_are_shared(&labels, &call))
		labels.flags |= FUTEX_OWNER_IS_GONE;
	/* A lock is named by the data of the file whose code lies below it. */
	if (below && !conversion->is_written[below - 1])
		write_module(conversion, below - 1);
	for (size_t i = 0; i < FUTEX_LABELS && !conversion->has_futex_keys; i++)
		journal_write_text(&conversion->writer, keys[i], futex_label_keys[i]);
	conversion->has_futex_keys = true;
	futex_labels_put(out, keys, &labels);
	return FUTEX_LABELS;
}

/* A core has only one name, which is that of the process's first thread. */
static void write_threads(struct conversion *conversion)
{
	const struct core *core = conversion->core;
	uint8_t *room = allocate(1, JOURNAL_MAX_PAYLOAD);

	EACH (thread, core->threads)
		map_add(&conversion->tids, thread->tid, 0);
	EACH (thread, core->threads) {
		struct snapshot snapshot = *thread;
		struct journal_label labels[FUTEX_LABELS];
		struct thread_stack stack = {
			.sample = { .process = PROCESS,
				    .tid = thread->tid,
				    .thread_name = thread->tid == core->process.pid
							   ? core->process.name
							   : NULL,
				    .weight = 1,
				    .labels = labels,
				    .label_count = label_futex(conversion, thread, labels),
				    .snapshot = &snapshot },
			.room = room,
			.room_size = JOURNAL_MAX_PAYLOAD,
		};

		thread_stack_write(&conversion->writer, &conversion->view, &stack);
		if (is_own_stack(core, thread, stack.region) &&
		    !(snapshot.flags & SAMPLE_UNREADABLE))
			write_stack_use(conversion, thread, stack.region);
	}
	free(room);
}

static void append(void *journal, const void *data, size_t size)
{
	buffer_append(journal, (struct bytes){ data, size });
}

static void write_journal(const struct core *core, const char *program, byte_buffer *journal)
{
	struct conversion conversion = {
		.view = { .machine = core->machine,
			  .word_size = core->word_size,
			  .read = read_memory,
			  .find_region = find_region,
			  .is_code = is_code },
		.core = core,
		.may_read = READS_OF_EACH_BYTE * core->size + LEAST_READING,
	};
	void *room = allocate(1, journal_writer_room(1, 0));
	struct pool pool = { 0 };

	core_find_modules(core, program, &pool, &conversion.modules);
	conversion.is_written = allocate(conversion.modules.count + 1, sizeof(bool));
	journal_writer_init(&conversion.writer, append, journal, room, 1, 0);
	write_process(&conversion);
	write_stop(&conversion);
	write_threads(&conversion);
	journal_write_end(&conversion.writer);
	free(conversion.is_written);
	map_deinit(&conversion.tids);
	RELEASE(conversion.modules);
	pool_deinit(&pool);
	free(room);
}

static void remark(const struct core *core, const char *path, struct notices *notices)
{
	if (core->size < core->full_size)
		notice_damage(notices,
			      "%s: the core is cut short, at %llu of %llu bytes. `ulimit -c` was "
			      "too low, "
			      "the "
			      "disk was full, or the copy has failed. What it holds is reported",
			      path, (unsigned long long)core->size,
			      (unsigned long long)core->full_size);
	if (!core->has_all_notes)
		notice(notices,
		       "%s: not all of the core's notes could be read, so threads may be missing",
		       path);
}

bool core_convert(const char *path, struct bytes contents, const char *program,
		  byte_buffer *journal, struct notices *notices, struct error *err)
{
	struct unpacked_core unpacked;
	struct core core;

	core_unpack(path, contents, &unpacked, notices);

	const bool opened = core_open(&core, path, unpacked.bytes, err);

	if (opened) {
		remark(&core, path, notices);
		write_journal(&core, program, journal);
	}
	core_close(&core);
	core_release(&unpacked);
	return opened;
}
