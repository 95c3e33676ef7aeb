#include "heap/stack_writer.h"

#include "core/journal.h"
#include "heap/code_addresses.h"

size_t stack_writer_room(size_t most_words)
{
	return most_words * (sizeof(struct captured_word) + sizeof(struct stack_word)) +
	       journal_writer_room(1, most_words);
}

void stack_writer_init(struct stack_writer *writer, journal_sink *sink, void *arg, void *room,
		       size_t most_words)
{
	writer->words = room;
	writer->stack.words = (struct captured_word *)(writer->words + most_words);
	journal_writer_init(&writer->journal, sink, arg, writer->stack.words + most_words, 1,
			    most_words);
	for (uint32_t number = 1; number <= libraries_count(); number++)
		libraries_get(number)->module.is_recorded = false;
}

/* A module record replaces those that it overlaps, so these will have to be written again. */
void stack_writer_library(struct stack_writer *writer, struct library *library)
{
	if (library->module.is_recorded)
		return;
	for (uint32_t number = 1; number <= libraries_count(); number++) {
		struct module *other = &libraries_get(number)->module;

		if (other->start < library->module.end && other->end > library->module.start)
			other->is_recorded = false;
	}
	library->module.is_recorded = true;
	journal_write(&writer->journal, RECORD_MODULE, OWN_PROCESS, libraries_record(library),
		      libraries_record(library) + library->record_size);
}

/* The words below sp are the caller's registers. The snapshot is as if taken at its call. */
static void set_register(struct snapshot *snapshot, const struct captured_word *word,
			 uintptr_t value)
{
	size_t offset = word->address - (snapshot->sp - sizeof(struct call));

	if (offset == offsetof(struct call, lr)) {
		snapshot->pc = (value & ~MACHINE_THUMB_BIT) -
			       code_addresses_get(word->value)->frame.call_size;
		snapshot->flags |= value & MACHINE_THUMB_BIT ? SAMPLE_THUMB : 0;
		return;
	}

	const uint8_t pointers[] = { MACHINE_FRAME_POINTERS };
	unsigned number = pointers[offset != offsetof(struct call, fp)];

	snapshot->registers[number] = value;
	snapshot->known |= 1u << number;
}

void stack_writer_program(struct stack_writer *writer)
{
	for (uint32_t number = 1; number <= libraries_count(); number++)
		if (libraries_get(number)->module.is_program)
			stack_writer_library(writer, libraries_get(number));
}

void stack_writer_sample(struct stack_writer *writer, struct journal_sample sample,
			 const struct captured_stack *stack, uint32_t flags)
{
	struct snapshot snapshot = { .flags = flags | stack->flags |
					      (stack->count ? 0 : SAMPLE_UNPLACED),
				     .sp = stack->sp };

	sample.words = (struct stack_words){ writer->words, 0 };
	for (const struct captured_word *at = stack->words; at < stack->words + stack->count;
	     at++) {
		uintptr_t value = at->address + (uintptr_t)(int32_t)at->value;

		if (at->kind != WORD_POINTER) {
			stack_writer_library(writer,
					     libraries_get(code_addresses_library(at->value)));
			value = code_addresses_pc(at->value);
		}
		if (at->address < snapshot.sp)
			set_register(&snapshot, at, value);
		else
			sample.words.at[sample.words.count++] =
				(struct stack_word){ at->address, value };
	}
	sample.process = OWN_PROCESS;
	sample.snapshot = &snapshot;
	sample.stack_top = UINT32_MAX;
	sample.word_size = sizeof(uintptr_t);
	journal_write_sample(&writer->journal, &sample);
}
