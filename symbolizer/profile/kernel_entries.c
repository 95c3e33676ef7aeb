#include "profile/kernel_entries.h"

#include <string.h>

#include "base/memory.h"
#include "shared/kallsyms.h"

static const char exception_entries[] =
	"__irq_svc\0__dabt_svc\0__pabt_svc\0__und_svc\0"
	"el1_irq\0el1_sync\0el1h_64_irq\0el1h_64_sync\0"
	"asm_sysvec_*\0asm_exc_*\0asm_common_interrupt\0ret_from_intr\0apic_timer_interrupt\0";
static const char return_labels[] = "*ret_fast_syscall\0ret_from_fork\0ret_from_fork_asm\0";

/* Each caller lies near the start of the kernel, where builds seldom differ, and its callee further
 * on, where they do. */
static const struct {
	const char *caller, *callee;
} pairs[] = {
	{ "__dabt_usr\0", "do_DataAbort\0" },
	{ "el0t_64_sync\0", "el0t_64_sync_handler\0" },
	{ "el0t_32_sync\0", "el0t_32_sync_handler\0" },
	{ "entry_SYSCALL_64_after_hwframe\0", "do_syscall_64\0" },
};

struct kernel_role kernel_role_of(const char *name)
{
	const struct wire_bytes bytes = { (const uint8_t *)name, strlen(name) };
	struct kernel_role role = { .is_exception_entry =
					    kallsyms_matches_any(bytes, exception_entries),
				    .is_return_label = kallsyms_matches_any(bytes, return_labels) };

	for (size_t i = 0; i < COUNT_OF(pairs); i++) {
		if (kallsyms_matches_any(bytes, pairs[i].caller))
			role.calls = (uint8_t)(i + 1);
		if (kallsyms_matches_any(bytes, pairs[i].callee))
			role.called_by = (uint8_t)(i + 1);
	}
	return role;
}
