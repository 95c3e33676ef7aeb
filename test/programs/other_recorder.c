/* Stands for a recorder outside the processes that it samples. It is built for 32-bit ARM with the
 * agents' journal writer, and writes two journals at once, of which the first is of 64-bit and
 * 32-bit processes. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "shared/journal_writer.h"

#define CONTEXTS 2
#define WORDS 8
#define KERNEL 0xffff800008000000

enum text {
	TEXT_CPU,
	TEXT_STATE,
	TEXT_BUSY,
};

static void to_file(void *file, const void *data, size_t size)
{
	fwrite(data, 1, size, file);
}

static void begin(struct journal_writer *writer, const char *path)
{
	const struct event_record event = event_of_clock(SAMPLING_CPU, 1000);

	journal_writer_init(writer, to_file, fopen(path, "w"),
			    malloc(journal_writer_room(CONTEXTS, WORDS)), CONTEXTS, WORDS);
	journal_writer_begin(writer, 0, 0);
	journal_write_event(writer, &event);
	journal_write_text(writer, TEXT_CPU, "cpu");
	journal_write_text(writer, TEXT_STATE, "state");
	journal_write_text(writer, TEXT_BUSY, "busy");
}

static void add_process(struct journal_writer *writer, uint32_t number, unsigned word_size,
			uint64_t code, const char *path)
{
	const struct process_record process = { .machine = word_size == 8 ? 183 : 40,
						.word_size = word_size,
						.pid = 100 + number };
	const struct module_record module = { .start = code,
					      .size = 0x1000,
					      .flags = MODULE_HAS_VADDR,
					      .path = { (const uint8_t *)path, strlen(path) } };
	uint8_t payload[256];

	journal_write_process(writer, number, &process);
	journal_write(writer, RECORD_MODULE, number, payload, module_record_put(payload, &module));
}

static void add_sample(struct journal_writer *writer, uint32_t process, unsigned word_size,
		       uint64_t code, uint64_t sp, unsigned round)
{
	const char name[16] = { (char)('a' + process) };
	const board_word chain[] = { KERNEL + 0x10, KERNEL + 0x2000 };
	const struct journal_label labels[] = { { TEXT_CPU, false, UINT64_MAX - round % 2 },
						{ TEXT_STATE, true, TEXT_BUSY } };
	struct stack_word words[] = { { sp + word_size, code + 0x100 + round },
				      { sp + 4 * word_size, word_size == 8 ? KERNEL : code } };
	struct snapshot snapshot = { .pc = code + 0x40, .sp = sp, .known = 1u << 31 | 1u << 4 };

	snapshot.registers[4] = sp + 16;
	snapshot.registers[31] = words[1].value;
	journal_write_sample(writer, &(struct journal_sample){ .process = process,
							       .tid = 7,
							       .thread_name = name,
							       .time_us = round,
							       .weight = 1 + process,
							       .labels = labels,
							       .label_count = 2,
							       .kernel_chain = chain,
							       .kernel_depth = process == 1 ? 2 : 0,
							       .snapshot = &snapshot,
							       .words = { words, 2 },
							       .stack_top = sp + 0x1000,
							       .word_size = word_size });
}

int main(int argc, char **argv)
{
	const uint64_t wide = 0xaaaabbbb0000, narrow = 0x10000;
	struct journal_writer several, single;

	begin(&several, argv[1]);
	begin(&single, argv[2]);
	add_process(&several, 0, 8, wide, "/bin/first");
	add_process(&several, 1, 8, wide, "/bin/second");
	add_process(&several, 2, 4, narrow, "/bin/third");
	add_process(&single, 0, 8, wide, "/bin/only");
	for (unsigned round = 0; round < 10; round++) {
		add_sample(&several, 0, 8, wide, 0xffffcccc0000, round);
		add_sample(&single, 0, 8, wide, 0xffffcccc0000, round);
		add_sample(&several, 1, 8, wide, 0xffffcccc0000, round);
		add_sample(&several, 2, 4, narrow, 0xbeff0000, round);
	}
	journal_write_end(&several);
	journal_write_end(&single);
	return 0;
}
