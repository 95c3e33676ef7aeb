/* clang calls the functions of core/memory.c by the names of ARM's run-time ABI. */
#include <stddef.h>

#ifdef __clang__

#define LOCAL __attribute__((visibility("hidden"), used))
#define ALIASES(name, target)                                                                      \
	LOCAL void __aeabi_##name() __attribute__((alias(target)));                                \
	LOCAL void __aeabi_##name##4() __attribute__((alias(target)));                             \
	LOCAL void __aeabi_##name##8() __attribute__((alias(target)))

/* Under these names, clang cannot turn the calls back into the ABI's. */
void *plain_move(void *to, const void *from, size_t size) __asm__("memmove");
void *plain_fill(void *to, int byte, size_t size) __asm__("memset");

LOCAL void memory_move(void *to, const void *from, size_t size)
{
	plain_move(to, from, size);
}

LOCAL void memory_clear(void *to, size_t size)
{
	plain_fill(to, 0, size);
}

LOCAL void memory_fill(void *to, size_t size, int byte)
{
	plain_fill(to, byte, size);
}

ALIASES(memcpy, "memory_move");
ALIASES(memmove, "memory_move");
ALIASES(memclr, "memory_clear");
ALIASES(memset, "memory_fill");

#endif
