/* A qemu plugin that prints how many instructions all guest threads ran. Debian ships no header
 * for plugins, so the few calls are declared here. */
#include <stdint.h>
#include <stdio.h>

#define SLOTS 256

typedef uint64_t plugin_id;

void qemu_plugin_register_vcpu_tb_trans_cb(plugin_id id,
					   void (*translated)(plugin_id, void *block));
void qemu_plugin_register_vcpu_tb_exec_cb(void *block, void (*ran)(unsigned cpu, void *), int flags,
					  void *arg);
void qemu_plugin_register_atexit_cb(plugin_id id, void (*ending)(plugin_id, void *), void *arg);
size_t qemu_plugin_tb_n_insns(const void *block);

int qemu_plugin_version = 1;

/* One per thread, since two that add to one counter lose counts. */
static struct {
	_Alignas(64) uint64_t count;
} counters[SLOTS];

static void ran(unsigned cpu, void *size)
{
	counters[cpu % SLOTS].count += (uintptr_t)size;
}

static void translated(plugin_id id, void *block)
{
	qemu_plugin_register_vcpu_tb_exec_cb(block, ran, 0, (void *)qemu_plugin_tb_n_insns(block));
}

static void ending(plugin_id id, void *arg)
{
	unsigned long long total = 0;

	for (size_t i = 0; i < SLOTS; i++)
		total += counters[i].count;
	fprintf(stderr, "instructions %llu\n", total);
}

int qemu_plugin_install(plugin_id id, const void *info, int argc, char **argv)
{
	qemu_plugin_register_vcpu_tb_trans_cb(id, translated);
	qemu_plugin_register_atexit_cb(id, ending, NULL);
	return 0;
}
