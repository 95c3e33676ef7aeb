#include "recorder/wait_sample.h"

#include "recorder/identify.h"
#include "recorder/module_writer.h"

enum {
	KEY_TEXT,
	WCHAN_TEXT,
};

/* A static lock lies in the data that follows its module's code, and the host names it by that. */
static void introduce_module_below(struct journal_writer *writer, struct process *process,
				   uint64_t address)
{
	struct code_mapping *mapping = process_mapping_below(process, address);

	if (!mapping || mapping->is_recorded || *mapping->file->path != '/')
		return;
	if (!mapping->is_identified)
		identify_mapping(process, mapping);
	if (mapping->end > mapping->start)
		module_write(writer, process, mapping);
}

void wait_sample_describe(struct journal_sample *record, struct wait_parts *parts,
			  struct journal_writer *writer, const struct taken_sample *sample,
			  uint64_t repeat)
{
	const struct wait_facts *facts = sample->wait;
	const bool is_on_futex = facts->flags & WAIT_ON_FUTEX;

	parts->values[WAIT_VALUE_FLAGS] = facts->flags;
	parts->values[WAIT_VALUE_CALL] = facts->call;
	parts->values[WAIT_VALUE_OBJECT] = is_on_futex ? facts->futex.address : facts->descriptor;
	parts->values[WAIT_VALUE_REPEAT] = repeat;
	record->event = WAIT_EVENT_NUMBER;
	record->values = parts->values;
	record->value_count = WAIT_VALUES;
	if (is_on_futex)
		introduce_module_below(writer, sample->process, facts->futex.address);
	if (!facts->wchan)
		return;
	journal_write_text(writer, KEY_TEXT, LABEL_WCHAN);
	journal_write_text(writer, WCHAN_TEXT, facts->wchan);
	parts->label = (struct journal_label){ KEY_TEXT, true, WCHAN_TEXT };
	record->labels = &parts->label;
	record->label_count = 1;
}
