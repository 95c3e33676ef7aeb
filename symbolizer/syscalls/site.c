#include "syscalls/site.h"

#include <string.h>

#include "base/text.h"
#include "syscalls/listing.h"
#include "syscalls/names.h"

/* Branches to a site are looked for this far on either side. */
#define REACH 4096u
#define X86_RCX 2
/* Parent and child test clone's result, and part ways, within this many bytes. */
#define SHARED_AFTER_CLONE 12

const char *syscall_name(unsigned machine, uint32_t number)
{
	const struct syscall_name *names = machine == EM_ARM       ? syscall_names_arm
					   : machine == EM_AARCH64 ? syscall_names_aarch64
					   : machine == EM_X86_64  ? syscall_names_x86_64
								   : NULL;

	for (; names && names->name; names++)
		if (names->number == number)
			return names->name;
	return NULL;
}

static void list(step_list *steps, const struct elf_file *file, struct span span, bool thumb)
{
	if (file->machine == EM_X86_64)
		listing_add_x86_64(steps, file, span);
	else if (file->arch->instruction_set)
		listing_add(steps, file, span, file->arch->instruction_set, thumb);
}

/* A quick test that spares most addresses the search around them. */
static bool may_be_near(const struct elf_file *file, uint64_t vaddr, bool thumb)
{
	const uint64_t size = thumb || file->machine == EM_X86_64 ? 2 : 4;
	step_list steps = { 0 };
	bool found = false;

	list(&steps, file, (struct span){ vaddr - size, vaddr - size + 1 }, thumb);
	list(&steps, file, (struct span){ vaddr, vaddr + 1 }, thumb);
	EACH (step, steps)
		found |= step->kind == STEP_SYSCALL;
	RELEASE(steps);
	return found;
}

/* The address of the last branch to any of (from, to], or 0. */
static uint64_t last_branch_into(step_list steps, uint64_t from, uint64_t to)
{
	uint64_t last = 0;

	EACH (step, steps)
		if (step->target > from && step->target <= to)
			last = step->start;
	return last;
}

/* The step that sets the number on every path to `call`, or null. */
static const struct code_step *find_number(step_list steps, const struct code_step *call,
					   uint64_t function)
{
	const struct code_step *step = call;

	while (step > steps.at && step->start != function && (--step)->kind == STEP_HARMLESS)
		;
	return step->kind == STEP_NUMBER && !last_branch_into(steps, step->start, call->start)
		       ? step
		       : NULL;
}

static struct syscall_site describe(step_list steps, uint64_t vaddr, uint64_t function)
{
	const struct code_step *call = NULL;

	EACH (step, steps)
		if (!call && step->kind == STEP_SYSCALL &&
		    (step->start == vaddr || (step->end == vaddr && vaddr != function)))
			call = step;
	if (!call)
		return (struct syscall_site){ 0 };

	const struct code_step *setter = find_number(steps, call, function);
	const uint64_t join = call->end == vaddr ? last_branch_into(steps, vaddr - 1, vaddr) : 0;

	return (struct syscall_site){ .is_near = true,
				      .has_number = setter,
				      .is_join = join,
				      .is_provable = join < (setter ? setter : call)->start,
				      .runs_with = call->runs_with,
				      .number = setter ? setter->number : 0 };
}

struct syscall_site syscall_site_at(struct code *code, uint64_t vaddr, enum mode mode)
{
	const struct elf_file *file = module_binary(code->module);
	const struct span *all = file ? elf_code_span(file, vaddr) : NULL;
	struct syscall_site site = { 0 };
	struct analysed found;

	if (!all)
		return site;
	if (!file->arch->thumb_bit)
		mode = MODE_PLAIN;
	if (!(mode != MODE_THUMB && may_be_near(file, vaddr, false)) &&
	    !(mode != MODE_PLAIN && may_be_near(file, vaddr, true)))
		return site;
	if (mode == MODE_UNKNOWN && !code_analyse(code, vaddr, mode, &found))
		return site;

	const bool thumb = mode == MODE_UNKNOWN ? found.thumb : mode == MODE_THUMB;
	const uint64_t function = code_function_start(code, vaddr, mode);
	const uint64_t start = vaddr - MIN(vaddr - all->start, REACH);
	/* Decoding from anywhere soon falls into step, but a function's start is certain. */
	const uint64_t certain = function > start && function <= vaddr ? function : start;
	step_list steps = { 0 };

	list(&steps, file, (struct span){ start, certain }, thumb);
	list(&steps, file, (struct span){ certain, vaddr + MIN(all->end - vaddr, REACH) }, thumb);
	site = describe(steps, vaddr, function);
	RELEASE(steps);
	return site;
}

/* Whether the usual instruction for a system call, of `size` bytes, is at `vaddr`. */
static bool is_call_at(const struct elf_file *file, uint64_t vaddr, uint8_t size)
{
	const char *expected = file->machine == EM_X86_64    ? "\x0f\x05"
			       : file->machine == EM_AARCH64 ? "\x01\x00\x00\xd4"
			       : size == 2                   ? "\x00\xdf"
							     : "\x00\x00\x00\xef";
	const uint8_t *bytes = elf_bytes_at(file, vaddr, size);

	return bytes && memcmp(bytes, expected, size) == 0;
}

struct passed_call syscall_passed(struct code *code, uint64_t vaddr, enum mode mode)
{
	const struct elf_file *file = module_binary(code->module);
	const uint8_t size = mode == MODE_THUMB || file->machine == EM_X86_64 ? 2 : 4;
	const uint8_t step = file->machine == EM_X86_64 ? 1 : size;

	for (uint8_t distance = 0; distance <= SHARED_AFTER_CLONE; distance += step) {
		const uint64_t at = vaddr - distance - size;

		if (!is_call_at(file, at, size))
			continue;

		const struct syscall_site site = syscall_site_at(code, at, mode);
		const char *name =
			site.has_number ? syscall_name(file->machine, site.number) : NULL;

		if (!site.is_near)
			continue;
		name = name ?: "";
		return (struct passed_call){ .size = size,
					     .distance = distance,
					     .is_clone = strcmp(name, "clone") == 0,
					     .is_clone3 = strcmp(name, "clone3") == 0,
					     .is_exit = starts_with(name, "exit") };
	}
	return (struct passed_call){ 0 };
}

/* Whether the registers are as the call would have left them. x86-64 puts its return address in
 * rcx, and the others keep its number. */
static bool shows_call(struct syscall_site site, unsigned machine, const struct snapshot *snapshot)
{
	if (machine == EM_X86_64)
		return snapshot->known >> X86_RCX & 1 &&
		       snapshot->registers[X86_RCX] == snapshot->pc;
	return site.has_number && snapshot->system_call == site.number + 1;
}

bool syscall_site_judge(struct syscall_site site, unsigned machine, const struct snapshot *snapshot,
			uint32_t *number)
{
	if (snapshot && snapshot->system_call)
		*number = snapshot->system_call - 1;
	else
		*number = site.has_number ? site.number : SYSCALL_UNKNOWN;
	if (!snapshot)
		return site.is_near && !site.is_join && site.runs_with == STEP_ANY_FLAGS;

	const bool runs = snapshot->flags & SAMPLE_NO_STATUS
				  ? site.runs_with == STEP_ANY_FLAGS
				  : site.runs_with >> snapshot->condition & 1;

	return site.is_near && runs &&
	       (!site.is_join || (site.is_provable && shows_call(site, machine, snapshot)));
}
