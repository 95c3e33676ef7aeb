#include "recorder/still.h"

#include <asm/errno.h>

#include "core/sys.h"
#include "core/text.h"
#include "recorder/family.h"
#include "recorder/identify.h"
#include "recorder/module_writer.h"
#include "recorder/stack_survey.h"
#include "runtime/allocate.h"
#include "runtime/start.h"
#include "shared/outside_records.h"
#include "shared/thread_stack.h"

#define LARGEST_ROOM (1u << 20)
/* Any sp this near the end of a thread's own mapping is below its descriptor. */
#define NEAR_THE_TOP (12u << 10)

static size_t read_memory(struct process_view *view, board_word address, void *out, size_t size)
{
	const struct still *still = (struct still *)view;
	const struct stack_copy *copy = still->copy;

	if (!copy)
		return live_memory_read(&still->memory, address, out, size);

	/* Memory is read in blocks, of which the first begins below sp. */
	const size_t below = copy->start - address < size ? (size_t)(copy->start - address) : 0;

	__builtin_memset(out, 0, below);
	return below + stack_copy_read(copy, address + below, (char *)out + below, size - below);
}

static bool find_region(struct process_view *view, board_word address, struct memory_region *region)
{
	const struct live_region *found =
		live_memory_find(&((struct still *)view)->memory, address);

	if (found)
		*region = found->region;
	return found;
}

static bool is_code(struct process_view *view, board_word address)
{
	struct still *still = (struct still *)view;
	struct code_mapping *mapping = process_mapping_at(still->process, address);

	if (!mapping || (address == mapping->start && !mapping->offset && *mapping->file->path))
		return false;
	if (!view->may_need_vdso && !mapping->is_recorded &&
	    text_equal(mapping->file->path, "[vdso]"))
		return false;
	if (!mapping->is_identified)
		identify_mapping(still->process, mapping);
	if (address >= mapping->end)
		return false;
	if (!mapping->is_recorded)
		module_write(&still->writer, still->process, mapping);
	return true;
}

void still_writer_init(struct journal_writer *writer, struct buffer *out)
{
	journal_writer_init(writer, buffer_add, out, allocate(journal_writer_room(1, 0)), 1, 0);
}

void still_start_journal(struct journal_writer *writer)
{
	const struct wire_bytes name = { (const uint8_t *)EVENT_BACKTRACE,
					 sizeof(EVENT_BACKTRACE) - 1 };

	journal_writer_begin(writer, 0, 0);
	journal_write_event(writer, &(struct event_record){ .period = 1, .name = name });
}

long still_open(struct still *still, uint32_t pid, uint32_t tid, unsigned word_size,
		uint32_t number)
{
	*still = (struct still){ .view = { .machine = family_machine(word_size),
					   .word_size = word_size,
					   .read = read_memory,
					   .find_region = find_region,
					   .is_code = is_code },
				 .max_size = SIZE_MAX,
				 .room = allocate(LARGEST_ROOM) };
	still_writer_init(&still->writer, &still->records);
	still_writer_init(&still->draft_writer, &still->draft);

	const long result = live_memory_open(&still->memory, tid);
	struct process *found = processes_read(&still->table, pid);

	still->process = found ?: processes_add(&still->table, pid);
	still->process->word_size = word_size;
	still->process->number = number;
	still->process->journal = 1;
	return found ? result : -ESRCH;
}

void still_introduce(const struct still *still, struct journal_writer *writer,
		     uint64_t unix_time_us, const struct stop_record *stop)
{
	const struct process *process = still->process;
	const struct process_name_record name = {
		process->flags,
		process->parent,
		{ (const uint8_t *)process->name, text_length(process->name) },
	};
	uint8_t payload[PROCESS_NAME_RECORD_MAX + STOP_RECORD_MAX];

	journal_write_process(writer, process->number,
			      &(struct process_record){ .machine = still->view.machine,
							.word_size = process->word_size,
							.pid = process->pid,
							.identity = proc_boot_identity(),
							.unix_time_us = unix_time_us });
	journal_write(writer, RECORD_PROCESS_NAME, process->number, payload,
		      process_name_record_put(payload, &name));
	journal_write(writer, RECORD_STOP, process->number, payload,
		      stop_record_put(payload, stop));
}

static size_t count_recorded(const struct process *process)
{
	size_t count = 0;

	for (size_t i = 0; i < process->mapping_count; i++)
		count += process->mappings[i].is_recorded;
	return count;
}

bool still_refresh(struct still *still, uint32_t tid)
{
	const size_t before = count_recorded(still->process);

	return live_memory_refresh(&still->memory, tid) &&
	       processes_read(&still->table, still->process->pid) &&
	       count_recorded(still->process) == before;
}

/* There are fewer constants than places for them. */
static uint32_t text_number(struct still *still, const char *text)
{
	uint32_t number = 0;

	while (number + 1 < COUNT(still->texts) && still->texts[number] &&
	       still->texts[number] != text)
		number++;
	if (still->texts[number] != text)
		journal_write_text(&still->writer, number, text);
	still->texts[number] = text;
	return number;
}

static struct journal_label label_of(struct still *still, const char *key, const char *text)
{
	const uint32_t number = text_number(still, key);

	return (struct journal_label){ number, true, text_number(still, text) };
}

/* The host names a lock by the data of the file whose code lies below it. */
static void add_futex_labels(struct still *still, const struct futex_labels *futex,
			     struct journal_label *out)
{
	const struct process *process = still->process;
	uint32_t keys[FUTEX_LABELS];
	uint64_t below = 0;

	for (size_t i = 0; i < process->mapping_count; i++)
		if (process->mappings[i].end <= futex->address && process->mappings[i].end > below)
			below = process->mappings[i].end;
	if (below && futex->type != FUTEX_JOIN && !(futex->flags & FUTEX_IS_OWN_ZERO))
		is_code(&still->view, process_mapping_at(still->process, below - 1)->start + 1);
	for (size_t i = 0; i < FUTEX_LABELS; i++)
		keys[i] = text_number(still, futex_label_keys[i]);
	futex_labels_put(out, keys, futex);
}

static size_t room_left(const struct still *still)
{
	return still->records.size < still->max_size ? still->max_size - still->records.size : 0;
}

void still_draft(struct still *still, struct still_thread *thread)
{
	/* One deep stack must leave room for the others. */
	const size_t room = THREAD_STACK_LEAST_ROOM + room_left(still) / 4;
	struct snapshot snapshot = thread->snapshot;
	struct journal_label labels[2 + FUTEX_LABELS];
	struct task_stat stat;
	struct thread_stack stack = {
		.sample = { .process = still->process->number,
			    .tid = thread->tid,
			    .weight = 1,
			    .labels = labels,
			    .snapshot = thread->no_stack ? NULL : &snapshot,
			    .word_size = still->view.word_size },
		.room = still->room,
		.room_size = room < LARGEST_ROOM ? room : LARGEST_ROOM,
	};

	if (proc_read_stat(still->process->pid, thread->tid, &stat))
		stack.sample.thread_name = stat.name;
	if (thread->state)
		labels[stack.sample.label_count++] = label_of(still, LABEL_STATE, thread->state);
	if (thread->no_stack)
		labels[stack.sample.label_count++] =
			label_of(still, LABEL_NO_STACK, thread->no_stack);
	/* A module that is refused here fills the writer, and no sample is kept after that. */
	still->writer.max_size = still->max_size;
	if (thread->futex.address && !thread->no_stack) {
		add_futex_labels(still, &thread->futex, labels + stack.sample.label_count);
		stack.sample.label_count += FUTEX_LABELS;
	}
	still->copy = thread->copy;
	still->draft.size = 0;
	thread_stack_write(&still->draft_writer, &still->view, &stack);
	still->copy = NULL;
	thread->region = stack.region;
	thread->is_cut = snapshot.flags & SAMPLE_UNREADABLE;
}

static void add_stack_record(struct still *still, const struct still_thread *thread)
{
	const struct memory_region *own = &thread->region;
	const uint64_t sp = thread->no_stack ? 0 : thread->snapshot.sp;
	struct stack_gauge gauge = { 0 };

	/* sp is elsewhere after an overflow, and on an alternate signal stack. */
	if (own->end && (sp < own->start || sp >= own->end)) {
		survey_bounds(&gauge, &still->memory, still->process, thread->tid,
			      own->end - own->start > NEAR_THE_TOP ? own->end - NEAR_THE_TOP
								   : own->start);
		if (sp < own->start && own->start - sp < NEAR_THE_TOP)
			stack_gauge_see(&gauge, own->start);
	} else {
		survey_bounds(&gauge, &still->memory, still->process, thread->tid, sp);
	}
	if (!gauge.kind)
		return;

	const bool is_fresh = survey_pages(&gauge, still->process, thread->tid);
	const struct stack_record record =
		survey_record(&gauge, still->process, thread->tid, is_fresh);

	survey_write(&still->writer, still->process, &record);
}

void still_keep(struct still *still, const struct still_thread *thread)
{
	if (still->writer.full || still->draft.size > room_left(still))
		return;
	buffer_add(&still->records, still->draft.data, still->draft.size);
	still->writer.size += still->draft.size;
	add_stack_record(still, thread);
}
