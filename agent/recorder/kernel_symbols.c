#include "recorder/kernel_symbols.h"

#include "recorder/kernel_reading.h"
#include "recorder/proc.h"
#include "runtime/allocate.h"
#include "runtime/strings.h"

#define MODULES_INTERVAL SECONDS(1)
#define EVENTS_INTERVAL MS(50)
#define LONGEST_PAUSE MS(100)
#define STEPS_AT_ONCE 16
#define INTRODUCED_BITS 9

/* Either list has the outer and the inner functions of Linux 3.16 to 6.12, so that a match is found
 * when some are inlined, and when a chain is cut short. */
static const char interrupt_functions[] =
	"__do_softirq\0handle_softirqs\0do_softirq\0irq_enter*\0irq_exit*\0__irq_exit_rcu\0"
	"handle_irq_event*\0__handle_domain_irq\0hrtimer_interrupt\0*_handle_irq\0"
	/* ARM, and then arm64 */
	"__irq_svc\0asm_do_IRQ\0handle_IRQ\0handle_IPI\0generic_handle_arch_irq\0"
	"el1_irq\0el1_interrupt\0el1h_64_irq*\0"
	/* x86-64 */
	"do_IRQ\0ret_from_intr\0*common_interrupt\0*apic_timer_interrupt\0sysvec_*\0asm_sysvec_*\0";
static const char exec_functions[] =
	"*_execve\0*_execveat\0do_execve*\0__do_execve_file\0exec_binprm\0search_binary_handler\0"
	"load_elf_*\0flush_old_exec\0begin_new_exec\0setup_new_exec\0";
static const char futex_functions[] = "*_futex\0futex_wait*\0futex_lock_pi*\0";

enum {
	OF_INTERRUPT,
	OF_EXEC,
	OF_FUTEX,
};

static const char *const families[KERNEL_FAMILIES] = { interrupt_functions, exec_functions,
						       futex_functions };

struct kernel_symbols {
	struct kernel_table core;
	/* Some addresses in it that need nothing more written, each at the place of its hash. */
	uint64_t introduced[1u << INTRODUCED_BITS];
	struct kernel_modules modules;
	/* The kernel's count of hotplug events, among which are the loads and unloads of modules.
	 */
	uint64_t events;
	uint64_t next_events_us, next_list_us, next_read_us;
	struct kernel_reading *reading; /* Of the modules, once a sample has met a new one. */
};

static uint64_t count_events(void)
{
	char text[24];
	const char *at = text;

	proc_read(text, sizeof(text), "/sys/kernel/uevent_seqnum");
	return text_parse_wide(&at, 10);
}

static void add_core_function(void *table, uint64_t start, uint64_t end, struct wire_bytes name)
{
	static const char no_module[] = "";

	kernel_table_add(table, no_module, start, end, name);
}

struct kernel_symbols *kernel_symbols_open(uint64_t *notes)
{
	struct kernel_symbols *symbols = allocate(sizeof(*symbols));
	struct kallsyms_joiner core = { .take = add_core_function, .arg = &symbols->core };
	struct kernel_reading *reading = kernel_reading_open(&core);
	bool has_lines = false;

	while (reading && kernel_reading_step(reading))
		has_lines = true;
	if (reading)
		kernel_reading_close(reading, &symbols->modules);
	kallsyms_join_last(&core, UINT64_MAX);
	kernel_table_seal(&symbols->core);
	if (symbols->core.block_count)
		return symbols;
	*notes |= has_lines ? OUTSIDE_KALLSYMS_HIDDEN : OUTSIDE_NO_KALLSYMS;
	kernel_symbols_close(symbols);
	return NULL;
}

void kernel_symbols_close(struct kernel_symbols *symbols)
{
	if (!symbols)
		return;
	kernel_table_deinit(&symbols->core);
	if (symbols->reading)
		kernel_reading_close(symbols->reading, &symbols->modules);
	kernel_modules_deinit(&symbols->modules);
	release(symbols);
}

static bool write_record(struct journal_writer *writer, const struct kernel_symbol_record *record)
{
	uint8_t payload[KERNEL_SYMBOL_RECORD_MAX];

	return journal_write(writer, RECORD_KERNEL_SYMBOL, JOURNAL_NO_PROCESS, payload,
			     kernel_symbol_record_put(payload, record));
}

/* Other code may come to these addresses, so the journal's reader must forget the names too. */
static void withdraw(const struct kernel_table *table, struct journal_writer *writer, bool all)
{
	const struct wire_bytes empty = { (const uint8_t *)"", 0 };

	for (size_t i = 0; i < table->block_count; i++) {
		struct kernel_block *block = table->blocks[i];

		if (!all && !kernel_block_is_gone(block))
			continue;
		if (block->written)
			write_record(writer, &(struct kernel_symbol_record){
						     block->base, block->size, empty, empty });
		block->named = block->written = 0;
	}
}

/* The count of events is cheap to read, and brings a change to light sooner than the list would. */
static void follow_modules(struct kernel_symbols *symbols, struct journal_writer *writer,
			   uint64_t time_us)
{
	if (time_us < symbols->next_events_us)
		return;
	symbols->next_events_us = time_us + EVENTS_INTERVAL;

	const uint64_t events = count_events();

	if (events == symbols->events && time_us < symbols->next_list_us)
		return;
	symbols->events = events;
	symbols->next_list_us = time_us + MODULES_INTERVAL;
	kernel_modules_update(&symbols->modules);
	withdraw(&symbols->modules.table, writer, false);
}

/* However slow the board is, it takes about a quarter of the time, so the rings do not fill. */
static void read_on(struct kernel_symbols *symbols, struct journal_writer *writer, uint64_t time_us)
{
	if (!symbols->reading || time_us < symbols->next_read_us)
		return;

	const uint64_t began = sys_now();

	for (unsigned left = STEPS_AT_ONCE; kernel_reading_step(symbols->reading);) {
		if (--left)
			continue;

		const uint64_t pause = 4 * (sys_now() - began);

		symbols->next_read_us = time_us + (pause < LONGEST_PAUSE ? pause : LONGEST_PAUSE);
		return;
	}
	withdraw(&symbols->modules.table, writer, true);
	kernel_reading_close(symbols->reading, &symbols->modules);
	symbols->reading = NULL;
	symbols->next_read_us = time_us + MODULES_INTERVAL;
}

static void write_function(const struct kernel_table *table, struct kernel_entry entry,
			   struct journal_writer *writer)
{
	if (entry.block->written >> entry.index & 1)
		return;

	uint8_t name[KERNEL_MAX_NAME + 1];
	const char *module = entry.block->module;
	const struct kernel_symbol_record record = {
		.start = kernel_entry_start(entry),
		.size = kernel_entry_end(entry) - kernel_entry_start(entry),
		.name = kernel_table_name(table, entry, name),
		.module = { (const uint8_t *)module, text_length(module) }
	};

	if (write_record(writer, &record))
		entry.block->written |= 1u << entry.index;
}

/* Returns whether `address` is in a function, and past its start. */
static bool introduce(struct kernel_symbols *symbols, struct journal_writer *writer,
		      uint64_t address, uint64_t time_us)
{
	const struct kernel_table *table = &symbols->core;
	uint64_t *introduced =
		&symbols->introduced[(uint32_t)address * 0x9e3779b1u >> (32 - INTRODUCED_BITS)];
	struct kernel_entry entry;

	if (*introduced == address)
		return true;
	if (!kernel_table_find(table, address, &entry)) {
		follow_modules(symbols, writer, time_us);
		if (!symbols->reading && kernel_modules_lack(&symbols->modules, address))
			symbols->reading = kernel_reading_open(NULL);
		table = &symbols->modules.table;
		if (!kernel_table_find(table, address, &entry))
			return false;
	}
	write_function(table, entry, writer);
	if (address == kernel_entry_start(entry))
		return false;
	if (table == &symbols->core && !writer->full)
		*introduced = address;
	return true;
}

void kernel_symbols_introduce(struct kernel_symbols *symbols, struct journal_writer *writer,
			      const uint64_t *chain, size_t depth, uint64_t time_us)
{
	if (!symbols)
		return;
	read_on(symbols, writer, time_us);
	for (size_t i = 0; i < depth; i++) {
		const uint64_t pc = kallsyms_plain_address(chain[i]);

		/* A caller at a function's very start may have been interrupted there, or its call
		 * may have been the last instruction of the function before. The host decides. */
		if (!introduce(symbols, writer, pc, time_us) && i)
			introduce(symbols, writer, pc - 1, time_us);
	}
}

static void forget_written(const struct kernel_table *table)
{
	for (size_t i = 0; i < table->block_count; i++)
		table->blocks[i]->written = 0;
}

void kernel_symbols_forget_written(struct kernel_symbols *symbols)
{
	if (!symbols)
		return;
	__builtin_memset(symbols->introduced, 0, sizeof(symbols->introduced));
	forget_written(&symbols->core);
	forget_written(&symbols->modules.table);
}

/* Names are slow to decode, so each function is judged when a chain first has it. */
static void judge(const struct kernel_table *table, struct kernel_entry entry)
{
	uint8_t room[KERNEL_MAX_NAME + 1];
	const struct wire_bytes name = kernel_table_name(table, entry, room);
	const uint32_t bit = 1u << entry.index;

	entry.block->judged |= bit;
	for (size_t i = 0; i < KERNEL_FAMILIES; i++)
		entry.block->in_family[i] |= kallsyms_matches_any(name, families[i]) ? bit : 0;
}

static bool has_function(const struct kernel_symbols *symbols, const uint64_t *chain, size_t depth,
			 size_t family)
{
	struct kernel_entry entry;

	while (symbols && depth--) {
		if (!kernel_table_find(&symbols->core,
				       kallsyms_plain_address(chain[depth]) - (depth > 0), &entry))
			continue;
		if (!(entry.block->judged >> entry.index & 1))
			judge(&symbols->core, entry);
		if (entry.block->in_family[family] >> entry.index & 1)
			return true;
	}
	return false;
}

bool kernel_symbols_in_interrupt(const struct kernel_symbols *symbols, const uint64_t *chain,
				 size_t depth)
{
	return has_function(symbols, chain, depth, OF_INTERRUPT);
}

bool kernel_symbols_in_exec(const struct kernel_symbols *symbols, const uint64_t *chain,
			    size_t depth)
{
	return has_function(symbols, chain, depth, OF_EXEC);
}

bool kernel_symbols_in_futex(const struct kernel_symbols *symbols, const uint64_t *chain,
			     size_t depth)
{
	return has_function(symbols, chain, depth, OF_FUTEX);
}
