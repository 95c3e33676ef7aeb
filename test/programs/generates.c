/* Runs a loop in generated code for a while, and lists it in perf-PID.map as a JIT compiler does.
 */
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#ifdef __x86_64__
/* again: dec %edi; jnz again; ret */
static const uint8_t loop[] = { 0xff, 0xcf, 0x75, 0xfc, 0xc3 };
#define THUMB_BIT 0
#else
/* again: subs r0, #1; bne again; bx lr */
static const uint16_t loop[] = { 0x3801, 0xd1fd, 0x4770 };
#define THUMB_BIT 1
#endif

int main(void)
{
	char *code = mmap(NULL, 8192, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	void (*run)(unsigned) = (void (*)(unsigned))(code + THUMB_BIT);
	char name[32];

	snprintf(name, sizeof(name), "perf-%d.map", (int)getpid());

	FILE *map = fopen(name, "w");

	if (code == MAP_FAILED || !map)
		return 1;
	memcpy(code, loop, sizeof(loop));
	__builtin___clear_cache(code, code + sizeof(loop));
	fprintf(map, "%p %zx counting loop\n", (void *)run, sizeof(loop));
	fclose(map);
	while (clock() < CLOCKS_PER_SEC / 2)
		run(1000000);
	return 0;
}
