#include "shared/core_notes.h"

#include <elf.h>

#define ARM_THUMB_STATE 0x20
#define HIGHEST_SYSTEM_CALL 1023

static uint64_t number_at(const uint8_t *at, size_t size)
{
	uint64_t number = 0;

	while (size--)
		number = number << 8 | at[size];
	return number;
}

static uint32_t u32_at(const uint8_t *at)
{
	return (uint32_t)number_at(at, 4);
}

static bool is_named(const uint8_t *name, uint64_t size, const char *wanted)
{
	for (; size && *name == *wanted; size--, name++)
		if (!*wanted++)
			return true;
	return false;
}

bool core_note_next(struct wire_in *in, struct core_note *note)
{
	const size_t left = (size_t)(in->end - in->at);

	if (left < CORE_NOTE_HEAD)
		return false;

	const uint8_t *name = in->at + CORE_NOTE_HEAD;
	const uint64_t name_size = u32_at(in->at), size = u32_at(in->at + 4);
	const uint64_t start = CORE_NOTE_HEAD + ((name_size + 3) & ~3ull);
	const uint64_t end = start + ((size + 3) & ~3ull);

	if (start + size > left)
		return false;
	note->type = is_named(name, name_size, "CORE") || is_named(name, name_size, "LINUX")
			     ? u32_at(in->at + 8)
			     : CORE_NOTE_OTHER;
	note->data = (struct wire_bytes){ in->at + start, (size_t)size };
	in->at += end < left ? (size_t)end : left;
	return true;
}

unsigned core_word_size(unsigned machine)
{
	return machine == EM_ARM ? 4 : machine == EM_AARCH64 || machine == EM_X86_64 ? 8 : 0;
}

static board_word register_at(const uint8_t *registers, size_t index, size_t word_size)
{
	return (board_word)number_at(registers + index * word_size, word_size);
}

/* The host checks the number against the code. */
static void offer_system_call(struct snapshot *snapshot, board_word number)
{
	snapshot->system_call = number <= HIGHEST_SYSTEM_CALL ? (uint32_t)number + 1 : 0;
}

/* r0 to r15, cpsr, and the r0 that a system call was given, which is -1 after an exception. */
static void get_arm(const uint8_t *registers, struct snapshot *snapshot)
{
	const uint32_t status = u32_at(registers + 16 * sizeof(status));

	for (unsigned i = 0; i < 15; i++)
		snapshot->registers[i] = register_at(registers, i, 4);
	snapshot->known = 0x5fff;
	snapshot->sp = snapshot->registers[13];
	snapshot->pc = register_at(registers, 15, 4);
	snapshot->condition = status >> 28;
	snapshot->flags = status & ARM_THUMB_STATE ? SAMPLE_THUMB : 0;
	if (register_at(registers, 17, 4) != UINT32_MAX)
		offer_system_call(snapshot, snapshot->registers[7]);
}

/* x0 to x30, sp, pc and pstate. */
static void get_aarch64(const uint8_t *registers, struct snapshot *snapshot)
{
	for (unsigned i = 0; i < 31; i++)
		snapshot->registers[i] = register_at(registers, i, 8);
	snapshot->known = 0x7fffffff;
	snapshot->sp = register_at(registers, 31, 8);
	snapshot->pc = register_at(registers, 32, 8);
	offer_system_call(snapshot, snapshot->registers[8]);
}

/* The order is that of struct user_regs_struct. */
static void get_x86_64(const uint8_t *registers, struct snapshot *snapshot)
{
	static const uint8_t places[] = { 10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0 };

	for (unsigned i = 0; i < sizeof(places); i++)
		snapshot->registers[i] = register_at(registers, places[i], 8);
	snapshot->known = 0xff7f;
	snapshot->sp = snapshot->registers[7];
	snapshot->pc = register_at(registers, 16, 8);
	offer_system_call(snapshot, register_at(registers, 15, 8));
}

bool core_thread_get(unsigned machine, struct wire_bytes data, struct snapshot *snapshot,
		     uint32_t *signal)
{
	const bool is_arm = machine == EM_ARM;
	const size_t start = is_arm ? 72 : 112;
	const size_t size = is_arm ? 18 * 4 : machine == EM_AARCH64 ? 34 * 8 : 27 * 8;

	if (data.size < start + size)
		return false;
	*snapshot = (struct snapshot){ .tid = u32_at(data.data + (is_arm ? 24 : 32)) };
	*signal = (uint32_t)number_at(data.data + 12, 2);
	if (is_arm)
		get_arm(data.data + start, snapshot);
	else if (machine == EM_AARCH64)
		get_aarch64(data.data + start, snapshot);
	else
		get_x86_64(data.data + start, snapshot);
	return true;
}

bool core_sve_get(struct wire_bytes data, struct snapshot *snapshot)
{
	if (data.size < 10)
		return false;
	snapshot->vector_bytes = (uint32_t)number_at(data.data + 8, 2);
	return true;
}

bool core_process_get(unsigned machine, struct wire_bytes data, struct core_process *process)
{
	const size_t pid_at = machine == EM_ARM ? 12 : 24, name_size = sizeof(process->name) - 1;

	if (data.size < pid_at + 16 + name_size)
		return false;
	*process = (struct core_process){ .pid = u32_at(data.data + pid_at),
					  .parent = u32_at(data.data + pid_at + 4) };
	__builtin_memcpy(process->name, data.data + pid_at + 16, name_size);
	return true;
}

bool core_signal_get(unsigned machine, struct wire_bytes data, struct stop_record *record)
{
	const size_t word_size = core_word_size(machine), details_at = 8 + word_size;

	if (data.size < details_at + word_size)
		return false;
	stop_record_set_signal(record, (int)u32_at(data.data), (int)u32_at(data.data + 8),
			       number_at(data.data + details_at, word_size),
			       u32_at(data.data + details_at));
	return true;
}
